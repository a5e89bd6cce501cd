"""The journal of a sweep: a file with one event a line, from which the sweep can be resumed or replayed."""

import fcntl
import hashlib
import os
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import orjson

from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.files import long_line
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
    def is_retryable(self) -> bool:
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


_SECONDS_BETWEEN_SYNCS = 1.0
_HINT = "Restore the file, or sweep afresh without --resume"


class Journal:
    """An append-only file of events. Since no line is changed, an earlier result can be replayed after a resume.

    With no `stream`, nothing is written. A `durable` journal flushes each event, and syncs to disk every second.
    """

    def __init__(self, path: Path, stream: IO[bytes] | None = None, *, durable: bool = True) -> None:
        self.path = path
        self._stream = stream
        self._durable = durable
        self._earlier_lines = 0
        self._digest = hashlib.sha256()
        self._synced = time.monotonic()

    @classmethod
    def new(cls, path: Path, subject: str) -> Self:
        """Start the journal of the sweep whose digest is `subject`."""
        journal = cls(path, _locked(path))
        journal.write(Start(subject))
        return journal

    @classmethod
    def disposable(cls, path: Path) -> Self:
        """Start a journal that is not kept safe from crashes, for answers that cost nothing to get again."""
        return cls(path, path.open("wb"), durable=False)

    @classmethod
    def to_read(cls, path: Path) -> Self:
        """Open an existing journal read-only."""
        journal = cls(path)
        journal._load_complete_lines()
        return journal

    @classmethod
    def to_resume(cls, path: Path) -> Self:
        """Open an existing journal for appending, and drop a last line that was only partly written."""
        stream = _locked(path)
        journal = cls(path, stream)
        try:
            stream.truncate(journal._load_complete_lines())
        except BaseException:
            stream.close()  # This releases the lock.
            raise
        return journal

    @classmethod
    def to_replay(cls, path: Path, answers_sha256: str) -> Self | None:
        """Open the journal as it was when the result with this digest was computed. None if there was none."""
        journal = cls(path)
        with suppress(InputError):  # A damaged journal must not hide an earlier, intact one.
            for line in _lines(path):
                if line == to_line(End(answers_sha256, journal._digest.hexdigest())):
                    return journal
                journal._load_line(line)
        return None

    def earlier(self) -> Iterator[Event]:
        """Yield the events that the journal held when it was opened."""
        if not self._earlier_lines:
            return
        lines = islice(_lines(self.path), self._earlier_lines)
        for number, line in enumerate(lines, 1):
            event = from_line(line)
            if event is None:
                raise InputError(Location(str(self.path), number), "is not a line of a journal", _HINT)
            yield event

    def write(self, event: Event) -> None:
        """Append an event. In a durable journal, killing the process afterwards cannot lose it."""
        if self._stream is None:
            return
        line = to_line(event)
        self._digest.update(line)
        self._stream.write(line)
        if self._durable:
            self._stream.flush()
            if isinstance(event, End) or time.monotonic() - self._synced > _SECONDS_BETWEEN_SYNCS:
                os.fsync(self._stream.fileno())
                self._synced = time.monotonic()

    def end(self, answers_sha256: str) -> None:
        """Note that a result with this digest was computed from the lines so far."""
        self.write(End(answers_sha256, self._digest.hexdigest()))

    def close(self) -> None:
        if self._stream:
            self._stream.close()

    def _load_complete_lines(self) -> int:
        """Count and hash every line but a partly written last one, and return their size in bytes."""
        size = 0
        last_line = b""
        for line in _lines(self.path):
            if last_line:
                size += self._load_line(last_line)
            last_line = line
        if from_line(last_line) is not None:
            size += self._load_line(last_line)
        return size

    def _load_line(self, line: bytes) -> int:
        self._digest.update(line)
        self._earlier_lines += 1
        return len(line)


def is_journal_of(path: Path, subject: str) -> bool:
    """Return True if `path` is a journal of the sweep whose digest is `subject`."""
    if not path.is_file():
        return False
    start = to_line(Start(subject))
    with path.open("rb") as stream:
        return stream.read(len(start)) == start


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        read_line = partial(stream.readline, LIMITS.line_bytes + 1)
        for number, line in enumerate(iter(read_line, b""), 1):
            if len(line) > LIMITS.line_bytes and not line.endswith(b"\n"):
                raise long_line(Location(str(path), number), _HINT)
            yield line


def _locked(path: Path) -> IO[bytes]:
    stream = path.open("ab")
    try:
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        stream.close()
        raise UsageError(f"{path} is being written by another run. Wait for it to end, or stop it.") from None
    except OSError:
        pass  # Some network file systems have no locks.
    return stream
