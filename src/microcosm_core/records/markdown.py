"""A review as GitHub-flavoured Markdown, for a pull request or a step summary."""

from collections.abc import Iterator
from typing import Any

from microcosm_core.records.review import Review, Table
from microcosm_core.records.text import markdown_row, markdown_text

# With three tables, this stays under the 65,536 characters of a GitHub comment.
_TABLE_CHARACTERS = 18_000


def render_markdown(review: Review[Any]) -> str:
    overview, codes = review.overview, review.codes
    findings = [
        (each.severity, each.code, each.message, codes[each.code].action.replace("`", "")) for each in review.findings
    ]
    tables = (
        overview.verdict_table,
        overview.table,
        Table("Findings", ("severity", "code", "found", "what to do"), findings),
    )
    blocks = [
        f"## {overview.title}: {review.status}",
        markdown_text(f"{overview.conclusion} {overview.scope}"),
        *("\n".join(_table(table)) for table in tables if table.rows),
    ]
    return "\n\n".join(blocks) + "\n"


def _table(table: Table) -> Iterator[str]:
    yield from (f"**{markdown_text(table.title)}**", "", markdown_row(table.header), "|---" * len(table.header) + "|")
    size = 0
    for shown, line in enumerate(map(markdown_row, table.rows)):
        size += len(line)
        if size > _TABLE_CHARACTERS:
            yield f"\nAnd {len(table.rows) - shown:,} more in `report.html`."
            return
        yield line
