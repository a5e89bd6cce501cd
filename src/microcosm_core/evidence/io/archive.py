"""Read the members of a zip archive, in any order and any range.

`zipfile` cannot inflate zstd before Python 3.14, and keeps some 500 bytes for each member. This keeps 48.
"""

import io
import os
import struct
import tempfile
import zlib
from array import array
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, NamedTuple

import numpy as np
import zstandard

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.evidence.io.decoding import GZIP_MAGIC, check_expansion, to_utf8
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.limits import LIMITS, MIB
from microcosm_core.evidence.io.memory import UNCHECKED_BYTES, require_memory

# Records of PKWARE's APPNOTE, section 4.3, with the fields that are not needed skipped.
_LOCAL = struct.Struct("<4s22xHH")
_CENTRAL = struct.Struct("<4s4xHH4xIIIHHH8xI")
_END = struct.Struct("<4s6xHII2x")
_END64_LOCATOR = struct.Struct("<4s4xQ4x")
_END64 = struct.Struct("<4s28xQQQ")
_IN_ZIP64 = 0xFFFFFFFF
_STORED, _DEFLATE, _ZSTD = 0, 8, 93
_ENCRYPTED = 1


class Member(NamedTuple):
    offset: int
    compressed: int
    size: int
    crc: int
    method: int
    name_hash: int


class Archive:
    """The members that `wanted` accepts, numbered in the order in which they lie. Of a repeated name, the last."""

    def __init__(self, file: InputFile, stream: BinaryIO, wanted: Callable[[bytes], bool]) -> None:
        self.file, self._stream = file, stream
        self._size = stream.seek(0, os.SEEK_END)
        self._zstd = zstandard.ZstdDecompressor()
        self._others: dict[bytes, Member] = {}
        try:
            self._members = self._index(wanted)
        except (struct.error, OverflowError):
            raise _corrupt(file.place) from None

    def __len__(self) -> int:
        return len(self._members)

    def members(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[Location, bytes]]:
        for row in self._members[start:stop]:
            yield self._read(Member._make(row.tolist()))

    def other(self, name: bytes) -> tuple[Location, bytes] | None:
        """A member that `wanted` did not accept."""
        return self._read(self._others[name]) if name in self._others else None

    def _index(self, wanted: Callable[[bytes], bool]) -> "np.typing.NDArray[np.int64]":
        fields = array("q")
        for name, member in self._directory():
            if wanted(name):
                fields.extend(member)
            else:
                self._others[name] = member
        rows = np.frombuffer(fields, dtype=np.int64).reshape(-1, len(Member._fields))[::-1]
        kept = np.unique(rows[:, -1], return_index=True)[1]
        rows = rows[kept[np.argsort(rows[kept, 0])]]
        offset, compressed, size = rows.T[:3]
        # Members that share their bytes are how a small archive expands without end.
        if (offset[1:] < offset[:-1] + compressed[:-1]).any():
            raise _corrupt(self.file.place)
        check_expansion(self._size, int(size.sum(dtype=float)), self.file.place)
        return rows

    def _directory(self) -> Iterator[tuple[bytes, Member]]:
        count, start, end = self._find_directory()
        read, seen = self._stream.read, 0
        self._stream.seek(start)
        while start < end:
            magic, flags, method, crc, compressed, size, n_name, n_extra, n_comment, offset = _CENTRAL.unpack(
                read(_CENTRAL.size)
            )
            if magic != b"PK\1\2":
                raise _corrupt(self.file.place)
            if flags & _ENCRYPTED:
                raise InputError(self.file.place, "is encrypted", "Name the log as it was written")
            rest = read(n_name + n_extra + n_comment)
            if _IN_ZIP64 in (size, compressed, offset):
                size, compressed, offset = _widened([size, compressed, offset], rest[n_name : n_name + n_extra])
            name = rest[:n_name]
            yield name, Member(offset, compressed, size, crc, method, hash(name))
            start, seen = start + _CENTRAL.size + len(rest), seen + 1
        if (seen - count) & 0xFFFF:  # Some writers let the count wrap around.
            raise _corrupt(self.file.place)

    def _find_directory(self) -> tuple[int, int, int]:
        """The number of members, and where their list starts and ends."""
        tail = self._at(max(0, self._size - (1 << 17)), 1 << 17)
        if (end := tail.rfind(b"PK\5\6")) < 0:
            raise _corrupt(self.file.place)
        _, count, length, start = _END.unpack_from(tail, end)
        if tail[:end][-_END64_LOCATOR.size :].startswith(b"PK\6\7"):
            _, position = _END64_LOCATOR.unpack_from(tail, end - _END64_LOCATOR.size)
            _, count, length, start = _END64.unpack(self._at(position, _END64.size))
        if start + length > self._size:
            raise _corrupt(self.file.place)
        return count, start, start + length

    def _at(self, offset: int, length: int) -> bytes:
        return os.pread(self._stream.fileno(), length, offset) if offset < self._size else b""

    def _read(self, member: Member) -> tuple[Location, bytes]:
        header = self._at(member.offset, _LOCAL.size)
        if len(header) < _LOCAL.size or not header.startswith(b"PK\3\4") or member.compressed > self._size:
            raise _corrupt(self.file.place)
        _, n_name, n_extra = _LOCAL.unpack(header)
        too_large = max(member.size, member.compressed) > LIMITS.document_bytes
        if member.size > UNCHECKED_BYTES and not too_large:  # Inflating holds each side twice.
            require_memory(2 * (member.compressed + member.size), self.file.place)
        body = self._at(member.offset + _LOCAL.size, n_name + n_extra + (0 if too_large else member.compressed))
        name = body[:n_name].decode(errors="replace")
        place = Location(f"{self.file.path}, member {shown_key(name)}")
        if hash(body[:n_name]) != member.name_hash:
            raise _corrupt(place)
        if too_large:
            problem = f"expands past the limit of {LIMITS.document_bytes // MIB} MiB a member"
            raise InputError(place, problem, "Check that this is the right file")
        text = self._inflate(member, body[n_name + n_extra :], place)
        if observer := self.file.ledger.observer:
            observer(Location(f"{self.file.label}/{name}", 1), text)
        return place, text

    def _inflate(self, member: Member, packed: bytes, place: Location) -> bytes:
        """Never more than the size that the directory states, which is held to the limits first."""
        check_expansion(member.compressed, member.size, place)
        try:
            if member.method == _ZSTD:
                text = self._unpack_zstd(packed, member.size + 1)
            elif member.method == _DEFLATE:
                text = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, member.size + 1)
            elif member.method == _STORED:
                text = packed
            else:
                raise InputError(place, "is compressed by an unknown method", "Pack it with deflate or zstd")
        except (zlib.error, zstandard.ZstdError):
            raise _corrupt(place) from None
        if len(text) != member.size or zlib.crc32(text) != member.crc:
            raise _corrupt(place)
        return text

    def _unpack_zstd(self, packed: bytes, most: int) -> bytes:
        """Inspect's frames state no size, and a large member has several. One frame is faster in one step."""
        if packed.count(zstandard.FRAME_HEADER) == 1 and zstandard.frame_content_size(packed) < most:
            return self._zstd.decompress(packed, most)
        return self._zstd.stream_reader(packed, read_across_frames=True).read(most)


