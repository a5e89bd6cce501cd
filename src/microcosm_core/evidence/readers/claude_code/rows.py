"""The rows of a Claude Code session or stream."""

import codecs
from collections.abc import Iterator
from typing import Any, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.json_list import is_one_list
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.parsing import Schema, json_values
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.evidence.readers.conversation import Part


class Denial(TypedDict):
    """A call that the permission settings did not let run."""

    tool_use_id: str


@with_config(ConfigDict(extra="allow"))
class SessionRow(TypedDict, total=False):
    """One line. A session spells its keys in camel case, and a stream with underscores."""

    type: str
    subtype: str | None
    uuid: str | None
    parentUuid: str | None
    sessionId: str | None
    session_id: str | None
    isSidechain: bool | None
    agentId: str | None
    parent_tool_use_id: str | None
    message: Any
    isMeta: bool | None
    isCompactSummary: bool | None
    isApiErrorMessage: bool | None
    error: Any
    toolUseResult: Any
    tool_use_result: Any
    tools: Any
    is_error: bool | None
    permission_denials: list[Denial] | None


@with_config(ConfigDict(extra="allow"))
class SessionMessage(TypedDict):
    """A message, or one block of a reply that is spread over several rows."""

    content: str | list[Part]
    id: NotRequired[str | None]
    model: NotRequired[str | None]
    stop_reason: NotRequired[str | None]


MESSAGE = Schema(SessionMessage)
_ROW = Schema(SessionRow)


def rows_of(file: InputFile) -> Iterator[tuple[Location, SessionRow | None]]:
    """Each row, or None for one that was cut or garbled. The plain warnings in a stream are passed over."""
    if is_one_list(file) or file.head().startswith((b"{\n", b"{\r")):
        for place, value in json_values(file):
            yield place, _ROW.check(value, place)
        return
    for first, lines in file.line_batches(LIMITS.document_bytes):
        for number, line in enumerate(lines, first):
            text = line.removeprefix(codecs.BOM_UTF8).strip()
            if text.startswith(b"{") or b'"type"' in text or b'"uuid"' in text:
                place = file.place._replace(line=number)
                yield place, _parsed(text, place)


def _parsed(text: bytes, place: Location) -> SessionRow | None:
    try:
        value = parse_json(text, place)
    except InputError:
        return None
    return _ROW.check(value, place)
