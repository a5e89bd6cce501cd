"""`microcosm init`."""

import os
import shlex

import click

from microcosm_core.cli.common import Command, with_progress


@click.command(cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--out", metavar="PATH", default="gate.toml", show_default=True, help="A file or folder for the draft; - prints it."
)
def init(paths: tuple[str, ...], out: str) -> None:
    """Draft a gate.toml from logs or a benchmark's folder.

    No file is overwritten.
    """
    from microcosm_core import api
    from microcosm_core.arguments import file_at
    from microcosm_core.cli.terminal import say, show

    if out == "-":
        show(with_progress("Reading", api.init, *paths).removesuffix("\n").encode())  # TOML is UTF-8 in any locale.
        return
    file = file_at(out, "gate.toml")
    with_progress("Reading", api.init, *paths, out=file)
    say(f"Wrote {file}. Check each line marked GUESS, then run: microcosm gate {_shell_word(str(file))}")


def _shell_word(path: str) -> str:
    path = f"./{path}" if path.startswith("-") else path
    if path.isprintable():
        return shlex.quote(path)
    plain = {code for code in range(32, 127) if chr(code) not in "\\'"}
    return "$'" + "".join(chr(code) if code in plain else rf"\{code:03o}" for code in os.fsencode(path)) + "'"
