"""`microcosm sabotage`, and the commands of the organ's own `python -m`."""

from typing import Any

import click

from microcosm_core.cli.common import Command, CommandGroup, Handler, Outputs, finish, record_options, with_progress


def _bundle_options(handler: Handler) -> Handler:
    sealed = click.option("--require-sealed", is_flag=True, help="Block a bundle that is not sealed.")
    scan = click.option("--scan", metavar="FILE", help="A TOML file of your own `canaries` and `patterns` to scan for.")
    return sealed(scan(record_options(handler)))


def _replay(path: str, *, outputs: Outputs, **options: Any) -> None:
    from microcosm_core import api

    finish(with_progress("Replaying", api.sabotage, path, **options), options["out"], outputs)


@click.command(cls=Command)
@click.argument("path", metavar="DIR")
@_bundle_options
def sabotage(path: str, **options: Any) -> None:
    """Check that a monitor caught the sabotage that a bundle claims."""
    _replay(path, **options)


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
