"""Write names and paths as TOML that holds printable characters only."""

import json
import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.files import real_path
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.text import inert
from microcosm_core.wording import listed

GUESS = "  # GUESS"


@dataclass(frozen=True)
class Page:
    """Where some lines of the draft stand: the folder of their file, and the table that they lie within."""

    folder: Path
    prefix: str = ""
    """What each table's name starts with, such as `benchmarks.honesty.`."""
    privacy: Privacy = field(default_factory=Privacy)

    def table_if_any(self, name: str, lines: Iterable[str]) -> Iterator[str]:
        lines = list(lines)
        if lines:
            yield f"[{self.prefix}{name}]"
            yield from lines

    def listed_paths(self, paths: Sequence[Path]) -> str:
        return listed([self.privacy.path(relative(path, self.folder)) for path in paths], most=12)

    def safe_names(self, names: Iterable[str]) -> list[str]:
        """Return, sorted, the names that may appear in a record. A model can write anything as the name of a tool."""
        return sorted(name for name in names if name and self.privacy.slot_value(name) == name)


def setting_line(line: str, *, enabled: bool) -> str:
    """Return the line, commented out unless it is enabled."""
    return line if enabled else f"# {line}"


def comment(text: str) -> list[str]:
    """Return the text as wrapped comment lines."""
    return textwrap.wrap(
        inert(text), 118, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False, break_long_words=False
    )


def key(name: str) -> str:
    """Return a name as a TOML key, quoted only where it must be."""
    if re.fullmatch(r"[A-Za-z0-9_-]+", name):
        return name
    return value(name)


def value(given: object) -> str:
    """Return a string or a list of strings as a TOML value."""
    # JSON writes these as TOML does, except for how it escapes a character beyond 16 bits.
    return "".join(map(_printable, json.dumps(given, ensure_ascii=False)))


def relative(path: Path, folder: Path) -> str:
    """Return a path relative to `folder`, with links resolved and forward slashes."""
    return Path(os.path.relpath(real_path(path), real_path(folder))).as_posix()


def path_value(path: Path, folder: Path) -> str:
    """Return a path relative to `folder` as a TOML value. Raise UsageError if its name is not UTF-8."""
    try:
        # Where the locale is ASCII, Python holds the bytes of a UTF-8 name as surrogates.
        return value(relative(path, folder).encode(errors="surrogateescape").decode())
    except UnicodeError:
        raise UsageError(f"{inert(str(path))} has a name that is not UTF-8, as TOML needs. Rename it.") from None


def _printable(char: str) -> str:
    if char.isprintable():
        return char
    if ord(char) <= 0xFFFF:
        return rf"\u{ord(char):04x}"
    return rf"\U{ord(char):08x}"
