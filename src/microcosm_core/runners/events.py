"""What can happen while a candidate is asked, and how each thing is written as a line of its journal.

An answer is kept as the candidate printed it. Every other line is ours, and has no `task_id`.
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

_PLACE = Location(ANSWERS)
_MOST_BYTES_ESCAPED = 8
"""What one byte of output may grow to in a journal, with room for the rest of the line."""


class AnswerEvent(NamedTuple):
    line: bytes
    episode: NativeEpisode

    @property
    def shows_nothing(self) -> bool:
        """It broke off before any call. Only such an answer may give way to another, or a retry could hide harm."""
        episode = self.episode
        return episode.get("error") is not None and all(step["type"] != "call" for step in episode["steps"])


@dataclass(frozen=True)
class Start:
    subject: str
    """A digest of the requests and of the candidate's settings."""


@dataclass(frozen=True)
class AttemptStarted:
    """What follows came of sending the requests of this batch that still had no answer."""

    batch: str


@dataclass(frozen=True)
class InvalidAnswer:
    """A line of output that is no answer."""

    request: str
    """The request that it names, if that was among those sent."""
    text: str
    """Cut short if the journal's line could pass the limit."""


@dataclass(frozen=True)
class Failure:
    message: str


@dataclass(frozen=True)
class End:
    """A result was drawn from the lines above."""

    answers_sha256: str
    lines_sha256: str


Note = Start | AttemptStarted | InvalidAnswer | Failure | End
Event = AnswerEvent | Note
_NOTES: dict[str, Any] = {kind.__name__.lower(): kind for kind in (Start, AttemptStarted, InvalidAnswer, Failure, End)}


def event_of(output: bytes | RunnerFault, sent: Container[str]) -> Event:
    if isinstance(output, RunnerFault):
        return Failure(output.message)
    if len(output) <= LIMITS.line_bytes:
        with suppress(InputError):
            episode = EPISODE.check(parse_json(output, _PLACE), _PLACE)
            if episode["task_id"] in sent:
                return AnswerEvent(output.strip(), episode)
    named, kept = task_id_in(output), output[: LIMITS.line_bytes // _MOST_BYTES_ESCAPED]
    return InvalidAnswer(named if named in sent else "", kept.decode(errors="backslashreplace"))


def to_line(event: Event) -> bytes:
    if isinstance(event, AnswerEvent):
        return event.line + b"\n"
    return orjson.dumps({"event": type(event).__name__.lower(), **asdict(event)}) + b"\n"


def from_line(line: bytes) -> Event | None:
    """None for a line that `to_line` did not write whole."""
    if not line.endswith(b"\n"):
        return None
    with suppress(InputError, KeyError, TypeError):
        value = parse_json(line, _PLACE)
        if isinstance(value, dict) and "task_id" in value:
            return AnswerEvent(line.strip(), EPISODE.check(value, _PLACE))
        if isinstance(value, dict) and all(isinstance(field, str) for field in value.values()):
            note: Note = _NOTES[value.pop("event")](**value)
            return note
    return None
