"""A sweep's journal. Lines are only ever added, so an earlier result can still be replayed after a resume."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Self

from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.files import long_line
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.runners.events import End, Event, Start, from_line, to_line

_SECONDS_BETWEEN_SYNCS = 1.0
_MEND = "Restore the file, or sweep afresh without --resume"


class Journal:
    def __init__(self, path: Path, stream: IO[bytes] | None = None, *, durable: bool = True) -> None:
        """With no `stream`, nothing is written."""
        self.path, self._stream, self._durable = path, stream, durable
        self._earlier_lines, self._digest = 0, hashlib.sha256()
        self._synced = time.monotonic()

    @classmethod
    def new(cls, path: Path, subject: str) -> Self:
        journal = cls(path, _locked(path))
        journal.write(Start(subject))
        return journal

    @classmethod
    def disposable(cls, path: Path) -> Self:
        """For answers that cost nothing to get again."""
        return cls(path, path.open("wb"), durable=False)

    @classmethod
    def to_read(cls, path: Path) -> Self:
        journal = cls(path)
        journal._take_whole_lines()
        return journal

    @classmethod
    def to_resume(cls, path: Path) -> Self:
        stream = _locked(path)
        journal = cls(path, stream)
        try:
            stream.truncate(journal._take_whole_lines())
        except BaseException:
            stream.close()  # And with it the lock.
            raise
        return journal

    @classmethod
    def to_replay(cls, path: Path, answers_sha256: str) -> Self | None:
        """The journal as it stood when a result with this digest was drawn from it, if one was."""
        journal = cls(path)
        with suppress(InputError):  # A damaged journal must not hide an earlier, sound one.
            for line in _lines(path):
                if line == to_line(End(answers_sha256, journal._digest.hexdigest())):
                    return journal
                journal._take(line)
        return None

    def earlier(self) -> Iterator[Event]:
        """What the journal held when it was opened."""
        if not self._earlier_lines:
            return
        for number, line in zip(range(1, self._earlier_lines + 1), _lines(self.path), strict=False):
            if (event := from_line(line)) is None:
                raise InputError(Location(str(self.path), number), "is not a line of a journal", _MEND)
            yield event

    def write(self, event: Event) -> None:
        """Once this returns, killing the process cannot lose the event."""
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
        self.write(End(answers_sha256, self._digest.hexdigest()))

    def close(self) -> None:
        if self._stream:
            self._stream.close()

    def _take_whole_lines(self) -> int:
        """Take in all but a torn last line, and return their size."""
        size, last = 0, b""
        for line in _lines(self.path):
            size, last = size + self._take(last), line
        return size + (self._take(last) if from_line(last) else 0)

    def _take(self, line: bytes) -> int:
        self._digest.update(line)
        self._earlier_lines += bool(line)
        return len(line)


def is_journal_of(path: Path, subject: str) -> bool:
    if not path.is_file():
        return False
    start = to_line(Start(subject))
    with path.open("rb") as stream:
        return stream.read(len(start)) == start


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        for number, line in enumerate(iter(partial(stream.readline, LIMITS.line_bytes + 1), b""), 1):
            if len(line) > LIMITS.line_bytes and not line.endswith(b"\n"):
                raise long_line(Location(str(path), number), _MEND)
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
