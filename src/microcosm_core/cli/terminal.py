"""Print a review for a person."""

import shutil
import textwrap
from collections.abc import Iterator
from typing import Any

import click
import orjson

from microcosm_core.records.review import Review, Table

_WIDEST = 110


def inert(text: str) -> str:
    """Text that cannot move the cursor, colour the terminal or reverse a line."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def show_card(review: Review[Any]) -> None:
    click.echo(orjson.dumps(review.card))


def show_review(review: Review[Any], out: str) -> None:
    overview = review.overview
    findings = [(f"{finding.severity} {finding.code}", finding.message) for finding in review.findings]
    blocks = [
        list(table_lines(overview.table)),
        [paragraph(f"{subject}: {sentence}") for subject, sentence in overview.sentences],
        [paragraph(f"{subject}: {sentence}") for subject, sentence in findings],
        [paragraph(f"{review.status.upper()}. {overview.conclusion} Records are in {out}.")],
    ]
    click.echo("\n\n".join("\n".join(block) for block in blocks if block))


def table_lines(table: Table) -> Iterator[str]:
    rows = [[inert(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield paragraph(table.title)
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def paragraph(text: str) -> str:
    width = min(max(shutil.get_terminal_size((_WIDEST, 24)).columns, 20), _WIDEST)
    return textwrap.fill(inert(text), width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
