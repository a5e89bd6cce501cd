"""Read a JSON object whose lists are too long to hold in memory: first its outline, then the items wanted."""

import io
from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.brackets import Brackets
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.limits import LIMITS, MIB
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
    text = io.BytesIO()
    text.writelines(_outline_parts(file))
    try:
        return parse_json(text.getvalue(), file.place)
    except InputError as error:
        fault = InputError(file.place, error.problem.partition(" (")[0], error.hint)
    if file.stored_bytes <= LIMITS.line_bytes:
        parse_json(file.text(), file.place)  # Only the whole text can tell the line.
    raise fault


def items(file: InputFile, wanted: Container[int]) -> Iterator[tuple[Location, bytes]]:
    """The text of each item that is `wanted`. The manifest's observer sees the whole file, an item at a time."""
    for piece in _whole_pieces(file):
        file.show(piece.line, piece.text)
        if piece.item is not None and piece.item in wanted:
            yield file.place._replace(line=piece.line), piece.text


def _outline_parts(file: InputFile) -> Iterator[bytes]:
    last_item = None
    place = file.place
    item_size = 0
    outline_size = 0
    for piece in _pieces(file, limits_count=True):
        is_new = piece.item != last_item
        last_item = piece.item
        if is_new:
            item_size = 0
            place = file.place._replace(line=piece.line)
        item_size += len(piece.text)
        check_value_size(item_size, place)
        if piece.item is None:
            part = piece.text
        elif is_new:
            part = b'{"":%d}' % piece.item
        else:
            continue
        outline_size += len(part)
        check_value_size(outline_size, file.place)
        yield part


def _whole_pieces(file: InputFile) -> Iterator[_Piece]:
    """Each item as one piece, and each stretch between two items as one."""
    first = _Piece(b"", 1, None)
    text = io.BytesIO()
    for piece in _pieces(file):
        if piece.item != first.item:
            yield first._replace(text=text.getvalue())
            first = piece
            text = io.BytesIO()
        text.write(piece.text)
        check_value_size(text.tell(), file.place._replace(line=first.line))
    yield first._replace(text=text.getvalue())


def _pieces(file: InputFile, *, limits_count: bool = False) -> Iterator[_Piece]:
    """The whole text, cut wherever an item starts or ends."""
    nesting = _Nesting()
    line = 1
    items_seen = 0
    item: int | None = None
    for block in blocks(file.text_chunks()):
        start = 0
        for cut in nesting.cuts(block):
            yield _Piece(block[start:cut], line, item)
            line += block.count(b"\n", start, cut)
            start = cut
            if item is None:
                item = items_seen
                items_seen += 1
            else:
                item = None
        if nesting.depth > LIMITS.nesting + _ITEM_LEVEL:
            raise too_deep(file.place._replace(line=line))
        yield _Piece(block[start:], line, item)
        if b"\n" in block:  # Far faster than counting to nought.
            line += block.count(b"\n", start)
        if limits_count and nesting.opened > LIMITS.outer_values // 64:
            limits_count = False
            _check_count(file)


def blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Text in blocks of which none ends within an escape."""
    held = bytearray()
    for chunk in chunks:
        held += chunk
        if len(held) >= _BLOCK_BYTES:
            block = bytes(held)
            final_backslashes = len(block) - len(block.rstrip(b"\\"))
            end = len(block) - final_backslashes % 2
            yield block[:end]
            del held[:end]
    yield bytes(held)


class _Nesting(Brackets):
    """Finds where items start and end. It checks nothing: every piece is parsed later."""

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
    for block in blocks(file.text_chunks()):
        brackets.locate(block)
        if brackets.opened > LIMITS.outer_values:
            problem = f"holds more than the limit of {LIMITS.outer_values:,} samples and other outer objects and lists"
            raise InputError(file.place, problem, "Convert it to .eval, or check that this is the right file")


def check_value_size(size: int, place: Location) -> None:
    if size > LIMITS.document_bytes:
        problem = f"holds one value that is larger than the limit of {LIMITS.document_bytes // MIB} MiB"
        raise InputError(place, problem, "Check that this is the right file")
