"""Print a review for a person."""

import os
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from microcosm_core.cli.common import discard_output
from microcosm_core.findings import Finding
from microcosm_core.records.review import Review, Table
from microcosm_core.records.text import inert

_WIDEST = 110
_MOST_ROWS = 60
_MOST_SENTENCES = 20
_MOST_FINDINGS = 12
_MOST_OF_A_CODE = 2
_COLOURS = {"good": "green", "pass": "green", "bad": "red", "blocked": "red", "error": "red"}
_COLOURS |= {"open": "yellow", "warning": "yellow"}


def show(text: str | bytes) -> None:
    """A reader that stops early, as `head` does, must not change the exit status."""
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    try:
        click.echo(text, color=False if is_plain else None)
    except BrokenPipeError:
        discard_output()


def say(sentence: str, *, err: bool = False) -> None:
    """One line, which may hold a user's path."""
    if err:
        click.echo(inert(sentence), err=True)
    else:
        show(inert(sentence))


def show_review(review: Review[Any], out: str) -> None:
    overview, status = review.overview, review.status
    table, sentences = overview.table, overview.sentences
    tones = {each.word: each.tone for each in overview.verdicts}
    blocks = [
        [
            *table_lines(table._replace(rows=table.rows[:_MOST_ROWS]), tones),
            *_rest(len(table.rows) - _MOST_ROWS),
        ],
        [
            *(paragraph(f"{subject}: {sentence}") for subject, sentence in sentences[:_MOST_SENTENCES]),
            *_rest(len(sentences) - _MOST_SENTENCES),
        ],
        list(_finding_lines(review.findings)),
        [_led_by(status.upper(), f". {overview.conclusion} Records are in {out}.", status)],
    ]
    show("\n\n".join("\n".join(block) for block in blocks if block))


def table_lines(table: Table, tones: Mapping[str, str] | None = None) -> Iterator[str]:
    """`tones` colours the words of the last column. A table too wide for the terminal becomes a list."""
    header, *rows = ([inert(cell) for cell in row] for row in (table.header, *table.rows))
    widths = [max(map(_width, column)) for column in zip(header, *rows, strict=True)]
    fits = sum(widths) + 2 * (len(widths) - 1) <= shutil.get_terminal_size((sys.maxsize, 24)).columns
    yield paragraph(table.title)
    if fits:
        yield _aligned(header, widths)
    for *cells, last in rows:
        row = [*cells, _coloured(last, (tones or {}).get(last, ""))]
        if fits:
            yield _aligned(row, widths)
        else:
            yield row[0]
            yield from (f"  {name}: {cell}" for name, cell in zip(header[1:], row[1:], strict=True) if cell)


def paragraph(text: str) -> str:
    width = min(max(shutil.get_terminal_size((_WIDEST, 24)).columns, 20), _WIDEST)
    return textwrap.fill(inert(text), width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def _finding_lines(findings: Sequence[Finding]) -> Iterator[str]:
    """The gravest, and few of any one code, so that one fault cannot push the others out."""
    shown: Counter[str] = Counter()
    for finding in findings:
        if shown[finding.code] < _MOST_OF_A_CODE and shown.total() < _MOST_FINDINGS:
            shown[finding.code] += 1
            yield _led_by(finding.severity, f" {finding.code}: {finding.message}", finding.severity)
    yield from _rest(len(findings) - shown.total())


def _rest(count: int) -> list[str]:
    return [f"And {count:,} more in report.html."] if count > 0 else []


def _led_by(word: str, rest: str, tone: str) -> str:
    return _coloured(word, tone) + paragraph(word + rest).removeprefix(word)


def _coloured(word: str, tone: str) -> str:
    return click.style(word, fg=_COLOURS[tone], bold=True) if tone in _COLOURS else word


def _aligned(row: Sequence[str], widths: Sequence[int]) -> str:
    padded = (cell + " " * (width - _width(cell)) for cell, width in zip(row[:-1], widths, strict=False))
    return "  ".join([*padded, row[-1]]).rstrip()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
