"""Ranges of one large file, which workers can read apart.

SHA-256 cannot be taken in pieces. So JSON Lines are hashed once as they are cut, each range on its own as well, and a
range is accepted only if it is those very bytes. Cuts fall where `line_batches` ends a batch, so the parser and the
scan see what they would have seen in the whole file.
"""

import codecs
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from microcosm_core.evidence.io.decoding import READ_BYTES
from microcosm_core.evidence.io.files import InputFile, changed_file


@dataclass(frozen=True)
class MemberRange(InputFile):
    """An archive, of which only some members are to be read."""

    members: slice
    is_whole = False


@dataclass(frozen=True)
class LineRange(InputFile):
    """Some lines of a file. Only `line_batches` is narrowed to them."""

    start: int
    size: int
    first_line: int
    digest: bytes
    is_whole = False

    def line_batches(self, limit: int | None = None) -> Iterator[tuple[int, list[bytes]]]:
        return self._batches_of(self._checked_chunks(), self.first_line, limit)

    def _checked_chunks(self) -> Iterator[bytes]:
        """Chunks end at the same places as when the whole file is read."""
        digest = hashlib.sha256()
        position = self.start
        end = self.start + self.size
        with self.opened() as stream:
            stream.seek(position)
            while position < end:
                chunk = stream.read(min(READ_BYTES - position % READ_BYTES, end - position))
                if not chunk:
                    break
                digest.update(chunk)
                yield chunk if position else chunk.removeprefix(codecs.BOM_UTF8)
                position += len(chunk)
        if digest.digest() != self.digest:
            raise changed_file(self.label)


class _Cut(NamedTuple):
    size: int
    line_ends: int
    digest: bytes


def line_ranges(file: InputFile, size: int) -> Iterator[InputFile]:
    """Ranges of about `size` bytes. A file that is compressed, in UTF-16 or one JSON list stays whole."""
    if not (file.is_plain_utf8() and file.head().startswith(b"{")):
        yield file
        return
    start = 0
    first_line = 1
    for cut in _cuts(file.chunks(), size):
        yield LineRange(file.path, file.label, file.ledger, start, cut.size, first_line, cut.digest)
        start += cut.size
        first_line += cut.line_ends


def _cuts(chunks: Iterator[bytes], wanted_size: int) -> Iterator[_Cut]:
    digest = hashlib.sha256()
    size = 0
    line_ends = 0
    follows_cr = False
    for chunk in chunks:
        if follows_cr and chunk.startswith(b"\n"):
            line_ends -= 1  # One CRLF lies across two chunks.
        follows_cr = chunk.endswith(b"\r")
        end = chunk.rfind(b"\n") + 1
        if size >= wanted_size and end and b"\r" not in chunk[end:]:
            digest.update(chunk[:end])
            yield _Cut(size + end, line_ends + _count_line_ends(chunk[:end]), digest.digest())
            digest = hashlib.sha256()
            size = 0
            line_ends = 0
            chunk = chunk[end:]
        digest.update(chunk)
        size += len(chunk)
        line_ends += _count_line_ends(chunk)
    if size:
        yield _Cut(size, line_ends, digest.digest())


def _count_line_ends(text: bytes) -> int:
    count = text.count(b"\n")
    if b"\r" in text:
        count += text.count(b"\r") - text.count(b"\r\n")
    return count
