"""Cut a large JSON Lines file into ranges that can be read apart.

SHA-256 cannot be taken in pieces. So the file is hashed once as it is cut, each range on its own as well, and a
range is accepted only if it is those very bytes. Cuts fall where `line_batches` ends a batch, so the parser and the
scan see what they would have seen in the whole file.
"""

import codecs
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from microcosm_core.evidence.io.files import InputFile, changed_file


@dataclass(frozen=True)
class LineRange(InputFile):
    """Only `line_batches` is narrowed to the range."""

    start: int
    size: int
    first_line: int
    digest: bytes
    is_whole = False

    def line_batches(self, limit: int | None = None) -> Iterator[tuple[int, list[bytes]]]:
        return self._batches_of(self._checked_chunks(), self.first_line, limit)

    def _checked_chunks(self) -> Iterator[bytes]:
        digest, left = hashlib.sha256(), self.size
        for chunk in self._chunks_from(self.start):
            digest.update(chunk := chunk[:left])
            yield chunk.removeprefix(codecs.BOM_UTF8) if not self.start and left == self.size else chunk
            if not (left := left - len(chunk)):
                break
        if digest.digest() != self.digest:
            raise changed_file(self.label)


def line_ranges(file: InputFile, size: int) -> Iterator[InputFile]:
    """Ranges of about `size` bytes. A file that is compressed, wide or one JSON list stays whole."""
    if not (file.is_plain_utf8() and file.head().startswith(b"{")):
        yield file
        return
    start, first_line = 0, 1
    for length, lines, sha256 in _cuts(file.chunks(), size):
        yield LineRange(file.path, file.label, file.ledger, start, length, first_line, sha256)
        start, first_line = start + length, first_line + lines


def _cuts(chunks: Iterator[bytes], size: int) -> Iterator[tuple[int, int, bytes]]:
    """The length, the number of line ends and the digest of each range."""
    digest, length, lines, after_cr = hashlib.sha256(), 0, 0, False
    for chunk in chunks:
        lines -= after_cr and chunk.startswith(b"\n")  # A CRLF that lies across two chunks.
        after_cr = chunk.endswith(b"\r")
        if length >= size and (end := chunk.rfind(b"\n") + 1) and b"\r" not in chunk[end:]:
            digest.update(chunk[:end])
            yield length + end, lines + _line_ends(chunk[:end]), digest.digest()
            digest, length, lines, chunk = hashlib.sha256(), 0, 0, chunk[end:]
        digest.update(chunk)
        length, lines = length + len(chunk), lines + _line_ends(chunk)
    if length:
        yield length, lines, digest.digest()


def _line_ends(text: bytes) -> int:
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)
