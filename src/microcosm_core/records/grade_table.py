"""The rows of `grades.jsonl`: as its lines, and made flat for a data frame or a spreadsheet."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import orjson

from microcosm_core.records.text import spreadsheet_text

Cell = str | int | float | bool | None
FlatRow = dict[str, Cell]
_ROWS_A_BLOCK = 4096


def in_blocks(rows: int) -> Iterator[slice]:
    """Rows are named, scanned and written a block at a time, which is fast and holds little."""
    return (slice(first, first + _ROWS_A_BLOCK) for first in range(0, rows, _ROWS_A_BLOCK))


def json_lines(rows: Iterable[object]) -> bytes:
    return b"\n".join([*map(orjson.dumps, rows), b""])


def flat(row: Mapping[str, Any]) -> FlatRow:
    """
    >>> flat({"scores": {"match": 1.0}, "findings": ["A", "B"], "trial": 0})
    {'scores.match': 1.0, 'findings': 'A B', 'trial': 0}
    """
    cells: FlatRow = {}
    for key, value in row.items():
        if isinstance(value, dict):
            cells |= {f"{key}.{inner}": cell for inner, cell in value.items()}
        else:
            cells[key] = " ".join(value) if isinstance(value, list) else value
    return cells


def flat_rows(block: bytes) -> Iterator[FlatRow]:
    return (flat(orjson.loads(line)) for line in block.splitlines())


def csv_blocks(grade_lines: Callable[[], Iterable[bytes]]) -> Iterator[bytes]:
    """The rows are made twice, so that the header has every column and no row is held."""
    columns = list(dict.fromkeys(key for block in grade_lines() for row in flat_rows(block) for key in row))
    if columns:
        yield _csv([columns])
    for block in grade_lines():
        yield _csv(map(row.get, columns) for row in flat_rows(block))


def _csv(rows: Iterable[Iterable[Cell]]) -> bytes:
    text = io.StringIO()
    # All text is quoted, for the spreadsheets that also split at a semicolon.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode()
