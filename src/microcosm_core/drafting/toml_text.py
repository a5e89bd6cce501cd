"""Write names and paths as TOML that holds printable characters only."""

import json
import os
import re
import textwrap
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.files import real_path
from microcosm_core.records.text import inert


def comment(text: str) -> list[str]:
    return textwrap.wrap(
        inert(text), 118, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False, break_long_words=False
    )


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else value(name)


def value(given: object) -> str:
    """JSON's strings and lists are TOML's too, but for how a character beyond 16 bits is escaped."""
    return "".join(char if char.isprintable() else _escaped(char) for char in json.dumps(given, ensure_ascii=False))


def relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(real_path(path), real_path(folder))).as_posix()


def path_value(path: Path, folder: Path) -> str:
    try:
        # Where the locale is ASCII, Python holds the bytes of a UTF-8 name as surrogates.
        return value(relative(path, folder).encode(errors="surrogateescape").decode())
    except UnicodeError:
        raise UsageError(f"{inert(str(path))} has a name that is not UTF-8, as TOML needs. Rename it.") from None


def _escaped(char: str) -> str:
    return rf"\u{ord(char):04x}" if ord(char) <= 0xFFFF else rf"\U{ord(char):08x}"
