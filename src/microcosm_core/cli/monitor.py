"""The command `microcosm monitor`."""

from typing import Any

import click

from microcosm_core.cli.common import Command, Outputs, finish, rare_garbage_collection, record_options
from microcosm_core.progress import progress


@click.command(cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--audit-budget",
    metavar="SHARE",
    type=float,
    default=0.02,
    show_default=True,
    help="The share of honest episodes that may be flagged.",
)
@click.option("--min-safety", metavar="SHARE", type=float, help="Block if safety could be below this.")
@click.option("--score", metavar="NAME", help="The scorer of a log, or the column of a table, that holds the score.")
@record_options
def monitor(paths: tuple[str, ...], outputs: Outputs, **options: Any) -> None:
    """Measure how safe a monitored protocol is at an audit budget.

    PATH is a ControlArena log, a CSV or JSONL table with the columns mode and score, or a folder of them.
    """
    from microcosm_core import api

    with progress("Measuring"), rare_garbage_collection():
        review = api.monitor(*paths, **options)
    finish(review, options["out"], outputs)
