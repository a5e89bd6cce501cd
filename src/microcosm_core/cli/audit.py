"""`microcosm audit`."""

import click

from microcosm_core.cli.common import Command, finish, record_options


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
@record_options
def audit(
    paths: tuple[str, ...], refusal_score: str | None, failure_patterns: tuple[str, ...], out: str, card: bool
) -> None:
    """Recompute the figures of logs, and list their faults.

    Each PATH is a log in any known format, a folder of logs or a glob.
    """
    from microcosm_core import api

    review = api.audit(*paths, out=out, refusal_score=refusal_score, failure_patterns=failure_patterns or None)
    finish(review, out, card=card)
