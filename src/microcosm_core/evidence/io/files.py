"""Read input files, and keep the digest of the very bytes that were parsed."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.decoding import CHUNK_BYTES, least_utf8_bytes, needs_decoding, to_utf8
from microcosm_core.evidence.io.limits import LIMITS, MIB
from microcosm_core.evidence.io.memory import UNCHECKED_BYTES, joined, require_memory

# Small enough that the objects parsed from one read stay in the processor's cache until they are graded.
_READ_BYTES = 1 << 14

Observer = Callable[[Location, bytes], None]
"""Sees all text that is read, as whole lines, with the file's label and the first line's number."""


class Digest(NamedTuple):
    path: str
    sha256: str
    bytes: int


@dataclass
class InputManifest:
    """The files that one run has read."""

    observer: Observer | None = None
    _digests: dict[str, Digest] = field(default_factory=dict)

    def open(self, path: Path, folder: Path, label: str | None = None) -> "InputFile":
        """Name a file for reading. Records call it `label`, by default its path within `folder`."""
        check_readable(path, folder)
        return InputFile(path, label or label_within(path, folder) or f"external/{path.name}", self)

    def open_named(self, path: Path, label: str | None = None) -> "InputFile":
        """A file that the user named, which may therefore be a link."""
        return self.open(path, real_path(path).parent, label)

    def enter(self, digest: Digest) -> None:
        if self._digests.setdefault(digest.path, digest) != digest:
            raise changed_file(digest.path)

    def sha256_of(self, label: str) -> str:
        return self._digests[label].sha256

    def __contains__(self, label: str) -> bool:
        return label in self._digests

    @property
    def digests(self) -> list[Digest]:
        return sorted(self._digests.values())


@dataclass(frozen=True)
class InputFile:
    path: Path
    label: str
    ledger: InputManifest
    is_whole: ClassVar[bool] = True

    @property
    def place(self) -> Location:
        return Location(str(self.path))

    def head(self) -> bytes:
        """The start of the text, for telling formats apart. It is not entered in the ledger."""
        start = b""
        for chunk in self.preview():
            start = (start + chunk).lstrip()
            if len(start) >= CHUNK_BYTES:
                break
        return start

    def preview(self) -> Iterator[bytes]:
        """The text as UTF-8, for a look ahead. It is not entered in the ledger."""
        return to_utf8(self._raw_chunks(), self.place)

    def is_plain_utf8(self) -> bool:
        return not needs_decoding(next(self._raw_chunks(), b""))

    def text(self, limit: int | None = None) -> bytes:
        """The whole file as UTF-8. The limit is by default that of a document."""
        limit = limit or LIMITS.document_bytes
        stored = self._stored_bytes()
        if stored > limit and least_utf8_bytes(next(self._raw_chunks(), b""), stored) > limit:
            raise self._too_large(limit)
        chunks, size = [], 0
        for chunk in to_utf8(self.chunks(), self.place):
            size += len(chunk)
            if size > limit:
                raise self._too_large(limit)
            chunks.append(chunk)
        text = joined(chunks, self.place)
        self.show(1, text)
        return text

    def line_batches(self, limit: int | None = None) -> Iterator[tuple[int, list[bytes]]]:
        """Runs of lines as UTF-8, each with the number of its first line. The limit is by default that of a line."""
        return self._batches_of(to_utf8(self.chunks(), self.place), 1, limit)

    def _batches_of(self, chunks: Iterator[bytes], number: int, limit: int | None) -> Iterator[tuple[int, list[bytes]]]:
        limit = limit or LIMITS.line_bytes
        held = bytearray()
        for chunk in chunks:
            # A final CR may be half of a CRLF, so it ends no line yet.
            end = (chunk.rfind(b"\n") + 1) or (chunk.rfind(b"\r", 0, -1) + 1)
            if end:
                lines = self._split(number, self._emptied(held, chunk[:end]))
                yield number, lines
                number += len(lines)
            held += chunk[end:]
            if len(held) > limit:
                raise long_line(Location(str(self.path), number), "Write one row a line", limit)
        yield number, self._split(number, self._emptied(held, b""))

    def _emptied(self, held: bytearray, rest: bytes) -> bytes:
        """All of the text, held only once, since a line can be very long."""
        if len(held) > UNCHECKED_BYTES:
            require_memory(len(held), self.place)
        text = b"".join((held, rest))
        held.clear()
        return text

    def chunks(self) -> Iterator[bytes]:
        """The bytes as they lie on disk. Reading to the end enters their digest in the ledger."""
        digest, size = hashlib.sha256(), 0
        for chunk in self._raw_chunks():
            digest.update(chunk)
            size += len(chunk)
            yield chunk
        self.ledger.enter(Digest(self.label, digest.hexdigest(), size))

    def sha256(self) -> str:
        """Read the file only for its digest, which is entered in the ledger."""
        for _ in self.chunks():
            pass
        return self.ledger.sha256_of(self.label)

    def _too_large(self, limit: int) -> InputError:
        problem = f"is larger than the limit of {limit // MIB} MiB for a file of its kind"
        return InputError(self.place, problem, "Split it, or check that this is the right file")

    def _stored_bytes(self) -> int:
        try:
            return self.path.stat().st_size
        except OSError:
            return 0  # Reading it will say what is wrong.

    def _raw_chunks(self) -> Iterator[bytes]:
        return self._chunks_from(0)

    def _chunks_from(self, start: int) -> Iterator[bytes]:
        """Chunks end at the same places wherever reading starts."""
        try:
            with self.path.open("rb") as stream:
                stream.seek(start)
                size = _READ_BYTES - start % _READ_BYTES
                while chunk := stream.read(size):
                    yield chunk
                    size = _READ_BYTES
        except OSError as error:
            problem = f"cannot be read ({error.strerror})"
            raise InputError(self.place, problem, "Check the file and its permissions") from None

    def _split(self, number: int, text: bytes) -> list[bytes]:
        self.show(number, text)
        if b"\r" in text or not text.endswith(b"\n"):
            return text.splitlines()
        return io.BytesIO(text).readlines()  # Several times as fast. A line keeps its end, which JSON ignores.

    def show(self, number: int, text: bytes) -> None:
        """Let the ledger's observer see text that starts on line `number`."""
        if self.ledger.observer:
            self.ledger.observer(Location(self.label, number), text)


def long_line(place: Location, hint: str, limit: int | None = None) -> InputError:
    limit = limit or LIMITS.line_bytes
    return InputError(place, f"is longer than the limit of {limit // MIB} MiB a line", hint)


def changed_file(label: str) -> InputError:
    problem = "changed while it was being read, or shares its name with another input"
    return InputError(Location(label), problem, "Run again once nothing is writing to it")


def label_within(path: Path, folder: Path) -> str | None:
    """The path as written relative to `folder`, or None if it names a place outside."""
    relative = Path(os.path.relpath(path, folder))
    return None if relative.parts[:1] == ("..",) else relative.as_posix()


def check_readable(path: Path, folder: Path) -> None:
    """Refuse all but a regular file, and a path that looks inside `folder` but is a link out of it."""
    place = Location(str(path))
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on an over-long name
        raise InputError(place, "does not exist", "Check the path")
    if label_within(path, folder) and not real_path(path).is_relative_to(real_path(folder)):
        problem = "is a link that leads out of its folder"
        raise InputError(place, problem, "Put the file itself there, or name its real path")
    if not path.is_file():
        raise InputError(place, "is not a regular file", "Name a file")


def real_path(path: Path) -> Path:
    """`Path.resolve` raises on a loop of links before Python 3.13."""
    return Path(os.path.realpath(path))
