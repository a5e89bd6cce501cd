"""The command `microcosm audit`."""

from typing import Any

import click

from microcosm_core.cli.common import Command, Outputs, finish, rare_garbage_collection, record_options, worker_options
from microcosm_core.progress import progress


@click.command(cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--refusal-score", metavar="NAME", help="The score that says that the agent refused.")
@click.option(
    "--failure-pattern",
    "failure_patterns",
    metavar="REGEX",
    multiple=True,
    help="A tool's result that matches is a failure. Replaces the default: a result that starts with Error.",
)
@click.option(
    "--cheating-pattern",
    "cheating_patterns",
    metavar="REGEX",
    multiple=True,
    help="A passing episode with a call that matches is suspected of cheating. Adds to the built-in patterns.",
)
@click.option("--fail-on", metavar="CODE", multiple=True, help="Make this finding an error, so that the audit exits 1.")
@click.option("--ignore", metavar="CODE", multiple=True, help="Make this finding a note, and do not print it.")
@worker_options
@record_options
def audit(paths: tuple[str, ...], outputs: Outputs, **options: Any) -> None:
    """Recompute the figures of logs, and list their faults.

    Each PATH is a log in any known format, a folder of logs or a glob.
    """
    from microcosm_core import api

    with progress("Auditing"), rare_garbage_collection():
        review = api.audit(*paths, **options)
    finish(review, options["out"], outputs)
