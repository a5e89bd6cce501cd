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
    help="The gate.toml, logs or bundle that were judged. Check that they are unchanged and give the same result.",
)
@runs_option
@work_option
@click.option("--scan", metavar="FILE", help="The file that `sabotage` was given as --scan, if any.")
@click.option("--allow-commands", is_flag=True, help="Run the refusal detector that gate.toml names, if it is code.")
@click.option("--require-pass", is_flag=True, help="Also fail unless the recorded status is pass.")
@click.option(
    "--released",
    metavar="NAME",
    multiple=True,
    help="Also fail unless the candidate NAME is released, and print its warnings.",
)
@click.option("--card", is_flag=True, help="Print the outcome as JSON.")
def verify(out: str, card: bool, **options: Any) -> None:
    """Check that a result has not been altered.

    OUT is the folder that `gate`, `audit`, `monitor` or `sabotage` wrote. The output also says what was not checked.
    Unaltered records exit 0 even if they say `blocked`, unless you give --require-pass. No candidate is run.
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
    """Make a key pair for signing results.

    Writes the Ed25519 keys PREFIX.key (private) and PREFIX.pub (public). If MICROCOSM_KEY_PASSPHRASE is set, the
    private key is encrypted with it.
    """
    from microcosm_core import api
    from microcosm_core.cli.terminal import say

    private, public = api.keygen(prefix)
    say(f"Sign with --key {private}, and keep it secret. Give {public} to those who verify.")
