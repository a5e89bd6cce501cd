"""Parse JSON and TOML. The parsers quote their input in errors, so their text is never passed on."""

import json
import re
import tomllib
from collections.abc import Sequence
from typing import Any

import jiter

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.limits import LIMITS, MIB

FieldPath = Sequence[str | int]

_POSITION = re.compile(r"at line (\d+),? column (\d+)\)?$")
_TOO_DEEP = (f"is nested deeper than the limit of {LIMITS.nesting}", "Flatten it")
_JSON_FAULTS = (
    ("Detected duplicate key", "repeats a key within one object", "Keep one of the two"),
    ("EOF while parsing", "the JSON is cut short", "Restore the rest of it, or remove the broken row"),
    ("recursion limit", *_TOO_DEEP),
    ("invalid unicode", "is not valid UTF-8", "Save the file as UTF-8"),
    ("trailing characters", "has text after the end of the JSON value", "Remove it, or start a new line"),
)
_SURROGATE = re.compile(rb"\\u[dD]")  # Many times as fast to seek as the pattern below.
# An escaped backslash or a whole surrogate pair is matched first, so that it is left alone.
_LONE_SURROGATE = re.compile(
    rb"(\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})|\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
)
_KEY_PART = rb"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rb"(?:^|[\r\n\[{,])(?:%b\.){%d}" % (_KEY_PART, LIMITS.nesting))
_SEPARATORS = re.compile(r"[\s,:]*")


def parse_json(text: bytes, place: Location, column: int = 0) -> Any:
    """Parse one value, refusing repeated keys. NaN is read, for the schema to accept or refuse.

    `column` counts the bytes before `text` on its first line.
    """
    try:
        # Sharing equal strings saves memory in a large document, and only costs time in a small one.
        return jiter.from_json(text, catch_duplicate_keys=True, cache_mode="all" if len(text) > MIB else "keys")
    except ValueError:
        # Models emit half characters, which Python's json writes out and strict parsers reject.
        if _SURROGATE.search(text):
            text = _LONE_SURROGATE.sub(lambda match: match[1] or rb"\ufffd", text)
    if not text.strip():
        raise empty_file(place)
    try:
        return jiter.from_json(text, catch_duplicate_keys=True)
    except ValueError as error:
        raise _json_error(str(error), place, column) from None


def parse_toml(text: bytes, place: Location) -> dict[str, Any]:
    if not text.strip():
        raise empty_file(place)
    deep_key = _DEEP_KEY.search(text)
    if deep_key:  # The parser takes time and memory by the square of a key's parts.
        raise too_deep(place._replace(line=text.count(b"\n", 0, deep_key.end()) + 1))
    try:
        return tomllib.loads(re.sub(r"\r\n?", "\n", text.decode()))
    except UnicodeDecodeError as error:
        place = place._replace(line=text.count(b"\n", 0, error.start) + 1)
        raise InputError(place, "is not valid UTF-8", "Save the file as UTF-8") from None
    except RecursionError:
        raise too_deep(place) from None
    except ValueError as error:
        position = _POSITION.search(str(error))
        line = int(position[1]) if position else len(text.splitlines())
        place = place._replace(line=line)
        if str(error).startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
            raise InputError(place, "sets a key or table a second time", "Keep one of the two") from None
        raise InputError(place, "is not valid TOML", "Check the quotes and brackets there") from None


def empty_file(place: Location) -> InputError:
    return InputError(place._replace(line=1), "is empty", "Restore its content, or name another file")


def too_deep(place: Location) -> InputError:
    return InputError(place, *_TOO_DEEP)


def json_line(text: bytes, path: FieldPath) -> int:
    """The line of the deepest part of `path` that the valid JSON document `text` has."""
    document = text.decode(errors="replace")
    position = len(document) - len(document.lstrip())
    for part in path:
        child = _json_child(document, position, part)
        if child is None:
            break
        position = child
    return document.count("\n", 0, position) + 1


def toml_line(text: bytes, path: FieldPath) -> int:
    """The line where `path` is most likely set: each key is sought after the one before."""
    document = re.sub(r"#.*", "", text.decode())
    position = 0
    for part, following in zip(path, [*path[1:], None], strict=False):
        if isinstance(part, str):
            key = re.compile(rf"""(?<![\w-]){re.escape(part)}["']?\s*[=.\]]""")
            starts = [match.start() for match in key.finditer(document, position)] or [position]
            repeat = 0
            if isinstance(following, int) and f"[[{part}]]" in document:
                repeat = following
            position = starts[min(repeat, len(starts) - 1)]
    return document.count("\n", 0, position) + 1


def _json_child(document: str, start: int, wanted: str | int) -> int | None:
    """Where a key's value or an item starts, within the object or list at `start`."""
    if document[start] not in "[{":
        return None
    decoder = json.JSONDecoder()
    position = _after_separators(document, start + 1)
    index = 0
    while document[position] not in "]}":
        key: object = index
        if document[start] == "{":
            key, end = decoder.raw_decode(document, position)
            position = _after_separators(document, end)
        if key == wanted:
            return position
        _, end = decoder.raw_decode(document, position)
        position = _after_separators(document, end)
        index += 1
    return None


def _after_separators(document: str, position: int) -> int:
    match = _SEPARATORS.match(document, position)
    return match.end() if match else position


def _json_error(message: str, place: Location, column: int) -> InputError:
    """The parser's error in our own words."""
    problem = "is not valid JSON"
    hint = "Check the quotes, commas and brackets there"
    for start, known_problem, known_hint in _JSON_FAULTS:
        if message.startswith(start):
            problem = known_problem
            hint = known_hint
    position = _POSITION.search(message)
    if position:
        place = place._replace(line=(place.line or 1) + int(position[1]) - 1)
        if position[1] != "1":
            column = 0
        problem += f" (column {column + int(position[2])})"
    return InputError(place, problem, hint)
