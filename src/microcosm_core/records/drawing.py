"""Plots as inline SVG. Colours come from the style sheet, and names are set in HTML, where they can wrap."""

from collections.abc import Iterable, Iterator

from markupsafe import Markup

from microcosm_core.records.plots import BarLine, Chart, CountPlot, Dot, Intervals, Legend, Line, Plot, PlotRow, Tiles
from microcosm_core.records.text import tag
from microcosm_core.wording import listed, percent

_MOST_TILES = 60
_SHORT_LABEL = 18
_LINE_HEIGHT = 16
# A chart's canvas, and the edges of the area within its axes.
_WIDTH, _HEIGHT = 320, 236
_LEFT, _RIGHT, _TOP, _BOTTOM = 42, 302, 20, 194
_QUARTERS = (0, 0.25, 0.5, 0.75, 1)


def draw(plot: Plot) -> Markup:
    match plot:
        case Intervals():
            body = _intervals(plot)
        case CountPlot():
            body = _counts(plot)
        case Tiles():
            body = _tiles(plot)
        case Chart():
            body = _chart(plot)
    return tag("figure", tag("figcaption", plot.title), body, class_=type(plot).__name__.lower())


def draw_legend(legend: Legend) -> Markup:
    return tag("p", *(tag("span", tag("i", class_=ink), label) for label, ink in legend), class_="legend")


def _intervals(plot: Intervals) -> Markup:
    ticks = tag("span", *(tag("span", percent(share)) for share in (0, 0.5, 1)), class_="ticks")
    cells = [tag("div", *_interval_row(row, plot.bar), class_="row") for row in plot.rows]
    is_wide = any(len(row.label + row.flag) > _SHORT_LABEL for row in plot.rows)
    return tag("div", *cells, ticks, class_="rows wide" if is_wide else "rows")


def _interval_row(row: PlotRow, bar: BarLine | None) -> Iterator[Markup]:
    yield tag("span", row.label, row.flag and tag("em", row.flag), class_="label")
    shapes = [_GRID]
    if bar:
        start, end = (bar.limit, 1) if bar.is_ceiling else (0, bar.limit)
        shapes.append(tag("rect", x=_across(start), width=_across(end - start), height="100%", class_="fails"))
        shapes.append(_upright(bar.limit, "bar"))
    for number, dot in enumerate(row.dots):
        shapes += _dot(dot, _LINE_HEIGHT * (number - (len(row.dots) - 1) / 2))
    yield _strip(shapes, "; ".join(map(_described, row.dots)) or "no figure")
    values = [tag("span", percent(dot.value), class_=dot.ink) for dot in row.dots]
    yield tag("span", *values, "" if values else "–", class_="values")


def _described(dot: Dot) -> str:
    return percent(dot.value) + ("" if dot.low is None else f", from {percent(dot.low)} to {percent(dot.high)}")


def _dot(dot: Dot, offset: float) -> Iterator[Markup]:
    level = {"class_": dot.ink, "transform": f"translate(0 {offset:g})"}
    if dot.low is not None and dot.high is not None:
        yield tag("line", x1=_across(dot.low), x2=_across(dot.high), y1="50%", y2="50%", **level)
    yield tag("circle", cx=_across(dot.value), cy="50%", r=4, **level)


def _counts(plot: CountPlot) -> Markup:
    most = max((count for _, count, _ in plot.rows), default=0) or 1
    cells = []
    for label, count, ink in plot.rows:
        block = tag("rect", y="22%", width=_across(count / most), height="56%", rx=2, class_=ink)
        cells += [tag("span", label, class_="label"), _strip([block], f"{count:,}")]
        cells.append(tag("span", f"{count:,}", class_="values"))
    return tag("div", *cells, class_="rows")


def _tiles(plot: Tiles) -> Markup:
    groups = [group for group in plot.groups if group[1]]
    total, start, blocks, lists = sum(len(names) for _, names, _ in groups), 0.0, [], []
    for label, names, ink in groups:
        blocks.append(tag("rect", x=_across(start), width=_across(len(names) / total), height="100%", class_=ink))
        start += len(names) / total
        shown = [*names[:_MOST_TILES], listed(names[_MOST_TILES:], most=0).strip()]
        lists.append(tag("p", f"{label}: {len(names):,} of {total:,}"))
        lists.append(tag("ul", *(tag("li", name) for name in shown if name), class_=ink))
    return Markup().join([tag("svg", *blocks, aria_hidden="true"), *lists])


def _chart(chart: Chart) -> Markup:
    shapes = list(_axes(chart))
    if chart.bar:
        level = _y(chart, chart.bar.limit)
        shapes.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=level, y2=level, class_="bar"))
        shapes.append(tag("text", f"bar: {chart.bar}", x=_RIGHT, y=level + 13, text_anchor="end"))
    for line in chart.lines:
        shapes += _line(chart, line)
    if chart.marker:
        label, x = chart.marker[0], _x(chart, chart.marker[1])
        shapes.append(tag("line", x1=x, x2=x, y1=_TOP - 4, y2=_BOTTOM, class_="marker"))
        shapes.append(tag("text", label, x=x, y=_TOP - 8, text_anchor="start" if x < _WIDTH / 2 else "end"))
    canvas = tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=chart.title)
    return draw_legend(chart.legend) + canvas


def _axes(chart: Chart) -> Iterator[Markup]:
    low, high = chart.x_range
    for part in _QUARTERS:
        y, value = _y(chart, part * chart.y_most), low * (1 - part) + high * part
        yield tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, class_="grid")
        yield tag("text", percent(part * chart.y_most), x=_LEFT - 6, y=y + 4, text_anchor="end")
        label = percent(value) if chart.x_is_share else f"{value:.4g}"
        yield tag("text", label, x=_x(chart, value), y=_BOTTOM + 16, text_anchor="middle")
    yield tag("text", chart.x_label, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 6, text_anchor="middle")


def _line(chart: Chart, line: Line) -> Iterator[Markup]:
    points = " ".join(f"{_x(chart, x):g},{_y(chart, y):g}" for x, y in line.points)
    if line.is_filled and line.points:
        first, last = (_x(chart, line.points[end][0]) for end in (0, -1))
        yield tag("polygon", points=f"{first:g},{_BOTTOM} {points} {last:g},{_BOTTOM}", class_=line.ink)
    yield tag("polyline", points=points, class_=line.ink)


def _x(chart: Chart, value: float) -> float:
    low, high = chart.x_range
    span = high / 2 - low / 2  # Halved, since two finite scores can be an infinite distance apart.
    return round(_LEFT + (_RIGHT - _LEFT) * _clamped((value / 2 - low / 2) / span if span else 0.5), 1)


def _y(chart: Chart, share: float) -> float:
    return round(_BOTTOM - (_BOTTOM - _TOP) * _clamped(share / chart.y_most), 1)


def _strip(shapes: Iterable[Markup], described: str) -> Markup:
    """It has no view box, so it stretches to any width while its dots stay round."""
    return tag("span", tag("svg", tag("title", described), *shapes, role="img"), class_="strip")


def _upright(share: float, style: str) -> Markup:
    return tag("line", x1=_across(share), x2=_across(share), y2="100%", class_=style)


def _across(share: float) -> str:
    return f"{round(100 * _clamped(share), 1):g}%"


def _clamped(share: float) -> float:
    return min(max(share, 0), 1)


_GRID: Markup = Markup().join(_upright(share, "grid") for share in _QUARTERS)
