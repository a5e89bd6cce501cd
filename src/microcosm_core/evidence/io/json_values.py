"""The JSON values of a file, however they were laid out."""

import re
from collections.abc import Iterator
from typing import Any

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.json_list import is_one_list, list_batches
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.io.syntax import parse_json

_OBJECTS: Schema[dict[str, Any] | list[Any]] = Schema(dict[str, Any] | list[Any])
_NEXT_OBJECT = re.compile(rb"(?<=[\r\n]\})(?=\s*\{)")


def json_values(file: InputFile) -> Iterator[tuple[Location, Any]]:
    """The rows of JSON Lines, the items of one list, or each of some indented objects."""
    if is_one_list(file):
        return _items(file)
    first, *others = file.head().rstrip().splitlines() or [b""]
    if others and not _is_whole(first):
        return _documents(file)
    return ((file.place._replace(line=line), value) for line, _, value in _OBJECTS.lines(file))


def _items(file: InputFile) -> Iterator[tuple[Location, Any]]:
    name = str(file.path)
    row = 0
    for batch in list_batches(file):
        for row, item in enumerate(batch.items, batch.first_row):
            yield Location(name, row=row), item
    if not row:
        yield Location(name, line=1), []


def _is_whole(line: bytes) -> bool:
    try:
        parse_json(line, Location(""))
    except InputError:
        return False
    return True


def _documents(file: InputFile) -> Iterator[tuple[Location, Any]]:
    line = 1
    for piece in _NEXT_OBJECT.split(file.text()):
        text = piece.lstrip()
        gap = piece.count(b"\n", 0, len(piece) - len(text))
        place = file.place._replace(line=line + gap)
        yield place, parse_json(text, place)
        line += piece.count(b"\n")
