"""Read a JSON object whose lists are too long to hold in memory: first its outline, then the items wanted."""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import numpy as np

from microcosm_core.evidence.decoding import to_utf8
from microcosm_core.evidence.errors import InputError, Place
from microcosm_core.evidence.files import InputFile
from microcosm_core.evidence.limits import LIMITS, MIB
from microcosm_core.evidence.syntax import parse_json, too_deep

_BLOCK_BYTES = 1 << 18
_ITEM_LEVEL = 3
_QUOTE = ord('"')
_MATTERS = bytes(byte in b'"[]{}' for byte in range(256))
_DEPTH_CHANGE = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], dtype=np.int8)


class _Piece(NamedTuple):
    text: bytes
    line: int
    item: int | None
    """The number of the item that this is part of; None between items."""


def outline(file: InputFile) -> Any:
    """The document, with `{"": number}` in place of each item: an object in a list at the top level."""
    text, last, size, place = bytearray(), None, 0, file.place
    for piece in _pieces(file):
        if piece.item != last:
            size, place = 0, file.place._replace(line=piece.line)
        _check_size(size := size + len(piece.text), place)
        if piece.item is None:
            text += piece.text
        elif piece.item != last:
            text += b'{"":%d}' % piece.item
        last = piece.item
        _check_size(len(text), file.place)
    try:
        return parse_json(bytes(text), file.place)
    except InputError as error:
        fault = InputError(file.place, error.problem.partition(" (")[0], error.mend)
    if file.path.stat().st_size <= LIMITS.line_bytes:
        parse_json(file.text(), file.place)  # Only the whole text can tell the line.
    raise fault


def items(file: InputFile, wanted: Container[int]) -> Iterator[tuple[Place, bytes]]:
    """The text of each item that is `wanted`. The ledger's observer sees the whole file, an item at a time."""
    for piece in _joined(file):
        if observer := file.ledger.observer:
            observer(Place(file.label, piece.line), piece.text)
        if piece.item is not None and piece.item in wanted:
            yield file.place._replace(line=piece.line), piece.text


def _joined(file: InputFile) -> Iterator[_Piece]:
    held: list[bytes] = []
    first, size = _Piece(b"", 1, None), 0
    for piece in _pieces(file):
        if piece.item != first.item:
            yield first._replace(text=b"".join(held))
            held, first, size = [], piece, 0
        held.append(piece.text)
        _check_size(size := size + len(piece.text), file.place._replace(line=first.line))
    yield first._replace(text=b"".join(held))


def _pieces(file: InputFile) -> Iterator[_Piece]:
    """The whole text, cut wherever an item starts or ends."""
    nesting, line, count = _Nesting(), 1, 0
    item: int | None = None
    for block in _blocks(file):
        start = 0
        for cut in nesting.cuts(block):
            yield _Piece(block[start:cut], line, item)
            line, start = line + block.count(b"\n", start, cut), cut
            item, count = (count, count + 1) if item is None else (None, count)
        if nesting.depth > LIMITS.nesting + _ITEM_LEVEL:
            raise too_deep(file.place._replace(line=line))
        yield _Piece(block[start:], line, item)
        line += block.count(b"\n", start)


def _blocks(file: InputFile) -> Iterator[bytes]:
    """No block ends within an escape."""
    held = bytearray()
    for chunk in to_utf8(file.chunks(), file.place):
        held += chunk
        if len(held) >= _BLOCK_BYTES and not held.endswith(b"\\"):
            yield bytes(held)
            held.clear()
        _check_size(len(held), file.place)
    yield bytes(held)


class _Nesting:
    """Follows the brackets that lie outside strings. It checks nothing: every piece is parsed later."""

    def __init__(self) -> None:
        self.depth = self._in_string = 0
        self._in_list = False

    def cuts(self, block: bytes) -> Iterator[int]:
        if self._in_string and b'"' not in block:
            return
        plain = block.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        positions = np.flatnonzero(np.frombuffer(plain.translate(_MATTERS), dtype=bool))
        if not positions.size:
            return
        marks = np.frombuffer(plain, dtype=np.uint8)[positions]
        in_string = (np.cumsum(marks == _QUOTE) + self._in_string) & 1
        change = np.where(in_string, 0, _DEPTH_CHANGE[marks])
        depth = np.cumsum(change) + self.depth
        self.depth, self._in_string = int(depth[-1]), int(in_string[-1])
        level = depth + (change < 0)  # A closing bracket has the level of its opening one.
        shallow = (change != 0) & (level <= _ITEM_LEVEL)
        for position, at in zip(positions[shallow].tolist(), level[shallow].tolist(), strict=True):
            bracket = plain[position : position + 1]
            if at == _ITEM_LEVEL - 1:
                self._in_list = bracket == b"["
            elif at == _ITEM_LEVEL and self._in_list and bracket in b"{}":
                yield position + (bracket == b"}")


def _check_size(size: int, place: Place) -> None:
    if size > LIMITS.document_bytes:
        problem = f"holds one value that is larger than the limit of {LIMITS.document_bytes // MIB} MiB"
        raise InputError(place, problem, "Check that this is the right file")
