"""`microcosm seal`."""

import click

from microcosm_core.cli.common import Command, with_progress


@click.command(cls=Command)
@click.argument("path", metavar="DIR")
def seal(path: str) -> None:
    """Write every file's digest into a bundle's manifest.

    From then on, a changed, missing or added file blocks the bundle. Sealing does not validate it.
    """
    from microcosm_core import api
    from microcosm_core.cli.terminal import say
    from microcosm_core.wording import counted

    entries = with_progress("Sealing", api.seal, path)
    say(f"Sealed {counted(len(entries), 'file')} in bundle_manifest.json.")
