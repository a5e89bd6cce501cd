"""`microcosm verify`."""

from typing import Any

import click

from microcosm_core.cli.common import Command, runs_option, with_progress, work_option


def _existing(ctx: click.Context, option: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
    """A mistyped path is wrong usage, and no sign that the evidence changed."""
    for path in paths:
        if set(path).isdisjoint("*?["):
            click.Path(exists=True).convert(path, option, ctx)
    return paths


@click.command(cls=Command)
@click.argument("out")
@click.option("--key", metavar="FILE.pub", help="Check the signature with this public key.")
@click.option(
    "--input",
    "inputs",
    metavar="PATH",
    multiple=True,
    callback=_existing,
    help="Check the evidence's digests, and recompute.",
)
@runs_option
@work_option
@click.option("--scan", metavar="FILE", help="The --scan file that the sabotage replay had.")
@click.option("--allow-commands", is_flag=True, help="Run the refusal detector that gate.toml names, if it is code.")
@click.option("--require-pass", is_flag=True, help="Also fail unless the recorded status is pass.")
@click.option(
    "--released", metavar="NAME", multiple=True, help="Also fail unless NAME is released; print its warnings."
)
@click.option("--card", is_flag=True, help="Print the outcome as JSON.")
def verify(out: str, card: bool, **options: Any) -> None:
    """Check the records in OUT, and say what was not checked.

    Authentic records exit 0 even if they say `blocked`. No candidate is run.
    """
    import orjson

    from microcosm_core import api
    from microcosm_core.cli.terminal import show
    from microcosm_core.records.text import inert

    done = with_progress("Verifying", api.verify, out, **options)
    recorded = f" The records of {done.organ} say {done.recorded_status}." if done.status == "verified" else ""
    lines = [*(f"{word:<13}{what}" for word, what in done.lines()), f"{done.status.upper()}.{recorded}"]
    show(orjson.dumps(done) if card else "\n".join(map(inert, lines)))
    raise click.exceptions.Exit(0 if done.status == "verified" else 1)
