"""Read a file that is one JSON list, a few items at a time, so that memory does not follow the file's size."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.io.brackets import Brackets
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.json_stream import blocks, check_value_size
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.syntax import FieldPath, json_line, parse_json, too_deep

_ITEM_LEVEL = 2
# A later batch starts with a comma. With an item before it, the parser checks that comma too.
_REOPENING = b"[0"


class ItemBatch(NamedTuple):
    """Some items of a list that lie together."""

    items: list[Any]
    first_row: int
    first_line: int
    text: bytes
    """The items as a JSON list. In all but the first batch, a placeholder comes before them."""

    def line_of(self, row: int, path: FieldPath) -> int:
        """The line in the file of a field of one item."""
        index = row - self.first_row
        if self.first_row > 1:
            index += 1
        return self.first_line + json_line(self.text, [index, *path]) - 1


def is_one_list(file: InputFile) -> bool:
    """True if the file starts a JSON list, and is not JSON Lines whose first row is a list."""
    if not file.head().startswith(b"["):
        return False
    last = b""
    line_ended = False
    size = 0
    for chunk in file.preview():
        if not last:
            chunk = chunk.lstrip()
        if not line_ended:
            end = _line_end(chunk)
            last = chunk[:end].rstrip()[-1:] or last
            line_ended = end < len(chunk)
            size += end
            chunk = chunk[end:]
        following = chunk.lstrip()[:1]
        if following:
            return last != b"]" or following in b",]"
        if size > LIMITS.document_bytes:  # Too long to be a row.
            break
    return True


def list_batches(file: InputFile) -> Iterator[ItemBatch]:
    """Every item of the list, in order. The manifest's observer sees the whole file."""
    reader = _BatchReader(file)
    brackets = Brackets(_ITEM_LEVEL)
    for block in blocks(file.text_chunks()):
        end = _last_item_end(block, brackets)
        if end:
            reader.hold(block[:end])
            yield reader.take(closing=b"]")
        reader.hold(block[end:])
        if brackets.depth > LIMITS.nesting + _ITEM_LEVEL:
            raise too_deep(reader.place)
    yield reader.take(closing=b"")


def _line_end(chunk: bytes) -> int:
    found = [chunk.find(b"\n"), chunk.find(b"\r")]
    return min((position for position in found if position >= 0), default=len(chunk))


def _last_item_end(block: bytes, brackets: Brackets) -> int:
    """Where the last object or list among the items ends in this block, or 0 if none does."""
    positions, levels = brackets.locate(block)
    for position in positions[levels == _ITEM_LEVEL][-2:][::-1].tolist():
        if block[position] in b"]}":
            return int(position) + 1
    return 0


def _check_sizes(file: InputFile) -> None:
    """A pass of its own, since holding an item that proves too large takes longer than measuring it."""
    brackets = Brackets(_ITEM_LEVEL)
    place = file.place._replace(line=1)
    line = 1
    size = 0
    for block in blocks(file.preview()):
        end = _last_item_end(block, brackets)
        if end:
            check_value_size(size + end, place)
            place = place._replace(line=line + block.count(b"\n", 0, end))
            size = 0
        size += len(block) - end
        check_value_size(size, place)
        if b"\n" in block:  # Far faster than counting to nought.
            line += block.count(b"\n")


class _BatchReader:
    """Holds the text since the last batch, and knows where in the file it starts."""

    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._held: list[bytes] = []
        self._size = 0
        self._row = 1
        self._line = 1
        self._column = 0
        self._sizes_checked = False

    @property
    def place(self) -> Location:
        return self._file.place._replace(line=self._line)

    def hold(self, text: bytes) -> None:
        self._held.append(text)
        self._size += len(text)
        check_value_size(self._size, self.place)
        if self._size > LIMITS.document_bytes // 16 and not self._sizes_checked:
            _check_sizes(self._file)
            self._sizes_checked = True

    def take(self, closing: bytes) -> ItemBatch:
        opening = b""
        if self._row > 1:
            opening = _REOPENING
        self._held.insert(0, opening)
        self._held.append(closing)
        text = b"".join(self._held)
        self._held.clear()
        self._file.show(self._line, text)
        items = parse_json(text, self.place, column=self._column - len(opening))
        if opening:
            del items[0]
        batch = ItemBatch(items, self._row, self._line, text)
        self._row += len(items)
        self._column += self._size
        last_newline = text.rfind(b"\n")
        if last_newline >= 0:
            self._line += text.count(b"\n")
            self._column = len(text) - len(closing) - last_newline - 1
        self._size = 0
        return batch
