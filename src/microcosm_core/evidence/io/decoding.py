"""Turn a file's bytes into UTF-8, however it was saved or compressed."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.limits import LIMITS

READ_BYTES = 1 << 14
"""Small enough that the objects parsed from one read stay in the processor's cache until they are graded."""
GZIP_MAGIC = b"\x1f\x8b"
_GZIP_READ_AHEAD = 1 << 17
_LFS_POINTER_STARTS = (b"version https://git-lfs.github.com/spec/", b"version https://hawser.github.com/spec/")


class LfsPointer(InputError):
    """A file is a Git LFS pointer, which a clone holds in place of a large file until that is pulled."""


def is_plain_utf8(start: bytes) -> bool:
    """True if a file that starts with these bytes is its own text, but for a byte order mark."""
    return not start.startswith((GZIP_MAGIC, *_LFS_POINTER_STARTS)) and _encoding(start).startswith("utf-8")


def least_text_bytes(start: bytes, stored_bytes: int) -> int:
    """The least UTF-8 that a file of this size can hold. It lets a file that is too large be refused unread."""
    if start.startswith(GZIP_MAGIC):
        return 0
    encoding = _encoding(start)
    mark = len("".encode(encoding))
    bytes_a_character = len("x".encode(encoding)) - mark
    return (stored_bytes - mark) // bytes_a_character


def utf8_chunks(stored: io.BufferedReader, place: Location) -> Iterator[bytes]:
    """The text of a file, in chunks."""
    if not stored.peek(2).startswith(GZIP_MAGIC):
        yield from _recoded(stored, place)
        return
    try:
        with gzip.GzipFile(fileobj=stored) as inflated:
            held = []
            for chunk in _recoded(inflated, place):
                check_expansion(stored.tell(), inflated.tell(), place)
                # What expands too fast waits until it has proved sound, since parsing it would delay the refusal.
                held.append(chunk)
                if inflated.tell() <= (stored.tell() - _GZIP_READ_AHEAD) * LIMITS.expansion_ratio:
                    yield from held
                    held.clear()
            yield from held
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(place, "the gzip data is cut short or corrupt", "Copy or compress the file again") from None


def check_expansion(compressed: int, inflated: int, place: Location) -> None:
    if inflated > max(LIMITS.expansion_floor_bytes, compressed * LIMITS.expansion_ratio):
        problem = f"expands to more than {LIMITS.expansion_ratio} times its size, which is the limit"
        raise InputError(place, problem, "If the file is sound, unpack it first")


def _recoded(stream: io.BufferedReader | gzip.GzipFile, place: Location) -> Iterator[bytes]:
    start = stream.read(READ_BYTES)
    if start.startswith(_LFS_POINTER_STARTS):
        problem = "is a Git LFS pointer, and not the file that it stands for"
        raise LfsPointer(place, problem, "Run `git lfs pull` in its repository")
    rest = iter(partial(stream.read, READ_BYTES), b"")
    encoding = _encoding(start)
    if encoding.startswith("utf-8"):
        yield start.removeprefix(codecs.BOM_UTF8)
        yield from rest
        return
    try:
        for text in codecs.iterdecode(chain([start], rest), encoding):
            yield text.encode()
    except UnicodeError:
        problem = f"starts as {encoding.upper()} text but is cut short or corrupt"
        raise InputError(place, problem, "Save the file again as UTF-8") from None


def _encoding(start: bytes) -> str:
    encoding = json.detect_encoding(start)
    # With no byte order mark, a run of zero bytes is the start of a binary file, and not of UTF-32.
    if encoding in ("utf-32-be", "utf-32-le"):
        return "utf-8"
    return encoding
