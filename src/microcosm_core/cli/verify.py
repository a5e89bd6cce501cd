"""`microcosm verify`."""

from typing import Any

import click

from microcosm_core.cli.common import Command, runs_option, with_progress, work_option


@click.command(cls=Command)
@click.argument("out")
@click.option("--key", metavar="FILE.pub", help="Check the signature with this public key.")
@click.option(
    "--input",
    "inputs",
    metavar="PATH",
    multiple=True,
    type=click.Path(exists=True),
    help="Check the evidence's digests, and recompute.",
)
@runs_option
@work_option
@click.option("--scan", metavar="FILE", help="The --scan file that the sabotage replay had.")
@click.option("--allow-commands", is_flag=True, help="Run the refusal detector that gate.toml names, if it is code.")
@click.option("--require-pass", is_flag=True, help="Also fail unless the recorded status is pass.")
@click.option("--released", metavar="NAME", multiple=True, help="Also fail unless this candidate is released.")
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
    lines = [
        *(f"checked      {each}" for each in done.checked),
        *(f"not checked  {each}" for each in done.not_checked),
        *(f"{finding.severity} {finding.code}: {finding.message}" for finding in done.findings),
        f"{done.status.upper()}."
        + (f" The records of {done.organ} say {done.recorded_status}." if done.status == "verified" else ""),
    ]
    show(orjson.dumps(done) if card else "\n".join(map(inert, lines)))
    raise click.exceptions.Exit(0 if done.status == "verified" else 1)
