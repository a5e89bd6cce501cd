"""What a report can plot. An organ says what to show; `drawing` says how it looks."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from microcosm_core.wording import exact_percent

Ink = Literal["main", "faint", "bad"]
Legend = Sequence[tuple[str, Ink]]


class Dot(NamedTuple):
    """A share, with its interval."""

    value: float
    low: float | None = None
    high: float | None = None
    ink: Ink = "main"


class PlotRow(NamedTuple):
    label: str
    dots: Sequence[Dot]
    flag: str = ""
    """A word that marks the row, such as `trigger`."""


class BarLine(NamedTuple):
    limit: float
    is_ceiling: bool

    def __str__(self) -> str:
        return f"{'at most' if self.is_ceiling else 'at least'} {exact_percent(self.limit)}"


class Intervals(NamedTuple):
    """Rows of shares on an axis from 0 to 1. The side of the bar that fails is shaded."""

    title: str
    rows: Sequence[PlotRow]
    bar: BarLine | None = None


class CountPlot(NamedTuple):
    title: str
    rows: Sequence[tuple[str, int, Ink]]


class Tiles(NamedTuple):
    """Groups of names, and each group's share of them all."""

    title: str
    groups: Sequence[tuple[str, Sequence[str], Ink]]


class Line(NamedTuple):
    points: Sequence[tuple[float, float]]
    ink: Ink = "main"
    is_filled: bool = False


class Chart(NamedTuple):
    """Lines on two axes. The upright axis is a share, from 0 to `y_most`."""

    title: str
    x_label: str
    lines: Sequence[Line]
    x_range: tuple[float, float] = (0, 1)
    x_is_share: bool = True
    y_most: float = 1
    marker: tuple[str, float] | None = None
    """A named place on the level axis."""
    bar: BarLine | None = None
    legend: Legend = ()


Plot = Intervals | CountPlot | Tiles | Chart


class Section(NamedTuple):
    title: str
    note: str
    """How to read the plots, for someone who has not read the manual."""
    plots: Sequence[Plot]
    legend: Legend = ()
    stands_alone: bool = False
    """The note is shown even with no plot."""
