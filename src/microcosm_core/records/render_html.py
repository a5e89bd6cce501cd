"""Render a review as HTML from the Jinja templates in `templates/`: `report.html`, and tables for a notebook.

The report is one file with no script and no request. `verify` renders it again and compares the bytes, so nothing but
the review may enter it: no time and no path. For the same reason, re-indenting a template must not change the page.
A template's own line breaks and indentation are therefore dropped, and a backslash with an `n` stands for a line break.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from microcosm_core.records.plots import Chart, Line
from microcosm_core.records.review_data import ReviewData, Table
from microcosm_core.records.text import inert
from microcosm_core.wording import counted, percent

if TYPE_CHECKING:
    from jinja2 import Environment

_TEMPLATES = Path(__file__).with_name("templates")


def render_report(review: ReviewData[Any]) -> bytes:
    """Return the bytes of `report.html`."""
    overview = review.overview
    template = _environment().get_template("report.html")
    page = template.render(
        overview=overview,
        result=review.result,
        codes=review.codes,
        errors=[finding for finding in review.findings if finding.severity == "error"],
        tables=overview.details if overview.grid else [overview.table, *overview.details],
        style_sheet=(_TEMPLATES / "report.css").read_text(encoding="utf-8"),
    )
    return page.encode()


def render_notebook(review: ReviewData[Any]) -> str:
    """Return a review's conclusion, figures, verdicts and findings as a fragment of HTML."""
    findings = [(finding.severity, finding.code, finding.message) for finding in review.findings]
    tables = (
        review.overview.table,
        review.overview.verdict_table,
        Table("Findings", ("severity", "code", "found"), findings),
    )
    template = _environment().get_template("notebook.html")
    return template.render(review=review, tables=[table for table in tables if table.rows])


@cache
def _environment() -> "Environment":
    import jinja2  # Late, since a run that renders no HTML starts faster without it.

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_template_source),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        optimized=False,  # Most processes render one page, so folding constants costs more than it saves.
    )
    environment.filters.update(across=_across, counted=counted, percent=percent, thousands="{:,}".format)
    environment.globals["ChartCanvas"] = ChartCanvas
    return environment


def _template_source(name: str) -> str:
    lines = (_TEMPLATES / name).read_text(encoding="utf-8").splitlines()
    return "".join(line.strip() for line in lines).replace(r"\n", "\n")


def _across(share: float) -> str:
    """Return a share as an SVG length: a percentage of the plot's width."""
    return f"{round(100 * _clamped(share), 1):g}%"


def _clamped(share: float) -> float:
    return min(max(share, 0), 1)


class ChartCanvas:
    """The SVG coordinates of one chart. `left`, `right`, `top` and `bottom` bound the area within its axes."""

    width = 320
    height = 236
    left = 42
    right = 302
    top = 20
    bottom = 194

    def __init__(self, chart: Chart) -> None:
        self._chart = chart

    def x(self, value: float) -> float:
        low, high = self._chart.x_range
        # Halved, since the distance between two finite scores can overflow.
        span = high / 2 - low / 2
        offset = value / 2 - low / 2
        share = offset / span if span else 0.5
        return round(self.left + (self.right - self.left) * _clamped(share), 1)

    def y(self, value: float) -> float:
        share = value / self._chart.y_most
        return round(self.bottom - (self.bottom - self.top) * _clamped(share), 1)

    def ticks(self) -> Iterator[tuple[float, str, float, str]]:
        """Yield `(x, x label, y, y label)` at each quarter of the axes."""
        low, high = self._chart.x_range
        for quarter in (0, 0.25, 0.5, 0.75, 1):
            x_value = low * (1 - quarter) + high * quarter
            y_value = quarter * self._chart.y_most
            x_label = percent(x_value) if self._chart.x_is_share else f"{x_value:.4g}"
            yield self.x(x_value), x_label, self.y(y_value), percent(y_value)

    def points(self, line: Line) -> str:
        """Return a line as the `points` of a polyline."""
        return " ".join(f"{self.x(x):g},{self.y(y):g}" for x, y in line.points)

    def area_under(self, line: Line) -> str:
        """Return the area between a line and the x axis as the `points` of a polygon."""
        first = self.x(line.points[0][0])
        last = self.x(line.points[-1][0])
        return f"{first:g},{self.bottom} {self.points(line)} {last:g},{self.bottom}"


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
