"""A review as a fragment of HTML, which takes its look from the notebook."""

from typing import Any

from markupsafe import Markup

from microcosm_core.records.review import Review, Table
from microcosm_core.records.text import html_table, tag


def render_fragment(review: Review[Any]) -> str:
    overview = review.overview
    findings = [(each.severity, each.code, each.message) for each in review.findings]
    tables = (
        overview.table,
        overview.verdict_table,
        Table("Findings", ("severity", "code", "found"), findings),
    )
    heading = tag("p", tag("b", f"{overview.title}: {review.status}."), f" {overview.conclusion}")
    # The classes keep MathJax from typesetting a name with dollar signs.
    return str(
        tag("div", heading, *(_table(each) for each in tables if each.rows), class_="tex2jax_ignore mathjax_ignore")
    )


def _table(table: Table) -> Markup:
    return tag("table", tag("caption", table.title), html_table(table.header, table.rows, style="text-align: left"))
