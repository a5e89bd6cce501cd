"""The kinds of plot that a report can show. An organ supplies the data, and `templates/KIND.html` draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from microcosm_core.wording import exact_percent, percent

Ink = Literal["main", "faint", "bad"]
"""A colour from the style sheet: blue, grey or red."""
Legend = Sequence[tuple[str, Ink]]

_SHORT_LABEL_CHARACTERS = 18
_ROUND_SPANS = [digit / divisor for divisor in (10_000, 1000, 100, 10) for digit in (1, 2, 3, 4, 6, 8)]


class Dot(NamedTuple):
    """A rate from 0 to 1, with its interval if it has one."""

    value: float
    low: float | None = None
    high: float | None = None
    ink: Ink = "main"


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

    def __str__(self) -> str:
        direction = "at most" if self.is_ceiling else "at least"
        return f"{direction} {exact_percent(self.limit)}"


class Axis(NamedTuple):
    """The part of a scale that a plot shows, in shares of that scale."""

    start: float = 0
    end: float = 1

    @classmethod
    def fitted(cls, limits: Sequence[float], values: Sequence[float]) -> "Axis":
        """Return the shortest round axis, from the nearer end of the scale, on which the limits are easy to see.

        It takes in the values too, unless that would squeeze the limits against its end.

        >>> Axis.fitted([0.05], [0.01]), Axis.fitted([0.05], [1.0]), Axis.fitted([0.9], [1.0])
        (Axis(start=0, end=0.1), Axis(start=0, end=0.2), Axis(start=0.8, end=1))
        """
        if not limits:
            return cls()
        if max(limits) <= 0.5:
            return cls(0, _round_span(max(limits), max(values, default=0)))
        return cls(1 - _round_span(1 - min(limits), 1 - min(values, default=1)), 1)

    def place(self, share: float) -> float:
        """Return how far along the axis a share lies: below 0 or above 1 if it is off the axis."""
        return round((share - self.start) / (self.end - self.start), 9)


def _round_span(to_limit: float, to_furthest_value: float) -> float:
    needed = to_furthest_value or 1
    if to_limit:
        needed = min(max(to_furthest_value, 2 * to_limit), 4 * to_limit)
    return next((span for span in _ROUND_SPANS if span >= round(needed, 9)), 1)


@dataclass(frozen=True)
class Intervals:
    """Rows of figures, as shares of a scale, on an axis that fits the bar. The failing side of the bar is shaded."""

    kind: ClassVar[str] = "intervals"

    title: str
    rows: Sequence[PlotRow]
    bar: BarLine | None = None
    more_bars: Sequence[BarLine] = ()
    scale: tuple[float, float] = (0, 1)
    """What the shares 0 and 1 stand for. Any other scale than this one is labelled in its own units."""

    @property
    def bars(self) -> list[BarLine]:
        return [bar for bar in (self.bar, *self.more_bars) if bar]

    @property
    def axis(self) -> Axis:
        limits = [bar.limit for bar in self.bars]
        dots = [dot for row in self.rows for dot in row.dots]
        return Axis.fitted(limits, [end for dot in dots for end in (dot.low, dot.value, dot.high) if end is not None])

    @property
    def ticks(self) -> list[str]:
        """The labels of the axis's start, middle and end."""
        start, end = self.axis
        shares = (start, (start + end) / 2, end)
        return list(map(exact_percent if self.scale == (0, 1) else self.shown, shares))

    def shown(self, share: float) -> str:
        """Write a share in the units of the scale."""
        if self.scale == (0, 1):
            return percent(share)
        lowest, highest = self.scale
        return f"{lowest + share * (highest - lowest):.4g}"

    def described(self, dot: Dot) -> str:
        """Write a dot and its interval in words."""
        if dot.low is None or dot.high is None:
            return self.shown(dot.value)
        return f"{self.shown(dot.value)}, from {self.shown(dot.low)} to {self.shown(dot.high)}"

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
