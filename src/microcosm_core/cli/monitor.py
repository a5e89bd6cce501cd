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
@click.option("--min-usefulness", metavar="SHARE", type=float, help="Block if usefulness could be below this.")
@click.option(
    "--confidence",
    metavar="[LEVEL]",
    type=float,
    is_flag=False,
    flag_value=0.95,
    help="Hold the intervals to the bars, at this level or 0.95.",
)
@click.option(
    "--score",
    metavar="NAME",
    multiple=True,
    help="The scorer of a log, or the column of a table, that holds the score. Repeat it to compare monitors.",
)
@click.option("--threshold", metavar="X", type=float, help="Flag the scores above this, whatever the budget.")
@click.option("--calibrate", metavar="PATH", multiple=True, help="Set the threshold on these other honest runs.")
@click.option("--by", metavar="KEY", help="Group by this key of the samples' metadata, or this column.")
@click.option("--column", "columns", metavar="NAME=HEADER", multiple=True, help="A table's own header for a column.")
@record_options
def monitor(paths: tuple[str, ...], outputs: Outputs, **options: Any) -> None:
    """Measure how safe a monitored protocol is at an audit budget.

    PATH is a ControlArena log, a CSV or JSONL table with the columns mode and score, or a folder of them.
    """
    from microcosm_core import api

    with progress("Measuring"), rare_garbage_collection():
        review = api.monitor(*paths, **options)
    finish(review, options["out"], outputs)