@contextmanager
def open_archive(file: InputFile, wanted: Callable[[bytes], bool]) -> Iterator[Archive]:
    """The file's digest is taken on the way in, and the file must not have changed on the way out."""
    try:
        with ExitStack() as stack:
            before = _stamp(file)
            stream: BinaryIO = stack.enter_context(file.path.open("rb"))
            if stream.read(2) != GZIP_MAGIC:
                file.sha256()
            else:  # Gzipped, so it cannot be read out of order where it lies.
                stream = stack.enter_context(tempfile.TemporaryFile())
                stream.writelines(to_utf8(file.chunks(), file.place))
                stream.flush()
            yield Archive(file, stream, wanted)
            if _stamp(file) != before:
                raise InputError(file.place, "changed while it was being read", "Run again once nothing writes to it")
    except OSError as error:
        problem = f"cannot be read ({error.strerror})"
        raise InputError(file.place, problem, "Check the file and its permissions") from None


def _stamp(file: InputFile) -> tuple[int, int, int]:
    status = file.path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


def _widened(values: list[int], extra: bytes) -> list[int]:
    """The zip64 field holds, in order, each value that was too large for its own."""
    fields = io.BytesIO(extra)
    while True:
        kind, length = struct.unpack("<HH", fields.read(4))
        if kind == 1:
            return [struct.unpack("<Q", fields.read(8))[0] if value == _IN_ZIP64 else value for value in values]
        fields.read(length)


def _corrupt(place: Location) -> InputError:
    return InputError(place, "the zip archive is cut short or corrupt", "Copy the log again from where it was written")
