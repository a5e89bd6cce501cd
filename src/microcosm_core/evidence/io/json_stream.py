"""Read a JSON object whose lists are too long to hold in memory: first its outline, then the items wanted."""

from collections import deque
from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.brackets import Brackets
from microcosm_core.evidence.io.decoding import to_utf8
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.limits import LIMITS, MIB
from microcosm_core.evidence.io.memory import joined, require_memory
from microcosm_core.evidence.io.syntax import parse_json, too_deep

_BLOCK_BYTES = 1 << 16  # With larger ones, the allocator gives up and takes back its pages at each block.
_ITEM_LEVEL = 3


class _Piece(NamedTuple):
    text: bytes
    line: int
    item: int | None
    """The number of the item that this is part of; None between items."""


def outline(file: InputFile) -> Any:
    """The document, with `{"": number}` in place of each item: an object in a list at the top level."""
    text, parts = bytearray(), _outline_parts(file)
    for part in parts:
        text += part
        if len(text) > LIMITS.document_bytes // 8:  # Seldom so: learn whether it is within the limit before holding it.
            deque(parts, maxlen=0)
            text.clear()
            for again in _outline_parts(file):
                text += again
    require_memory(len(text), file.place)
    try:
        return parse_json(bytes(text), file.place)
    except InputError as error:
        fault = InputError(file.place, error.problem.partition(" (")[0], error.hint)
    if file.path.stat().st_size <= LIMITS.line_bytes:
        parse_json(file.text(), file.place)  # Only the whole text can tell the line.
    raise fault


def items(file: InputFile, wanted: Container[int]) -> Iterator[tuple[Location, bytes]]:
    """The text of each item that is `wanted`. The ledger's observer sees the whole file, an item at a time."""
    for piece in _joined(file):
        if observer := file.ledger.observer:
            observer(Location(file.label, piece.line), piece.text)
        if piece.item is not None and piece.item in wanted:
            yield file.place._replace(line=piece.line), piece.text


def _outline_parts(file: InputFile) -> Iterator[bytes]:
    last, size, total, place = None, 0, 0, file.place
    for piece in _pieces(file, count_when_many=True):
        if piece.item != last:
            size, place = 0, file.place._replace(line=piece.line)
        check_value_size(size := size + len(piece.text), place)
        if piece.item is None or piece.item != last:
            part = piece.text if piece.item is None else b'{"":%d}' % piece.item
            check_value_size(total := total + len(part), file.place)
            yield part
        last = piece.item


def _joined(file: InputFile) -> Iterator[_Piece]:
    held: list[bytes] = []
    first, size = _Piece(b"", 1, None), 0
    for piece in _pieces(file):
        if piece.item != first.item:
            yield first._replace(text=joined(held, file.place))
            first, size = piece, 0
        held.append(piece.text)
        check_value_size(size := size + len(piece.text), file.place._replace(line=first.line))
    yield first._replace(text=joined(held, file.place))


def _pieces(file: InputFile, *, count_when_many: bool = False) -> Iterator[_Piece]:
    """The whole text, cut wherever an item starts or ends."""
    nesting, line, count = _Nesting(), 1, 0
    item: int | None = None
    for block in blocks(to_utf8(file.chunks(), file.place)):
        start = 0
        for cut in nesting.cuts(block):
            yield _Piece(block[start:cut], line, item)
            line, start = line + block.count(b"\n", start, cut), cut
            item, count = (count, count + 1) if item is None else (None, count)
        if nesting.depth > LIMITS.nesting + _ITEM_LEVEL:
            raise too_deep(file.place._replace(line=line))
        yield _Piece(block[start:], line, item)
        if b"\n" in block:  # Far faster than counting to nought.
            line += block.count(b"\n", start)
        if count_when_many and nesting.opened > LIMITS.outer_values // 64:
            count_when_many = False
            _check_count(file)


def blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Text in blocks of which none ends within an escape."""
    held = bytearray()
    for chunk in chunks:
        held += chunk
        if len(held) >= _BLOCK_BYTES:
            block = bytes(held)
            end = len(block) - (len(block) - len(block.rstrip(b"\\"))) % 2
            yield block[:end]
            del held[:end]
    yield bytes(held)


class _Nesting(Brackets):
    """It checks nothing: every piece is parsed later."""

    def __init__(self) -> None:
        super().__init__(_ITEM_LEVEL)
        self._in_list = False

    def cuts(self, block: bytes) -> Iterator[int]:
        for position, level in self.within(block):
            bracket = block[position : position + 1]
            if level == _ITEM_LEVEL - 1:
                self._in_list = bracket == b"["
            elif level == _ITEM_LEVEL and self._in_list and bracket in b"{}":
                yield position + (bracket == b"}")


def _check_count(file: InputFile) -> None:
    """A pass of its own, since counting is many times as fast as cutting."""
    brackets = Brackets(_ITEM_LEVEL)
    for block in blocks(to_utf8(file.chunks(), file.place)):
        brackets.locate(block)
        if brackets.opened > LIMITS.outer_values:
            problem = f"holds more than the limit of {LIMITS.outer_values:,} samples and other outer objects and lists"
            raise InputError(file.place, problem, "Convert it to .eval, or check that this is the right file")


def check_value_size(size: int, place: Location) -> None:
    if size > LIMITS.document_bytes:
        problem = f"holds one value that is larger than the limit of {LIMITS.document_bytes // MIB} MiB"
        raise InputError(place, problem, "Check that this is the right file")
