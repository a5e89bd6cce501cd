"""Print text, tables and reviews on the terminal."""

import os
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import click

from microcosm_core.findings import Finding
from microcosm_core.records.review import Review
from microcosm_core.records.review_data import Table
from microcosm_core.records.text import inert

_WIDEST = 110
_MOST_ROWS = 60
_MOST_SENTENCES = 20
_MOST_FINDINGS = 12
_MOST_OF_A_CODE = 2
_COLOURS = {
    "good": "green",
    "pass": "green",
    "bad": "red",
    "blocked": "red",
    "error": "red",
    "open": "yellow",
    "warning": "yellow",
}


def show(text: str | bytes) -> None:
    """Print to standard output. A pipe that closes early, as with `head`, does not change the exit status."""
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    try:
        click.echo(text, color=False if is_plain else None)
    except BrokenPipeError:
        discard_output()


def discard_output() -> None:
    """Send standard output to the null device, so that the flush at exit does not fail again."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(sentence: str, *, err: bool = False) -> None:
    """Print one line with its control characters escaped, since it may hold a user's path."""
    if err:
        click.echo(inert(sentence), err=True)
    else:
        show(inert(sentence))


def show_review(review: Review[Any], out: str) -> None:
    """Print a review's table, sentences, findings and status. `out` is the folder of its records."""
    overview = review.overview
    if overview.after_findings:
        _show_findings_first(review, overview.after_findings, out)
        return

    tones = {verdict.word: verdict.tone for verdict in overview.verdicts}
    first_rows = overview.table._replace(rows=overview.table.rows[:_MOST_ROWS])
    table = list(table_lines(first_rows, tones))
    table += _more_in_report(len(overview.table.rows) - _MOST_ROWS)

    sentences = [paragraph(f"{subject}: {sentence}") for subject, sentence in overview.sentences[:_MOST_SENTENCES]]
    sentences += _more_in_report(len(overview.sentences) - _MOST_SENTENCES)

    findings = list(_finding_lines(review.findings))
    caution = " (nothing was judged)" if review.status == "pass" and not overview.judges else ""
    rest = f"{caution}. {overview.conclusion} Records are in {out}."
    status = _with_coloured_start(review.status.upper(), rest, review.status)
    _show_blocks([table, sentences, findings, [status]])


def _show_findings_first(review: Review[Any], table: Table, out: str) -> None:
    """Print each finding with what to do about it, then the table, then the status on one last line."""
    ignored = review.result.method.options.get("ignore")
    findings: list[str] = []
    for finding in review.findings:
        if isinstance(ignored, list) and finding.code in ignored:
            continue
        findings += _finding_lines([finding])
        if finding.severity != "note":
            findings.append(paragraph(f"  To do: {review.codes[finding.code].action}"))
    rows = list(table_lines(table._replace(rows=table.rows[:_MOST_ROWS]), may_list=len(review.overview.verdicts) < 2))
    rows += _more_in_report(len(table.rows) - _MOST_ROWS)
    status = f"{_coloured(review.status.upper(), review.status)}. {inert(review.overview.conclusion)}"
    _show_blocks([findings, rows, [paragraph(f"Records are in {out}."), status]])


def _show_blocks(blocks: Sequence[Sequence[str]]) -> None:
    show("\n\n".join("\n".join(block) for block in blocks if block))


def table_lines(table: Table, tones: Mapping[str, str] | None = None, *, may_list: bool = True) -> Iterator[str]:
    """Lay out a table, or with `may_list` a list if it is too wide for the terminal.

    `tones` colours the words of the last column.
    """
    tones = tones or {}
    header = list(map(inert, table.header))
    rows = [list(map(inert, row)) for row in table.rows]
    widths = [max(map(_width, column)) for column in zip(header, *rows, strict=True)]
    table_width = sum(widths) + 2 * (len(widths) - 1)
    fits = not may_list or table_width <= shutil.get_terminal_size((sys.maxsize, 24)).columns

    yield paragraph(table.title)
    if fits:
        yield _aligned(header, widths)
    for row in rows:
        row[-1] = _coloured(row[-1], tones.get(row[-1], ""))
        if fits:
            yield _aligned(row, widths)
            continue
        yield row[0]
        for name, cell in zip(header[1:], row[1:], strict=True):
            if cell:
                yield f"  {name}: {cell}"


def paragraph(text: str) -> str:
    """Wrap text to the terminal's width, with its control characters escaped."""
    columns = shutil.get_terminal_size((_WIDEST, 24)).columns
    width = min(max(columns, 20), _WIDEST)
    return textwrap.fill(inert(text), width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def _finding_lines(findings: Sequence[Finding]) -> Iterator[str]:
    """Yield the most severe findings, but few of any one code, so that one fault cannot push the others out."""
    shown: Counter[str] = Counter()
    for finding in findings:
        if shown[finding.code] < _MOST_OF_A_CODE and shown.total() < _MOST_FINDINGS:
            shown[finding.code] += 1
            yield _with_coloured_start(finding.severity, f" {finding.code}: {finding.message}", finding.severity)
    yield from _more_in_report(len(findings) - shown.total())


def _more_in_report(count: int) -> list[str]:
    if count <= 0:
        return []
    return [f"And {count:,} more in report.html."]


def _with_coloured_start(word: str, rest: str, tone: str) -> str:
    """Wrap first and colour afterwards, so that the escape codes take up no width."""
    wrapped = paragraph(word + rest)
    return _coloured(word, tone) + wrapped.removeprefix(word)


def _coloured(word: str, tone: str) -> str:
    if tone not in _COLOURS:
        return word
    return click.style(word, fg=_COLOURS[tone], bold=True)


def _aligned(row: Sequence[str], widths: Sequence[int]) -> str:
    padded = (cell + " " * (width - _width(cell)) for cell, width in zip(row[:-1], widths, strict=False))
    return "  ".join([*padded, row[-1]]).rstrip()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
