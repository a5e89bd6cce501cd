"""Stream a user's table: CSV with any usual separator, JSON Lines, or one JSON list of objects."""

import codecs
import importlib.util
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple, TypeVar

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io import cells
from microcosm_core.evidence.io.complaints import BrokenRule, shown_key
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.limits import LIMITS, MIB
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.io.syntax import empty_file

Choice = TypeVar("Choice", bound=str)

_OBJECTS: Schema[dict[str, Any]] = Schema(dict[str, Any])
_JSON_START = re.compile(rb'\{\s*["}]|\[\s*[{\]]')
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_SEPARATORS = ",;\t|"
# A table of one column has no separator, so a comma in it is text.
_NO_SEPARATOR = "\x1f"
_SPLIT_NUMBER = re.compile(r"[+-]?[0-9]+,[0-9]+ ?%?")
_COUNTING_COLUMN = re.compile(r"|.*id|trial|step|epoch|index|unnamed:\d+")


def read_table(file: InputFile, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator["Row"]:
    """Each row that is not empty, with the named columns. Letter case and spacing in a column's name do not matter.

    A required column must be in the header, or in some row of JSON. A table with no rows is refused.
    """
    return _TableReader(file, required, optional).rows()


def read_whole_table(file: InputFile, required: Sequence[str], name_of: Callable[[str], str | None]) -> Iterator["Row"]:
    """Each row that is not empty, with every column to whose header `name_of` gives a name.

    `required` only finds the header of a CSV. An object within a row of JSON gives columns called `OUTER/INNER`.
    """
    return _WholeTableReader(file, () if holds_json(file) else required, (), name_of=name_of).rows()


def holds_json(file: InputFile) -> bool:
    return _JSON_START.match(file.head()) is not None


def csv_header(file: InputFile, required: Sequence[str]) -> list[str]:
    """The first row that names every required column. It is empty if there is none, or if the file is JSON."""
    if holds_json(file):
        return []
    start = list(islice(_decoded_lines(file), LIMITS.title_lines))
    header = _find_header(start, required)
    if header is None:
        return []
    return _first_record(start[header.skipped_lines :], header.separator)


class Row(NamedTuple):
    """One row of a table. Its methods read a cell as one type, or raise an error that names the cell."""

    place: Location
    values: Mapping[str, object]
    """By the caller's name for the column: text from a CSV, any value from JSON. A row may lack any of them."""
    table: "_TableReader"

    def text(self, column: str) -> str:
        value = self.values.get(column)
        if value is None:
            raise self.error(column, "is missing", "Add it")
        if not isinstance(value, str):
            raise self.error(column, "is not text", "Write text, in quotes")
        return value

    def name(self, column: str) -> str | None:
        """An id, written as text or as a number. None if the cell is empty."""
        value = self.values.get(column)
        if isinstance(value, bool | list | dict):
            raise self.error(column, "is neither text nor a number", "Write one of the two")
        if value is None:
            return None
        return str(value).strip() or None

    def choice(self, column: str, choices: Sequence[Choice]) -> Choice:
        """One of the lower-case `choices`, in any letter case."""
        word = self.text(column).strip().lower()
        if word not in choices:
            problem = "has a value that is not allowed" if word else "is empty"
            raise self.error(column, problem, f"Write {' or '.join(choices)}")
        return choices[choices.index(word)]

    def boolean(self, column: str) -> bool | None:
        """None if the cell is empty or says that the value is not known."""
        try:
            return cells.to_boolean(self.values.get(column))
        except BrokenRule as rule:
            raise self.error(column, rule.problem, rule.hint) from None

    def number(self, column: str) -> float | None:
        """A finite number. None if the cell is empty or says that the value is not known."""
        value = self.values.get(column)
        if isinstance(value, float) and math.isfinite(value):
            return value
        try:
            return cells.to_number(value, lambda: self.table.decimal_marks(column))
        except BrokenRule as rule:
            raise self.error(column, rule.problem, rule.hint) from None

    def error(self, column: str, problem: str, hint: str) -> InputError:
        return InputError(self.place, problem, hint, shown_key(column))


class _TableHeader(NamedTuple):
    skipped_lines: int
    separator: str


@dataclass
class _TableReader:
    file: InputFile
    required: Sequence[str]
    optional: Sequence[str]
    _marks: dict[str, set[str]] = field(default_factory=dict)

    def rows(self) -> Iterator[Row]:
        if holds_json(self.file):
            return self._json_rows()
        return self._csv_rows()

    def decimal_marks(self, column: str) -> Collection[str]:
        """The marks that the column's other numbers show. Only a number such as 1,234 costs this second pass."""
        if column not in self._marks:
            marks = {cells.decimal_mark(row.values.get(column)) for row in self.rows()}
            self._marks[column] = {mark for mark in marks if mark}
        return self._marks[column]

    def _json_rows(self) -> Iterator[Row]:
        name = str(self.file.path)
        unseen = set(self.required)
        keys: list[str] = []
        columns: dict[str, str] = {}
        for line, row, written in _OBJECTS.rows(self.file):
            place = Location(name, line, row)
            record = self._flattened(written)
            if list(record) != keys:
                keys = list(record)
                columns = {column: keys[index] for column, index in self._positions(keys, place).items()}
                unseen.difference_update(columns)
            yield Row(place, {column: record[key] for column, key in columns.items()}, self)
        if unseen:
            raise InputError(self.file.place, "is in no row", "Add it, or check its name", shown_key(min(unseen)))

    def _flattened(self, record: dict[str, Any]) -> dict[str, Any]:
        return record

    def _csv_rows(self) -> Iterator[Row]:
        lines = _decoded_lines(self.file)
        start = list(islice(lines, LIMITS.title_lines))
        found = _find_header(start, self.required)
        if found is None:
            raise self._no_header(start)
        records = self._csv_records(chain(start[found.skipped_lines :], lines), found)
        header_place, header = next(records)
        positions = self._positions(header, header_place).items()
        width = len(header)
        empty = True
        for place, record in records:
            # With several columns, a row of empty cells is a gap, and a second header is where files were joined.
            if not record or (width > 1 and (record == header or not "".join(record).strip())):
                continue
            if len(record) > width and "".join(record[width:]).strip():
                problem = f"has {len(record)} cells where the header has {width}"
                raise InputError(place, problem, "Put quotes around a cell that holds the separator")
            if len(record) > width and found.separator == ",":
                _refuse_split_number(place, header, record)
            empty = False
            yield Row(place, {column: record[index] for column, index in positions if index < len(record)}, self)
        if empty:
            raise InputError(header_place, "has a header and no rows", "Restore its rows, or name another file")

    def _csv_records(self, lines: Iterator[str], header: _TableHeader) -> Iterator[tuple[Location, list[str]]]:
        """The header and all that follows it, each after the place of its first line."""
        name = str(self.file.path)
        reader = _csv_reader(lines, header.separator)
        place = Location(name, header.skipped_lines + 1)
        try:
            for record in reader:
                yield place, record
                place = Location(name, header.skipped_lines + reader.line_num + 1)
        except _csv().Error as error:
            raise _csv_error(str(error), place) from None

    def _positions(self, header: Sequence[str], place: Location) -> dict[str, int]:
        words = list(map(folded, header))
        present = [column for column in (*self.required, *self.optional) if folded(column) in words]
        for column in present:
            if words.count(folded(column)) > 1:
                raise _two_columns(place, column)
        return {column: words.index(folded(column)) for column in present}

    def _no_header(self, start: Sequence[str]) -> InputError:
        if not "".join(start).strip():
            return empty_file(self.file.place)
        if any("\0" in line for line in start):
            return InputError(self.file.place, "is not text", "Save the table as CSV or JSON Lines")
        if any(line.startswith('{"') for line in start):
            return InputError(self.file.place._replace(line=1), "has text before its JSON", "Remove that text")
        absent = [column for column in self.required if _find_header(start, [column]) is None]
        names = " and ".join(map(shown_key, absent or self.required))
        problem = f"has no header with {names} in its first {LIMITS.title_lines} lines"
        return InputError(self.file.place, problem, "Name the columns in the first row")


@dataclass
class _WholeTableReader(_TableReader):
    name_of: Callable[[str], str | None] = field(kw_only=True)

    def _flattened(self, record: dict[str, Any]) -> dict[str, Any]:
        flat = dict(record)
        for key, value in record.items():
            if isinstance(value, dict):
                flat.update((f"{key}/{inner}", leaf) for inner, leaf in value.items())
        return flat

    def _positions(self, header: Sequence[str], place: Location) -> dict[str, int]:
        positions: dict[str, int] = {}
        for index, column in enumerate(header):
            name = self.name_of(column)
            if name is not None and positions.setdefault(name, index) != index:
                raise _two_columns(place, name)
        return positions


def _refuse_split_number(place: Location, header: Sequence[str], record: Sequence[str]) -> None:
    """An empty cell past the header is a stray comma, or else the last cell, pushed there by an unquoted 0,95."""
    for column, pair in zip(header, pairwise(record), strict=False):
        # Two columns of 0 and 1 are common. A decimal comma will show in another row.
        may_be_split = _SPLIT_NUMBER.fullmatch(",".join(pair)) and not set(pair) <= {"0", "1"}
        if may_be_split and not _COUNTING_COLUMN.fullmatch(folded(column)):
            problem = "may have a decimal comma, since its row has more cells than the header"
            hint = "Write a decimal point, or remove the comma at the end of the row"
            raise InputError(place, problem, hint, shown_key(column))


def _two_columns(place: Location, column: str) -> InputError:
    return InputError(place, "is the name of two columns", "Rename or remove one", shown_key(column))


@lru_cache(maxsize=1024)
def folded(name: str) -> str:
    """A column's name without the letter case and spacing that do not matter."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", name).casefold()


def _find_header(lines: Sequence[str], required: Sequence[str]) -> _TableHeader | None:
    """The first row that names every required column, and the separator under which it does."""
    wanted = set(map(folded, required))
    separators = _SEPARATORS
    declared = _SEPARATOR_LINE.fullmatch("".join(lines[:1]))
    if declared and declared[1] not in '"\r\n ':
        separators = declared[1]
    for index in range(len(lines)):
        readings = {separator: _first_record(lines[index:], separator) for separator in separators}
        fitting = [separator for separator, record in readings.items() if wanted.issubset(map(folded, record))]
        if fitting:
            best = max(fitting, key=lambda separator: len(readings[separator]))
            return _TableHeader(index, best if len(readings[best]) > 1 else _NO_SEPARATOR)
    return None


def _first_record(lines: Sequence[str], separator: str) -> list[str]:
    try:
        return next(_csv_reader(iter(lines), separator), [])
    except _csv().Error:
        return []


def _csv_reader(lines: Iterator[str], separator: str) -> Any:
    _csv().field_size_limit(LIMITS.cell_characters)
    return _csv().reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


@cache
def _csv() -> Any:
    """Our own instance of Python's CSV parser, since its limit on a cell holds for all who share an instance."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None and spec.loader is not None
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    return parser


def _csv_error(message: str, place: Location) -> InputError:
    if message.startswith("field larger"):
        problem = f"has a cell over the limit of {LIMITS.cell_characters // MIB} MiB"
        return InputError(place, problem, "Check that its quotes are closed")
    if message.startswith("unexpected end"):
        return InputError(place, "opens a quote that is never closed", "Close it, or restore the rest of the file")
    return InputError(place, "has text after a closing quote", "Quote the whole cell, and double each quote within it")


def _decoded_lines(file: InputFile) -> Iterator[str]:
    """Each line with one kind of ending. The file is in UTF-8, or in a spreadsheet's Windows-1252."""
    encoding = None
    for first, batch in file.line_batches():
        for number, line in enumerate(batch, first):
            # Files joined with `cat` keep their byte order marks.
            line = line.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n") + b"\n"
            if line.isascii():
                yield line.decode()
                continue
            encoding = encoding or _encoding_of(line)
            if _is_utf8(line) != (encoding == "utf_8"):
                place = file.place._replace(line=number)
                raise InputError(place, "mixes UTF-8 with another encoding", "Save the whole file as UTF-8")
            yield line.decode(encoding, "replace")


def _is_utf8(line: bytes) -> bool:
    return line.decode(errors="ignore").encode() == line


def _encoding_of(line: bytes) -> str:
    from charset_normalizer import from_bytes

    # With the mark and no threshold, valid UTF-8 always wins. Without them, `€5` is taken for Windows-1252.
    match = from_bytes(codecs.BOM_UTF8 + line, cp_isolation=["utf_8", "cp1252"], threshold=math.inf).best()
    return match.encoding if match else "cp1252"
