"""Render plain rows as a table for a notebook."""

from collections.abc import Mapping, Sequence

from microcosm_core.records.render_html import _environment
from microcosm_core.records.review_data import Table
from microcosm_core.records.text import inert

_MOST_NOTEBOOK_ROWS = 60


def render_rows(title: str, rows: Sequence[Mapping[str, object]]) -> str:
    """Return the first rows of a result that is not a review as an HTML table. All rows have the same keys."""
    if len(rows) > _MOST_NOTEBOOK_ROWS:
        title += f" The first {_MOST_NOTEBOOK_ROWS} of {len(rows):,} rows."
    header = list(rows[0]) if rows else []
    cells = []
    for row in rows[:_MOST_NOTEBOOK_ROWS]:
        cells.append(["-" if cell is None else inert(str(cell)) for cell in row.values()])
    template = _environment().get_template("notebook.html")
    return template.render(review=None, tables=[Table(title, header, cells)])
