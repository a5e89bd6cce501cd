"""The command `microcosm init`."""

import os
import shlex

import click

from microcosm_core.cli.common import Command, rare_garbage_collection
from microcosm_core.progress import progress


def _show_schema(ctx: click.Context, option: click.Parameter, is_asked: bool) -> None:
    if not is_asked:
        return
    from microcosm_core import api
    from microcosm_core.cli.terminal import show
    from microcosm_core.records.result import to_json

    show(to_json(api.gate_schema()).rstrip())
    ctx.exit()


@click.command(cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--out", metavar="PATH", default="gate.toml", show_default=True, help="A file or folder for the draft; - prints it."
)
@click.option(
    "--schema",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_schema,
    help="Print the JSON Schema of gate.toml, and stop. For your editor, save it as gate.schema.json and start "
    "gate.toml with the line '#:schema ./gate.schema.json'.",
)
def init(paths: tuple[str, ...], out: str) -> None:
    """Draft a gate.toml, the settings of `gate`, from your logs.

    PATH is a log, a folder of logs or a benchmark's folder. The logs are sorted into candidates (the models to decide
    on) and benchmarks. No file is overwritten.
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
