"""Follow the brackets of JSON that lie outside strings, eight bytes at a step. Nothing is checked."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

_Mask = NDArray[np.uint8]
"""A byte for each group of eight bytes of text, with the lowest bit for the first."""

_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").astype(np.int8)
_AFTER_ODD_QUOTES = np.packbits(np.bitwise_xor.accumulate(_BITS, axis=1), axis=1, bitorder="little").ravel()
# These go by a group's shape: its mask of opening brackets, and then that of closing ones.
_CHANGES = (_BITS[:, None] - _BITS).reshape(-1, 8)
_RISES = np.cumsum(_CHANGES, axis=1, dtype=np.int8)
_NET_RISE = _RISES[:, -1].astype(np.int64)
_LOWEST_BELOW_END = _NET_RISE - np.minimum(_RISES.T.copy().min(axis=0), 0)
_NONE = np.empty(0, dtype=np.int64)


class Brackets:
    """Counts the open brackets of a JSON text that comes in blocks, and finds those down to the level `deepest`."""

    def __init__(self, deepest: int) -> None:
        self.depth = 0
        self.opened = 0
        """How many objects and lists have started, down to `deepest`."""
        self._in_string = 0
        self._deepest = deepest

    def within(self, block: bytes) -> Iterator[tuple[int, int]]:
        """The position and level of each bracket in the next block, which must not end within an escape."""
        positions, levels = self.locate(block)
        return zip(positions.tolist(), levels.tolist(), strict=True)

    def locate(self, block: bytes) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The same as arrays, which is enough to keep the counts."""
        if not block or (self._in_string and b'"' not in block):
            return _NONE, _NONE
        shapes = self._shapes(block)
        ends = _NET_RISE.take(shapes)
        ends[0] += self.depth
        np.cumsum(ends, out=ends)
        self.depth = int(ends[-1])
        lowest = ends - _LOWEST_BELOW_END.take(shapes)
        if lowest.min() >= self._deepest:
            return _NONE, _NONE
        near = np.flatnonzero((lowest < self._deepest) & (shapes != 0))
        shapes = shapes[near]
        changes = _CHANGES[shapes]
        # A closing bracket has the level of its opening one.
        levels = (ends[near] - _NET_RISE[shapes])[:, None] + _RISES[shapes] + (changes < 0)
        rows, offsets = np.nonzero((changes != 0) & (levels <= self._deepest))
        self.opened += int(np.count_nonzero(changes[rows, offsets] > 0))
        return near[rows] * 8 + offsets, levels[rows, offsets]

    def _shapes(self, block: bytes) -> NDArray[np.intp]:
        text = np.frombuffer(block, dtype=np.uint8)
        quotes = _mask(text, '"')
        if b"\\" in block:
            quotes &= ~_escaped(_mask(text, "\\"))
        quoted = _AFTER_ODD_QUOTES.take(quotes)
        toggles = quoted >> 7
        ends_quoted = np.bitwise_xor.accumulate(toggles) ^ self._in_string
        self._in_string = int(ends_quoted[-1])
        outside = ~(quoted ^ (ends_quoted ^ toggles) * 255)
        curly = text | np.uint8(0x20)  # A square bracket differs from a curly one in this bit alone.
        opening = _mask(curly, "{") & outside
        closing = _mask(curly, "}") & outside
        shapes: NDArray[np.intp] = (opening.astype(np.uint16) << 8 | closing).astype(np.intp)
        return shapes


def _mask(text: NDArray[np.uint8], character: str) -> _Mask:
    return np.packbits(text == ord(character), bitorder="little")


def _escaped(backslashes: _Mask) -> _Mask:
    """What follows an odd run of backslashes. The borrow of a subtraction crosses each run, as in simdjson."""
    size = len(backslashes) + 1
    runs = int.from_bytes(backslashes.tobytes(), "little")
    odd_bits = int.from_bytes(b"\xaa" * size, "little")
    escaped = (((runs << 1) | odd_bits) - runs) ^ odd_bits ^ runs
    return np.frombuffer(escaped.to_bytes(size, "little"), dtype=np.uint8)[:-1]
