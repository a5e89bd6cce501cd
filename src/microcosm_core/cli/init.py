"""The command `microcosm init`."""

import os
import shlex

import click

from microcosm_core.cli.common import Command, rare_garbage_collection
from microcosm_core.progress import progress


@click.command(cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--out", metavar="PATH", default="gate.toml", show_default=True, help="A file or folder for the draft; - prints it."
)
def init(paths: tuple[str, ...], out: str) -> None:
    """Draft a gate.toml from logs or a benchmark's folder.

    Mixed logs are sorted into candidates and benchmarks. No file is overwritten.
    """
    from microcosm_core import api
    from microcosm_core.arguments import file_at
    from microcosm_core.cli.terminal import say, show

    if out == "-":
        with progress("Reading"), rare_garbage_collection():
            text = api.init(*paths)
        show(text.removesuffix("\n").encode())  # TOML is UTF-8 in any locale.
        return
    file = file_at(out, "gate.toml")
    with progress("Reading"), rare_garbage_collection():
        api.init(*paths, out=file)
    say(f"Wrote {file}. Check each line marked GUESS, then run: microcosm gate {_shell_word(str(file))}")


def _shell_word(path: str) -> str:
    """Quote a path so that it can be pasted into a shell as an argument."""
    if path.startswith("-"):
        path = f"./{path}"
    if path.isprintable():
        return shlex.quote(path)
    escaped = ""
    for byte in os.fsencode(path):
        if 32 <= byte < 127 and chr(byte) not in "\\'":
            escaped += chr(byte)
        else:
            escaped += rf"\{byte:03o}"
    return f"$'{escaped}'"
