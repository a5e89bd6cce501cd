"""Convert the rows of `grades.jsonl`: to JSON lines, to flat rows for a data frame, and to CSV."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import orjson

from microcosm_core.records.text import spreadsheet_text

Cell = str | int | float | bool | None
FlatRow = dict[str, Cell]
_ROWS_PER_BLOCK = 4096


def in_blocks(rows: int) -> Iterator[slice]:
    """Split a number of rows into slices. Writing a block at a time is fast and takes little memory."""
    for first in range(0, rows, _ROWS_PER_BLOCK):
        yield slice(first, first + _ROWS_PER_BLOCK)


def json_lines(rows: Iterable[object]) -> bytes:
    """Return one line of JSON for each row."""
    return b"\n".join([*map(orjson.dumps, rows), b""])


def flat(row: Mapping[str, Any]) -> FlatRow:
    """Flatten a row, so that each value fits one cell.

    >>> flat({"scores": {"match": 1.0}, "findings": ["A", "B"], "trial": 0})
    {'scores.match': 1.0, 'findings': 'A B', 'trial': 0}
    """
    cells: FlatRow = {}
    for key, value in row.items():
        if isinstance(value, dict):
            cells |= {f"{key}.{inner}": cell for inner, cell in value.items()}
        elif isinstance(value, list):
            cells[key] = " ".join(map(str, value))
        else:
            cells[key] = value
    return cells


def flat_rows(blocks: Iterable[bytes]) -> Iterator[FlatRow]:
    """Parse blocks of JSON lines, and flatten each row."""
    for block in blocks:
        for line in block.splitlines():
            yield flat(orjson.loads(line))


def csv_blocks(grade_lines: Callable[[], Iterable[bytes]]) -> Iterator[bytes]:
    """Yield the grades as CSV. They are generated twice, so that the header has every column and no row is kept."""
    columns: dict[str, None] = {}
    for row in flat_rows(grade_lines()):
        columns |= dict.fromkeys(row)
    if columns:
        yield _csv([columns])
    for block in grade_lines():
        yield _csv(map(row.get, columns) for row in flat_rows([block]))


def _csv(rows: Iterable[Iterable[Cell]]) -> bytes:
    text = io.StringIO()
    # All text is quoted, for the spreadsheets that also split at a semicolon.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row])
    return text.getvalue().encode()
