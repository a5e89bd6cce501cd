"""Read input files, and keep the digest of the very bytes that were parsed."""

import codecs
import hashlib
import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.decoding import READ_BYTES, is_plain_utf8, least_text_bytes, utf8_chunks
from microcosm_core.evidence.io.limits import LIMITS, MIB

_HEAD_BYTES = 1 << 16

Observer = Callable[[Location, bytes], None]
"""Sees all text that is read, as whole lines, with the file's label and the first line's number."""


class Digest(NamedTuple):
    """What a record says of one input file."""

    path: str
    sha256: str
    bytes: int


@dataclass
class InputManifest:
    """The files that one run has read, with their digests."""

    observer: Observer | None = None
    _digests: dict[str, Digest] = field(default_factory=dict)
    _real_folders: set[str] = field(default_factory=set)
    """The folders that were found to be no links."""

    def open(self, path: Path, folder: Path, label: str | None = None) -> "InputFile":
        """Name a file for reading. Records call it `label`, by default its path within `folder`.

        Refuses all but a regular file, and a path that looks inside `folder` but is a link out of it.
        """
        try:
            status = os.lstat(path)
        except (OSError, ValueError):
            raise _no_such_file(path) from None
        within = _spelt_within(path, folder)
        if within is None or stat.S_ISLNK(status.st_mode) or self._has_linked_folder(str(path), within):
            _check_links(path, folder)
            status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(Location(str(path)), "is not a regular file", "Name a file")
        label = label or within or label_within(path, folder) or f"external/{path.name}"
        return InputFile(path, label, self, size_when_found=status.st_size)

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

    def __reduce__(self) -> tuple[object, ...]:
        """A file that goes to a worker leaves its manifest behind."""
        return InputManifest, ()

    def _has_linked_folder(self, path: str, within: str) -> bool:
        """True if one of the folders that `within` names is a link. Each is asked once, since asking is slow."""
        for _ in range(within.count("/")):
            path = path.rpartition("/")[0]
            if path not in self._real_folders:
                if os.path.islink(path):  # noqa: PTH114 - a Path costs more than the test
                    return True
                self._real_folders.add(path)
        return False


@dataclass(frozen=True)
class InputFile:
    """One file of evidence. Whatever reads it to its end enters its digest in the manifest.

    Its text is UTF-8, however the file was saved or compressed.
    """

    path: Path
    label: str
    """What records call it."""
    ledger: InputManifest
    """The manifest. Plug-in readers know it by this name."""
    size_when_found: int | None = field(default=None, kw_only=True)
    is_whole: ClassVar[bool] = True
    """False for a range of a file, which one worker reads."""

    @property
    def place(self) -> Location:
        return Location(str(self.path))

    @property
    def stored_bytes(self) -> int:
        """Its size on disk."""
        if self.size_when_found is not None:
            return self.size_when_found
        with self.opened() as stream:
            return stream.seek(0, os.SEEK_END)

    def text(self, limit: int | None = None) -> bytes:
        """The whole text. The limit is by default that of a document."""
        limit = limit or LIMITS.document_bytes
        size = self.stored_bytes
        # Most files are small and plain, and take one read. The extra byte shows that the file has not grown.
        start = self.first_bytes(min(size, MIB) + 1)
        if len(start) == size and size <= min(MIB, limit) and is_plain_utf8(start):
            self.ledger.enter(Digest(self.label, hashlib.sha256(start).hexdigest(), len(start)))
            text = start.removeprefix(codecs.BOM_UTF8)
        elif least_text_bytes(start, size) > limit:
            raise self._too_large(limit)
        else:
            text = self._text_within(limit)
        self.show(1, text)
        return text

    def text_chunks(self) -> Iterator[bytes]:
        """The text in chunks. The caller must `show` it."""
        with self._opened_to_hash() as stream:
            yield from utf8_chunks(stream, self.place)

    def line_batches(self, limit: int | None = None) -> Iterator[tuple[int, list[bytes]]]:
        """Runs of lines, each with the number of its first line. The limit is by default that of a line."""
        return self._batches_of(self.text_chunks(), 1, limit)

    def chunks(self) -> Iterator[bytes]:
        """The bytes as they lie on disk."""
        with self._opened_to_hash() as stream:
            yield from iter(partial(stream.read, READ_BYTES), b"")

    def sha256(self) -> str:
        """Read the file only for its digest."""
        for _ in self.chunks():
            pass
        return self.ledger.sha256_of(self.label)

    def first_bytes(self, count: int) -> bytes:
        """The first bytes as they lie on disk. They are not entered in the manifest."""
        try:
            # A file object would cost more than the read, in a folder of small logs.
            descriptor = os.open(str(self.path), os.O_RDONLY)
            try:
                return os.read(descriptor, count)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise self._unreadable(error) from None

    def head(self) -> bytes:
        """The start of the text, for telling formats apart. It is not entered in the manifest."""
        start = b""
        for chunk in self.preview():
            start = (start + chunk).lstrip()
            if len(start) >= _HEAD_BYTES:
                break
        return start

    def preview(self) -> Iterator[bytes]:
        """The text in chunks, for a look ahead. It is not entered in the manifest."""
        with self.opened() as stream:
            yield from utf8_chunks(stream, self.place)

    def is_plain_utf8(self) -> bool:
        return is_plain_utf8(self.first_bytes(READ_BYTES))

    @contextmanager
    def opened(self) -> Iterator[io.BufferedReader]:
        """The file as it lies on disk. What is read from it is not entered in the manifest."""
        try:
            with self.path.open("rb") as stream:
                yield stream
        except OSError as error:
            raise self._unreadable(error) from None

    def show(self, line: int, text: bytes) -> None:
        """Let the manifest's observer see text that starts on this line."""
        if self.ledger.observer:
            self.ledger.observer(Location(self.label, line), text)

    @contextmanager
    def _opened_to_hash(self) -> Iterator[io.BufferedReader]:
        with self.opened() as stream:
            hashed = _HashedStream(stream)
            yield io.BufferedReader(hashed)
        self.ledger.enter(Digest(self.label, hashed.sha256.hexdigest(), hashed.tell()))

    def _text_within(self, limit: int) -> bytes:
        text = io.BytesIO()
        for chunk in self.text_chunks():
            text.write(chunk)
            if text.tell() > limit:
                raise self._too_large(limit)
        return text.getvalue()

    def _batches_of(self, chunks: Iterator[bytes], line: int, limit: int | None) -> Iterator[tuple[int, list[bytes]]]:
        limit = limit or LIMITS.line_bytes
        held = io.BytesIO()
        for chunk in chunks:
            # A final CR may be half of a CRLF, so it ends no line yet.
            end = (chunk.rfind(b"\n") + 1) or (chunk.rfind(b"\r", 0, -1) + 1)
            if end:
                held.write(chunk[:end])
                lines = self._split(line, held.getvalue())
                held = io.BytesIO()
                yield line, lines
                line += len(lines)
            held.write(chunk[end:])
            if held.tell() > limit:
                raise long_line(Location(str(self.path), line), "Write one row a line", limit)
        yield line, self._split(line, held.getvalue())

    def _split(self, line: int, text: bytes) -> list[bytes]:
        self.show(line, text)
        if b"\r" in text or not text.endswith(b"\n"):
            return text.splitlines()
        return io.BytesIO(text).readlines()  # Several times as fast. A line keeps its end, which JSON ignores.

    def _too_large(self, limit: int) -> InputError:
        problem = f"is larger than the limit of {limit // MIB} MiB for a file of its kind"
        return InputError(self.place, problem, "Split it, or check that this is the right file")

    def _unreadable(self, error: OSError) -> InputError:
        return InputError(self.place, f"cannot be read ({error.strerror})", "Check the file and its permissions")


