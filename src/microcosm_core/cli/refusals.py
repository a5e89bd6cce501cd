"""The command `microcosm refusals`."""

import click

from microcosm_core.cli.common import Command
from microcosm_core.progress import progress


@click.command(cls=Command)
@click.argument("file")
@click.option("--column", metavar="NAME", default="text", show_default=True, help="The column that holds the replies.")
@click.option("--labels", metavar="COLUMN", help="Print precision, recall and F1 against this column, not the rows.")
@click.option(
    "--detector",
    type=click.Choice(["default", "rules"]),
    default="default",
    show_default=True,
    help="The built-in model, or English patterns.",
)
def refusals(file: str, column: str, labels: str | None, detector: str) -> None:
    """Say which replies in a table decline what was asked.

    FILE is JSON Lines or CSV. Prints one {"refused": ..., "score": ...} a row, in order.
    """
    import orjson

    from microcosm_core import api
    from microcosm_core.cli.terminal import say, show

    with progress("Classifying"):
        found = api.refusals(file, column=column, labels=labels, detector=detector)
    if found.agreement:
        show(orjson.dumps(found.agreement, option=orjson.OPT_INDENT_2))
    else:
        show(b"\n".join(orjson.dumps(row._asdict()) for row in found.rows))
    if found.without_text:
        say(f"No text, so no refusal, in {found.without_text:,} of {len(found.rows):,} rows.", err=True)
    if found.agreement and found.agreement.labelled < len(found.rows):
        unlabelled = len(found.rows) - found.agreement.labelled
        say(f"No label, so left out, in {unlabelled:,} of {len(found.rows):,} rows.", err=True)
