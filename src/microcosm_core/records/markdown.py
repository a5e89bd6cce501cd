"""A review as GitHub-flavoured Markdown, for a pull request or a step summary."""

from collections.abc import Iterable, Iterator
from typing import Any

from microcosm_core.records.review import Review, Table
from microcosm_core.records.text import markdown_text

# With three tables, this stays under the 65,536 characters of a GitHub comment.
_TABLE_CHARACTERS = 18_000


def render_markdown(review: Review[Any]) -> str:
    overview, codes = review.overview, review.codes
    verdicts = [(each.subject, each.word, each.sentence) for each in overview.verdicts]
    findings = [
        (each.severity, each.code, each.message, codes[each.code].action.replace("`", "")) for each in review.findings
    ]
    tables = (
        Table("Verdicts", ("subject", "verdict", "why"), verdicts),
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
    yield from (f"**{markdown_text(table.title)}**", "", _row(table.header), "|---" * len(table.header) + "|")
    size = 0
    for shown, line in enumerate(map(_row, table.rows)):
        size += len(line)
        if size > _TABLE_CHARACTERS:
            yield f"\nAnd {len(table.rows) - shown:,} more in `report.html`."
            return
        yield line


def _row(cells: Iterable[str]) -> str:
    # A pipe ends a cell even within code.
    return "| " + " | ".join(markdown_text(cell.strip()).replace("|", r"\|") for cell in cells) + " |"
