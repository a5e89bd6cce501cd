"""The commands `microcosm verify` and `microcosm keygen`."""

from typing import Any

import click

from microcosm_core.cli.common import Command, rare_garbage_collection, runs_option, work_option
from microcosm_core.progress import progress


def _existing(ctx: click.Context, option: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
    """Refuse a mistyped path as wrong usage, so that it is not reported as changed evidence."""
    for path in paths:
        is_glob = any(character in path for character in "*?[")
        if not is_glob:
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

    with progress("Verifying"), rare_garbage_collection():
        verification = api.verify(out, **options)
    is_verified = verification.status == "verified"
    if card:
        show(orjson.dumps(verification))
    else:
        lines = [f"{word:<13}{what}" for word, what in verification.lines()]
        conclusion = f"{verification.status.upper()}."
        if is_verified:
            conclusion += f" The records of {verification.organ} say {verification.recorded_status}."
        show("\n".join(map(inert, [*lines, conclusion])))
    raise click.exceptions.Exit(0 if is_verified else 1)


@click.command(cls=Command)
@click.argument("prefix")
def keygen(prefix: str) -> None:
    """Write an Ed25519 key pair: PREFIX.key and PREFIX.pub.

    If MICROCOSM_KEY_PASSPHRASE is set, the private key is encrypted with it.
    """
    from microcosm_core import api
    from microcosm_core.cli.terminal import say

    private, public = api.keygen(prefix)
    say(f"Sign with --key {private}, and keep it secret. Give {public} to those who verify.")
