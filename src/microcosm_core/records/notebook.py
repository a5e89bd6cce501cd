"""A result as a fragment of HTML, which takes its look from the notebook."""

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from microcosm_core.records.review import Review, Table
from microcosm_core.records.text import html_table, inert, tag

_MOST_ROWS = 60


def render_fragment(review: Review[Any]) -> str:
    overview = review.overview
    findings = [(each.severity, each.code, each.message) for each in review.findings]
    tables = (
        overview.table,
        overview.verdict_table,
        Table("Findings", ("severity", "code", "found"), findings),
    )
    heading = tag("p", tag("b", f"{overview.title}: {review.status}."), f" {overview.conclusion}")
    return _fragment(heading, *(_table(each) for each in tables if each.rows))


def render_rows(title: str, rows: Sequence[Mapping[str, object]]) -> str:
    """For a result that is no review: its first rows, all of which have the same keys."""
    cells = [["-" if cell is None else inert(str(cell)) for cell in row.values()] for row in rows[:_MOST_ROWS]]
    rest = f" The first {_MOST_ROWS} of {len(rows):,} rows." if len(rows) > _MOST_ROWS else ""
    return _fragment(_table(Table(title + rest, list(rows[0]) if rows else [], cells)))


def _fragment(*parts: Markup) -> str:
    # The classes keep MathJax from typesetting a name with dollar signs.
    return str(tag("div", *parts, class_="tex2jax_ignore mathjax_ignore"))


def _table(table: Table) -> Markup:
    return tag("table", tag("caption", table.title), html_table(table.header, table.rows, style="text-align: left"))
