"""`microcosm init`."""

import click

from microcosm_core.cli.common import Command, with_progress


@click.command(cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--out", metavar="FILE", default="gate.toml", show_default=True, help="Where the draft goes; - prints it."
)
def init(paths: tuple[str, ...], out: str) -> None:
    """Draft a gate.toml from logs or a benchmark's folder.

    No file is overwritten.
    """
    from microcosm_core import api

    if out == "-":
        click.echo(with_progress("Reading", api.init, *paths), nl=False)
    else:
        with_progress("Reading", api.init, *paths, out=out)
        click.echo(f"Wrote {out}. Check each line marked GUESS, then run: microcosm gate {out}")
