"""`microcosm keygen`."""

import click

from microcosm_core.cli.common import Command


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