@dataclass(frozen=True)
class InMemoryFile(InputFile):
    """Bytes that are read just as a file on disk is."""

    content: bytes

    def first_bytes(self, count: int) -> bytes:
        return self.content[:count]

    @contextmanager
    def opened(self) -> Iterator[io.BufferedReader]:
        yield io.BufferedReader(io.BytesIO(self.content))


class _HashedStream(io.RawIOBase):
    """Hashes all that is read through it."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self._size = 0
        self.sha256 = hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._stream.readinto(buffer)
        self.sha256.update(buffer[:size])
        self._size += size
        return size

    def tell(self) -> int:
        return self._size


def long_line(place: Location, hint: str, limit: int | None = None) -> InputError:
    limit = limit or LIMITS.line_bytes
    return InputError(place, f"is longer than the limit of {limit // MIB} MiB a line", hint)


def changed_file(label: str) -> InputError:
    problem = "changed while it was being read, or shares its name with another input"
    return InputError(Location(label), problem, "Run again once nothing is writing to it")


def label_within(path: Path, folder: Path) -> str | None:
    """The path as written relative to `folder`, or None if it names a place outside."""
    within = _spelt_within(path, folder)
    if within is not None:
        return within
    relative = Path(os.path.relpath(path, folder))
    if relative.parts[:1] == ("..",):
        return None
    return relative.as_posix()


def real_path(path: Path) -> Path:
    """The path with no links in it. `Path.resolve` raises on a loop of links before Python 3.13."""
    return Path(os.path.realpath(path))


def _spelt_within(path: Path, folder: Path) -> str | None:
    """The rest of a path that is spelt as the folder's and then only names. None for any other path."""
    prefix = f"{folder}/".removeprefix("./")
    text = str(path)
    rest = text[len(prefix) :]
    if not text.startswith(prefix) or rest.startswith("/") or ".." in rest:
        return None
    return rest


def _check_links(path: Path, folder: Path) -> None:
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on an over-long name
        raise _no_such_file(path)
    if label_within(path, folder) and not real_path(path).is_relative_to(real_path(folder)):
        problem = "is a link that leads out of its folder"
        raise InputError(Location(str(path)), problem, "Put the file itself there, or name its real path")


def _no_such_file(path: Path) -> InputError:
    return InputError(Location(str(path)), "does not exist", "Check the path")
