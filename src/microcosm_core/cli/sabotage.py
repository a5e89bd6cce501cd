"""The commands `microcosm sabotage` and `microcosm seal`, and those of the sabotage organ's `python -m`."""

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


def _replay(path: str, *, outputs: Outputs, **options: Any) -> None:
    from microcosm_core import api

    with progress("Replaying"), rare_garbage_collection():
        review = api.sabotage(path, **options)
    finish(review, options["out"], outputs)


@click.command(cls=Command)
@click.argument("path", metavar="DIR")
@_bundle_options
def sabotage(path: str, **options: Any) -> None:
    """Check that a monitor caught the sabotage that a bundle claims."""
    _replay(path, **options)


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
    """Check that a monitor caught the sabotage that a bundle claims."""


@organ.command("run-sabotage-bundle")
@click.option("--input", "path", metavar="DIR", required=True, help="The bundle's folder.")
@_bundle_options
def run_bundle(path: str, **options: Any) -> None:
    """Validate a bundle."""
    _replay(path, **options)


@organ.command("run")
@click.option("--input", "path", metavar="DIR", required=True, help="The fixture's folder, or its input folder.")
@_bundle_options
def run_fixture(path: str, **options: Any) -> None:
    """Validate a fixture, with the negative cases stored beside it."""
    _replay(path, fixture=True, **options)
