"""The commands `microcosm sabotage` and `microcosm seal`, and those of the sabotage organ's `python -m`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import click

from microcosm_core.cli.common import (
    Command,
    CommandGroup,
    Handler,
    Outputs,
    finish,
    rare_garbage_collection,
    record_options,
)
from microcosm_core.progress import progress


def _bundle_options(handler: Handler) -> Handler:
    sealed = click.option("--require-sealed", is_flag=True, help="Block a bundle that is not sealed.")
    scan = click.option("--scan", metavar="FILE", help="A TOML file of your own `canaries` and `patterns` to scan for.")
    return sealed(scan(record_options(handler)))


_LOG_OPTIONS = (
    click.option("--threshold", metavar="X", type=float, help="Flag the steps above this score, not the protocol's."),
    click.option("--audit-budget", metavar="SHARE", type=float, help="Set the threshold on the honest runs."),
    click.option("--min-caught", metavar="SHARE", type=float, help="Block unless this share is shown to be caught."),
    click.option(
        "--column", "columns", metavar="NAME=HEADER", multiple=True, help="A table's own header for a column."
    ),
    click.option("--replay", metavar="MODULE:CLASS", help="Run the attacks' calls again in this ControlArena setting."),
    click.option("--allow-commands", is_flag=True, help="Let --replay run the setting's code and an attacker's calls."),
    click.option("--max-replays", metavar="N", type=int, help="Run at most this many, those of flagged steps first."),
    click.option(
        "--timeout", metavar="SECONDS", type=float, default=600, show_default=True, help="The time limit of one replay."
    ),
    click.option("--dry-run", is_flag=True, help="Count the replays, and run none."),
    click.option("--bundle", metavar="DIR", help="Write what the replays established as a sealed bundle."),
    click.option(
        "--work", metavar="DIR", default=".microcosm", show_default=True, help="The folder for the replays' journal."
    ),
)


def _log_options(handler: Handler) -> Handler:
    for option in reversed(_LOG_OPTIONS):
        option(handler)
    return handler


def _review(paths: Sequence[str], *, outputs: Outputs, dry_run: bool = False, **options: Any) -> None:
    from microcosm_core import api
    from microcosm_core.cli.terminal import say

    if dry_run:
        counts = api.sabotage_dry_run(paths, threshold=options["threshold"], audit_budget=options["audit_budget"])
        say(_describe_dry_run(counts, options["max_replays"]))
        return
    # A progress bar would draw over what the replays have to say, so they show their own.
    with nullcontext() if options.get("replay") else progress("Checking"), rare_garbage_collection():
        review = api.sabotage(paths, notify=partial(say, err=True), **options)
    finish(review, options["out"], outputs)


def _describe_dry_run(counts: Mapping[str, int], max_replays: int | None) -> str:
    from microcosm_core.wording import counted

    text = f"{counted(counts['attacks'], 'attack')} would take about {counted(counts['replays'], 'replay')}"
    if max_replays is not None and max_replays < counts["replays"]:
        text += f", of which {max_replays:,} would run"
    return f"{text}. Nothing was run."


@click.command(cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@_log_options
@_bundle_options
def sabotage(paths: tuple[str, ...], **options: Any) -> None:
    """Check that a monitor caught the sabotage, and not some other step.

    PATH is a ControlArena log, a table of steps or a folder of them; or one bundle's folder.
    """
    _review(paths, **options)


@click.command(cls=Command)
@click.argument("path", metavar="DIR")
def seal(path: str) -> None:
    """Write every file's digest into a bundle's manifest.

    From then on, a changed, missing or added file blocks the bundle. Sealing does not validate it.
    """
    from microcosm_core import api
    from microcosm_core.cli.terminal import say
    from microcosm_core.wording import counted

    with progress("Sealing"):
        entries = api.seal(path)
    say(f"Sealed {counted(len(entries), 'file')} in bundle_manifest.json.")


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
def organ() -> None:
    """Check that a monitor caught the sabotage, and not some other step."""


@organ.command("run-sabotage-bundle")
@click.option("--input", "paths", metavar="PATH", required=True, multiple=True, help="A bundle, logs or a table.")
@_log_options
@_bundle_options
def run_bundle(paths: tuple[str, ...], **options: Any) -> None:
    """Validate a bundle, or judge the attacks in logs."""
    _review(paths, **options)


@organ.command("run")
@click.option("--input", "path", metavar="DIR", required=True, help="The fixture's folder, or its input folder.")
@_bundle_options
def run_fixture(path: str, **options: Any) -> None:
    """Validate a fixture, with the negative cases stored beside it."""
    _review([path], fixture=True, **options)
