"""Turn a file's bytes into UTF-8, however it was saved or compressed."""

import codecs
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.lfs import refuse_pointer
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.memory import with_spare_memory

CHUNK_BYTES = 1 << 16
GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW = zlib.MAX_WBITS | 16
# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def to_utf8(chunks: Iterable[bytes], place: Location) -> Iterator[bytes]:
    return with_spare_memory(_decoded(chunks, place), place)


def _decoded(chunks: Iterable[bytes], place: Location) -> Iterator[bytes]:
    first, chunks = _peek(chunks)
    if first.startswith(GZIP_MAGIC):
        first, chunks = _peek(_inflate(chunks, place))
    refuse_pointer(first, place)
    encoding = _wide_encoding(first)
    if encoding:
        yield from _transcode(chunks, encoding, place)
    else:
        yield next(chunks, b"").removeprefix(codecs.BOM_UTF8)
        yield from chunks


def needs_decoding(start: bytes) -> bool:
    return start.startswith(GZIP_MAGIC) or _wide_encoding(start) is not None


def least_utf8_bytes(start: bytes, stored: int) -> int:
    """The least text that a file of `stored` bytes can hold, byte order mark aside."""
    if start.startswith(GZIP_MAGIC):
        return 0
    if encoding := _wide_encoding(start):
        return stored // (4 if encoding == "utf-32" else 2) - 1
    return stored - len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8)


def check_expansion(compressed: int, inflated: int, place: Location) -> None:
    if inflated > max(LIMITS.expansion_floor_bytes, compressed * LIMITS.expansion_ratio):
        problem = f"expands to more than {LIMITS.expansion_ratio} times its size, which is the limit"
        raise InputError(place, problem, "If the file is sound, unpack it first")


def _peek(chunks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    rest = iter(chunks)
    first = b""
    for chunk in rest:
        first += chunk
        if len(first) >= 4:
            break
    return first, chain([first], rest)


def _inflate(chunks: Iterable[bytes], place: Location) -> Iterator[bytes]:
    broken = InputError(place, "the gzip data is cut short or corrupt", "Copy or compress the file again")
    member = zlib.decompressobj(_GZIP_WINDOW)
    compressed = inflated = 0
    held: list[bytes] = []
    try:
        for pending in chunks:
            compressed += len(pending)
            while pending:
                if member.eof:  # `cat a.gz b.gz` is valid gzip.
                    member = zlib.decompressobj(_GZIP_WINDOW)
                chunk = member.decompress(pending, CHUNK_BYTES)
                pending = member.unused_data if member.eof else member.unconsumed_tail
                inflated += len(chunk)
                check_expansion(compressed - len(pending), inflated, place)
                # What expands too fast waits until it has proved sound, since parsing it would delay the refusal.
                held.append(chunk)
                if inflated <= (compressed - len(pending)) * LIMITS.expansion_ratio:
                    yield from held
                    held.clear()
        yield from (*held, member.flush())
    except zlib.error:
        raise broken from None
    if not member.eof:
        raise broken


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    # With no mark, an ASCII first character still shows the byte order.
    if len(start) >= 2 and (start[0] == 0) != (start[1] == 0):
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return None


def _transcode(chunks: Iterable[bytes], encoding: str, place: Location) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()
    except UnicodeError:
        problem = f"starts as {encoding.upper()} text but is cut short or corrupt"
        raise InputError(place, problem, "Save the file again as UTF-8") from None
