"""The kinds of plot that a report can show. An organ supplies the data, and `templates/KIND.html` draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from microcosm_core.wording import exact_percent, percent

Ink = Literal["main", "faint", "bad"]
"""A colour from the style sheet: blue, grey or red."""
Legend = Sequence[tuple[str, Ink]]

_SHORT_LABEL_CHARACTERS = 18


class Dot(NamedTuple):
    """A rate from 0 to 1, with its interval if it has one."""

    value: float
    low: float | None = None
    high: float | None = None
    ink: Ink = "main"

    def __str__(self) -> str:
        if self.low is None:
            return percent(self.value)
        return f"{percent(self.value)}, from {percent(self.low)} to {percent(self.high)}"


class PlotRow(NamedTuple):
    """One labelled row of an `Intervals` plot."""

    label: str
    dots: Sequence[Dot]
    flag: str = ""
    """A word that marks the row, such as `trigger`."""


class BarLine(NamedTuple):
    """A threshold that a rate must meet, drawn as a line."""

    limit: float
    is_ceiling: bool

    @property
    def failing_range(self) -> tuple[float, float]:
        if self.is_ceiling:
            return self.limit, 1
        return 0, self.limit

    def __str__(self) -> str:
        direction = "at most" if self.is_ceiling else "at least"
        return f"{direction} {exact_percent(self.limit)}"


@dataclass(frozen=True)
class Intervals:
    """Rows of rates on an axis from 0 to 1. The failing side of the bar is shaded."""

    kind: ClassVar[str] = "intervals"

    title: str
    rows: Sequence[PlotRow]
    bar: BarLine | None = None

    @property
    def has_long_labels(self) -> bool:
        return any(len(row.label + row.flag) > _SHORT_LABEL_CHARACTERS for row in self.rows)


@dataclass(frozen=True)
class CountPlot:
    """A horizontal bar chart. Each row is a label, a count and a colour."""

    kind: ClassVar[str] = "counts"

    title: str
    rows: Sequence[tuple[str, int, Ink]]


@dataclass(frozen=True)
class Tiles:
    """Groups of names, with each group's share of them all. A group is a label, its names and a colour."""

    kind: ClassVar[str] = "tiles"

    title: str
    groups: Sequence[tuple[str, Sequence[str], Ink]]


class Line(NamedTuple):
    """One line of a `Chart`, through `(x, y)` points."""

    points: Sequence[tuple[float, float]]
    ink: Ink = "main"
    is_filled: bool = False


@dataclass(frozen=True)
class Chart:
    """Lines on two axes. The y axis is a rate, from 0 to `y_most`."""

    kind: ClassVar[str] = "chart"

    title: str
    x_label: str
    lines: Sequence[Line]
    x_range: tuple[float, float] = (0, 1)
    x_is_share: bool = True
    """True if the x axis is labelled in percent."""
    y_most: float = 1
    marker: tuple[str, float] | None = None
    """A label and a value on the x axis, drawn as a vertical line."""
    bar: BarLine | None = None
    legend: Legend = ()


class StepRow(NamedTuple):
    """One episode of a `StepScores` plot."""

    label: str
    steps: Sequence[tuple[float | None, Ink]]
    """Each step's score, or None if it has none, and its colour."""
    outcome: str


@dataclass(frozen=True)
class StepScores:
    """A row for each episode, with a bar for each step's score and a line at the threshold."""

    kind: ClassVar[str] = "steps"

    title: str
    rows: Sequence[StepRow]
    threshold: float | None
    score_range: tuple[float, float] = (0, 1)

    def height(self, score: float) -> float:
        """Return the share of a row that a score's bar fills. The lowest score still shows."""
        low, high = self.score_range
        return 0.08 + 0.8 * (score / 2 - low / 2) / (high / 2 - low / 2)


Plot = Intervals | CountPlot | Tiles | Chart | StepScores


class Section(NamedTuple):
    """A titled group of plots in the report."""

    title: str
    note: str
    """How to read the plots, for someone who has not read the manual."""
    plots: Sequence[Plot]
    legend: Legend = ()
    stands_alone: bool = False
    """True if the section is shown even when it has no plot."""
