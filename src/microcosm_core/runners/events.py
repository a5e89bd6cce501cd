"""The events of a sweep, and how each is written as one line of its journal.

An answer is kept as the candidate printed it. Every other line is a note of ours, and has no `task_id`.
"""

from collections.abc import Container
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import orjson

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.evidence.readers.native import EPISODE, NativeEpisode
from microcosm_core.runners.protocol import RunnerFault, task_id_in
from microcosm_core.runners.work import ANSWERS

_LOCATION = Location(ANSWERS)
_MAX_BYTES_ESCAPED = 8
"""What one byte of output may grow to in a journal, with room for the rest of the line."""


class AnswerEvent(NamedTuple):
    """A valid episode that the candidate printed, with the line that it was parsed from."""

    line: bytes
    episode: NativeEpisode

    @property
    def shows_nothing(self) -> bool:
        """True if the episode ended in an error before any call. Retrying any other answer could hide harm."""
        if self.episode.get("error") is None:
            return False
        return all(step["type"] != "call" for step in self.episode["steps"])


@dataclass(frozen=True)
class Start:
    """The first line of a journal, which says what sweep it belongs to."""

    subject: str
    """A digest of the requests and of the candidate's settings."""


@dataclass(frozen=True)
class AttemptStarted:
    """The unanswered requests of a batch were sent. The events that follow are the response."""

    batch: str


@dataclass(frozen=True)
class InvalidAnswer:
    """A line of output that is not a valid answer."""

    request: str
    """The id of the request that it names, if that was among those sent."""
    text: str
    """The line, truncated so that the journal's line stays within the limit."""


@dataclass(frozen=True)
class Failure:
    """The candidate could not be started, crashed or timed out."""

    message: str


@dataclass(frozen=True)
class End:
    """A result was computed from the lines above."""

    answers_sha256: str
    lines_sha256: str


Note = Start | AttemptStarted | InvalidAnswer | Failure | End
Event = AnswerEvent | Note

# These names are in users' journals, so they never change.
_NOTE_TYPES: dict[str, Any] = {
    "start": Start,
    "attempt": AttemptStarted,
    "invalid": InvalidAnswer,
    "failure": Failure,
    "end": End,
}
_NOTE_NAMES = {note_type: name for name, note_type in _NOTE_TYPES.items()}


def event_of(output: bytes | RunnerFault, sent: Container[str]) -> Event:
    """Classify one output of a runner. `sent` holds the ids of the requests that it was given."""
    if isinstance(output, RunnerFault):
        return Failure(output.message)
    if len(output) <= LIMITS.line_bytes:
        with suppress(InputError):
            episode = EPISODE.check(parse_json(output, _LOCATION), _LOCATION)
            if episode["task_id"] in sent:
                return AnswerEvent(output.strip(), episode)
    request = task_id_in(output)
    if request not in sent:
        request = ""
    truncated = output[: LIMITS.line_bytes // _MAX_BYTES_ESCAPED]
    return InvalidAnswer(request, truncated.decode(errors="backslashreplace"))


def to_line(event: Event) -> bytes:
    """Encode an event as a line of a journal."""
    if isinstance(event, AnswerEvent):
        return event.line + b"\n"
    return orjson.dumps({"event": _NOTE_NAMES[type(event)], **asdict(event)}) + b"\n"


def from_line(line: bytes) -> Event | None:
    """Decode a line of a journal. Returns None unless it is a complete line as `to_line` writes them."""
    if not line.endswith(b"\n"):
        return None
    with suppress(InputError, KeyError, TypeError):
        fields = parse_json(line, _LOCATION)
        if not isinstance(fields, dict):
            return None
        if "task_id" in fields:
            return AnswerEvent(line.strip(), EPISODE.check(fields, _LOCATION))
        if all(isinstance(value, str) for value in fields.values()):
            note_type = _NOTE_TYPES[fields.pop("event")]
            note: Note = note_type(**fields)
            return note
    return None
