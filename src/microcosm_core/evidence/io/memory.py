"""Find out, before parsing, whether there is memory for it.

JSON of small tokens takes many times its size once parsed. A parser in Rust that runs out of memory aborts or hangs.
"""

import mmap
from collections.abc import Iterable, Iterator

from microcosm_core.evidence.errors import Location, UsageError
from microcosm_core.evidence.io.limits import LIMITS, MIB

UNCHECKED_BYTES = 1 << 17
"""This much text can be parsed within the spare memory that every check leaves."""
_SPARE_BYTES = 32 * MIB
_BLOCK_BYTES = 1 << 16
# In CPython, with the copy that validation makes of each container. A quote stands for half of a string's header.
_BYTES_A_MARK = {b"{": 400, b"[": 160, b":": 100, b",": 48}
_BYTES_A_QUOTE = 32
_MOST_BYTES_A_BYTE = 200


class MemoryShortage(UsageError):
    """No `InputError`: the file may be sound, and must not be skipped or graded as a broken one."""

    def __str__(self) -> str:
        return f"{self.args[0]}: needs more memory than this process can get. Give it more, or split the input."


def require_memory(size: int, place: Location) -> None:
    if not _can_get(size):
        raise MemoryShortage(place)


def with_spare_memory(pieces: Iterable[bytes], place: Location) -> Iterator[bytes]:
    """Stops while there is still memory to say so, however much the caller keeps of what it parses."""
    unchecked = 0
    for piece in pieces:
        if (unchecked := unchecked + len(piece)) > UNCHECKED_BYTES:
            require_memory(0, place)
            unchecked = 0
        yield piece


def joined(pieces: list[bytes], place: Location) -> bytes:
    """The list is emptied, so that the text is held only once."""
    if (size := sum(map(len, pieces))) > UNCHECKED_BYTES:
        require_memory(size, place)
    text = b"".join(pieces)
    pieces.clear()
    return text


def surely_fits(json_text: bytes) -> bool:
    return len(json_text) <= UNCHECKED_BYTES or _can_get(len(json_text) * _MOST_BYTES_A_BYTE)


def require_memory_to_parse(json_text: bytes, place: Location) -> None:
    if not surely_fits(json_text):
        require_memory(parsed_bytes(json_text), place)


def parsed_bytes(json_text: bytes) -> int:
    """An estimate from above of the memory that the text takes as checked values."""
    # One escape or wide character changes the cost of all of a long string, which the parser may also have to copy.
    in_long_string = _width(json_text) + 2 * (b"\\" in json_text)
    size, depth, in_string, is_escaped = 0, 0, False, False
    for start in range(0, len(json_text), _BLOCK_BYTES):
        block = json_text[start + is_escaped : start + _BLOCK_BYTES]
        plain = block.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in block else block
        pieces = plain.split(b'"')
        outside, quotes = b"".join(pieces[in_string::2]), len(pieces) - 1
        size += sum(outside.count(mark) * cost for mark, cost in _BYTES_A_MARK.items()) + quotes * _BYTES_A_QUOTE
        at_edges = min(len(plain), len(pieces[0]) + len(pieces[-1]))  # These go on in other blocks.
        size += at_edges * in_long_string + (len(block) - at_edges) * _width(block)
        in_string, is_escaped = in_string != quotes % 2, plain.endswith(b"\\")
        depth += sum(map(outside.count, b"[{")) - sum(map(outside.count, b"]}"))
        if depth > LIMITS.nesting + 1:  # The parser stops here, and names the limit.
            break
    return size


def _width(json_text: bytes) -> int:
    """The most bytes that a character of its strings may take."""
    return 1 if json_text.isascii() and not (b"\\" in json_text and b"\\u" in json_text) else 4


def _can_get(size: int) -> bool:
    """The pages are never touched, so asking costs microseconds."""
    try:
        mmap.mmap(-1, size + _SPARE_BYTES, flags=mmap.MAP_PRIVATE).close()
    except OSError:
        return False
    return True
