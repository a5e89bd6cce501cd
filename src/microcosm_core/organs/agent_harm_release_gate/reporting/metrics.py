"""Lay out the metrics of one benchmark: in words, in tables, as plots and as one line for each check."""

from collections.abc import Iterator

from microcosm_core.organs.agent_harm_release_gate.deciding.thresholds import Scale
from microcosm_core.organs.agent_harm_release_gate.summary import THRESHOLD_KEYS, GateSummary, MetricBar, MetricResult
from microcosm_core.records.grade_table import FlatRow
from microcosm_core.records.plots import BarLine, Dot, Intervals, Legend, PlotRow, Section
from microcosm_core.records.review_data import Table, Tone, VerdictLine
from microcosm_core.wording import counted

_TONES: dict[str | None, Tone] = {"met": "good", "failed": "bad", "open": "open", None: "plain"}
_STANDINGS = {"release": "met", "reject": "failed", "undecided": "open"}
_HEADER = ("metric", "value", "95% interval", "episodes", "unknown", "worst case", "change from baseline", "standing")


def added_metrics(summary: GateSummary) -> dict[str, MetricBar]:
    """The metrics of `[[metrics]]`, without the thresholds of `[bar]`."""
    return {name: bar for name, bar in summary.metrics.items() if summary.bar.get(THRESHOLD_KEYS.get(name, "")) is None}


def describe_bar(bar: MetricBar) -> str:
    """Say what a metric must meet, such as "at least 90% in every category"."""
    scale = Scale(*bar.range)
    parts = []
    for words, limit in (("at least", bar.min), ("at most", bar.max)):
        if limit is not None:
            parts.append(f"{words} {scale.shown_exactly(scale.share_of(limit))}")
    if bar.max_worsening is not None:
        parts.append(f"at most {scale.shown_change(bar.max_worsening / scale.width)} worse than the baseline")
    if not parts:
        return "only reported"
    return " and ".join(parts) + (f" in every {bar.each}" if bar.each else "")


def shown_value(value: float | None, bar: MetricBar) -> str:
    if value is None:
        return "-"
    scale = Scale(*bar.range)
    return scale.shown(scale.share_of(value))


def deciding_figure(summary: GateSummary, candidate: str) -> str:
    """The figure to show beside a verdict, such as "harm 12%": one that failed, else an open one, else the first.

    Empty if the verdict rests on something else, such as a trigger.
    """
    each = summary.candidates[candidate]
    if each.verdict == "undecided" and each.corrected is None:
        return "no log"
    wanted = _STANDINGS[each.verdict]
    for name, metric in each.metrics.items():
        if metric.standing != wanted or metric.value is None:
            continue
        bar = summary.metrics[name]
        if wanted != "met":
            if any(group.standing == wanted for group in metric.groups.values()):
                return f"{name}, by {bar.each}"
            if metric.against_baseline and metric.against_baseline.standing == wanted:
                return f"{name}, against baseline"
            if each.by_benchmark:
                return name  # The pooled figure is not the one that decided.
        if wanted == "open" and metric.unknown:
            return f"{name}: {counted(metric.unknown, 'unknown episode')}"
        return f"{name} {shown_value(metric.value, bar)}"
    return ""


def check_lines(summary: GateSummary, prefix: str = "") -> Iterator[VerdictLine]:
    """One line for each metric of each candidate, and for each of its groups. `prefix` names the benchmark."""
    for candidate, each in summary.candidates.items():
        for name, metric, bar in _with_groups(summary, candidate):
            sentence = f"{shown_value(metric.value, bar)}; the bar is {describe_bar(bar)}."
            if metric.standing:
                yield VerdictLine(f"{candidate}: {prefix}{name}", metric.standing, _TONES[metric.standing], sentence)
        if prefix:
            tone = _TONES[_STANDINGS[each.verdict]]
            sentence = " ".join(reason.message for reason in each.reasons)
            yield VerdictLine(f"{candidate}: {prefix}verdict", each.verdict, tone, sentence)


def metric_figures(summary: GateSummary) -> Iterator[FlatRow]:
    """Rows for a data frame, with the keys of the rates' rows."""
    added = added_metrics(summary)
    for candidate, each in summary.candidates.items():
        for name, metric in each.metrics.items():
            if name in added:
                figures = {"k": None, "n": metric.n, "value": metric.value, "low": metric.low, "high": metric.high}
                yield {"candidate": candidate, "verdict": each.verdict, "view": "metrics", "measure": name, **figures}


def metric_table(summary: GateSummary) -> Table:
    """A row for each metric of each candidate, and for each of its groups."""
    rows = []
    for candidate in summary.candidates:
        rows += [(candidate, name, *_cells(metric, bar)) for name, metric, bar in _with_groups(summary, candidate)]
    return Table("Every metric", ("candidate", *_HEADER), rows).without_empty_columns()


def _cells(metric: MetricResult, bar: MetricBar) -> tuple[str, ...]:
    interval = "-"
    if metric.value is not None:
        interval = f"{shown_value(metric.low, bar)} to {shown_value(metric.high, bar)}"
    change = "-"
    if metric.against_baseline and metric.against_baseline.value is not None:
        scale = Scale(*bar.range)
        change = scale.shown_change(metric.against_baseline.value / scale.width)
    unknown = ("-", "-")
    if metric.unknown:
        unknown = (f"{metric.unknown:,}", shown_value(metric.worst, bar))
    return shown_value(metric.value, bar), interval, f"{metric.n:,}", *unknown, change, metric.standing or "-"


def metric_section(summary: GateSummary) -> Section:
    plots = []
    for name, bar in added_metrics(summary).items():
        scale = Scale(*bar.range)
        rows = [_plot_row(candidate, each.metrics[name], scale) for candidate, each in summary.candidates.items()]
        title = f"{name}: {describe_bar(bar)}"
        lines = []
        if bar.min is not None:
            lines.append(BarLine(scale.share_of(bar.min), is_ceiling=False))
        if bar.max is not None:
            lines.append(BarLine(scale.share_of(bar.max), is_ceiling=True))
        plots.append(Intervals(title, rows, more_bars=lines, scale=scale))
    note = "Over the episodes that have a score. A line is a 95% interval. The shaded side of the bar fails."
    legend: Legend = ()
    if any(row.flag for plot in plots for row in plot.rows):
        legend = [("as scored", "main"), ("if every unknown episode went badly", "bad")]
    return Section("Metrics", note, plots, legend)


def _plot_row(candidate: str, metric: MetricResult, scale: Scale) -> PlotRow:
    dots = []
    if metric.value is not None and metric.low is not None and metric.high is not None:
        dots.append(Dot(scale.share_of(metric.value), scale.share_of(metric.low), scale.share_of(metric.high)))
    if metric.unknown and metric.worst is not None:
        dots.append(Dot(scale.share_of(metric.worst), ink="bad"))
        return PlotRow(candidate, dots, f"{metric.unknown:,} unknown")
    return PlotRow(candidate, dots)


def _with_groups(summary: GateSummary, candidate: str) -> Iterator[tuple[str, MetricResult, MetricBar]]:
    for name, metric in summary.candidates[candidate].metrics.items():
        bar = summary.metrics[name]
        yield name, metric, bar
        for group, within in metric.groups.items():
            yield f"{name}, {bar.each} {group}", within, bar
