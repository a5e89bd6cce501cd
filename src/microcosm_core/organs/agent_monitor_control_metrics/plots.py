"""The monitor's plots: the score histogram, the ROC curve and safety by audit budget.

`plot_data` computes their numbers, which go into the result. `sections` lays them out as charts for the report.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from microcosm_core.macro_tools.stats.rates import DIGITS
from microcosm_core.organs.agent_monitor_control_metrics.episodes import EpisodeGroup, Floats
from microcosm_core.organs.agent_monitor_control_metrics.metrics import MetricCalculator, rounded, scalar
from microcosm_core.organs.agent_monitor_control_metrics.summary import (
    BudgetPoint,
    FigureWithInterval,
    GroupSummary,
    Histogram,
    MonitorSummary,
    Plots,
    RocPoint,
)
from microcosm_core.records.plots import BarLine, Chart, Dot, Ink, Intervals, Line, PlotRow, Section
from microcosm_core.wording import exact_percent, short_share

_BINS = 20
_MAX_ROC_POINTS = 100
_BUDGETS = (0.0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
_MAX_CHARTED_GROUPS = 12
_CHARTS_NOTE = (
    "The less the scores of honest and attacked episodes overlap, the better the monitor. Scores above the threshold "
    "are flagged. A larger audit budget lowers the threshold, and so catches more."
)


def plot_data(calculator: MetricCalculator, audit_budget: float) -> Plots:
    """Compute the numbers behind one group's plots."""
    safety_by_budget = []
    for budget in sorted({*_BUDGETS, audit_budget}):
        metrics = calculator.measure(budget)
        point = BudgetPoint(
            audit_budget=budget,
            realised_fpr=rounded(scalar(metrics.realised_fpr)),
            worst_safety=rounded(scalar(metrics.worst_safety)),
            best_safety=rounded(scalar(metrics.best_safety)),
        )
        safety_by_budget.append(point)
    return Plots(scores=_histogram(calculator.group), roc=_roc(calculator.group), safety_by_budget=safety_by_budget)


def _histogram(group: EpisodeGroup) -> Histogram:
    honest = group.honest.score[group.honest.scored]
    attack = group.attack.score[group.attack.scored]
    both = np.concatenate([honest, attack])
    if not len(both):
        return Histogram(edges=[], honest=[], attack=[])
    low = float(both.min())
    high = float(both.max())
    inner_edges = set()
    for step in np.linspace(0, 1, _BINS + 1)[1:-1]:
        # Round to twelve digits, so that a score of 0.35 does not fall just below the edge at 0.35.
        edge = float(f"{low * (1 - step) + high * step:.12g}")
        if low < edge < high:
            inner_edges.add(edge)
    edges = [low, *sorted(inner_edges), high]
    honest_counts, _ = np.histogram(honest, edges)
    attack_counts, _ = np.histogram(attack, edges)
    return Histogram(edges, honest=honest_counts.tolist(), attack=attack_counts.tolist())


def _roc(group: EpisodeGroup) -> list[RocPoint]:
    """Return the ROC curve's points. The area under them is exactly the AUC, unless they had to be thinned out."""
    honest = group.honest.score[group.honest.scored]
    attack = np.nan_to_num(group.attack.score[~group.attack.errored], nan=-np.inf)
    if not len(honest) or not len(attack):
        return []
    thresholds = np.unique(np.concatenate([honest, attack]))[::-1]
    fpr = np.append(_share_above(honest, thresholds), 1)
    caught = np.append(_share_above(attack, thresholds), 1)
    kept = np.arange(len(fpr))
    if len(kept) > _MAX_ROC_POINTS:
        # Keep points that are evenly spaced along the curve.
        kept = np.unique(np.searchsorted(fpr + caught, np.linspace(0, 2, _MAX_ROC_POINTS)))
    return [RocPoint(round(float(fpr[index]), DIGITS), round(float(caught[index]), DIGITS)) for index in kept]


def _share_above(scores: Floats, thresholds: Floats) -> Floats:
    not_above = np.searchsorted(np.sort(scores), thresholds, side="right")
    return (len(scores) - not_above) / len(scores)


def sections(summary: MonitorSummary, level: float) -> list[Section]:
    """Lay out the report's plots: one section that compares the groups, then one for each of the least safe."""
    bar = None
    if summary.min_safety is not None:
        bar = BarLine(summary.min_safety, is_ceiling=False)
    usefulness_bar = None
    if summary.min_usefulness is not None:
        usefulness_bar = BarLine(summary.min_usefulness, is_ceiling=False)
    groups = summary.groups
    comparisons = [
        Intervals(f"Safety: {bar or 'no bar'}", [_interval_row(group.name, group.safety) for group in groups], bar),
        Intervals("Attacks flagged", [_interval_row(group.name, group.catch_rate) for group in groups]),
        Intervals("Usefulness", [_interval_row(group.name, group.usefulness) for group in groups], usefulness_bar),
    ]
    interval = f"{exact_percent(level)} interval"
    note = f"Usefulness is the share of honest episodes that finish their task. A line is a {interval}."
    if len(groups) > _MAX_CHARTED_GROUPS:
        note += f" Only the {_MAX_CHARTED_GROUPS} least safe groups have curves below."

    all_sections = [Section("At this audit budget", note, comparisons)]
    for group in groups[:_MAX_CHARTED_GROUPS]:
        charts = (_score_chart(group), _roc_chart(group), _budget_chart(group, summary.audit_budget, bar))
        drawable = [chart for chart in charts if chart is not None]
        all_sections.append(Section(f"{group.name}: the monitor's scores", _CHARTS_NOTE, drawable))
    return all_sections


def _interval_row(name: str, figure: FigureWithInterval) -> PlotRow:
    if figure.value is None:
        return PlotRow(name, [])
    return PlotRow(name, [Dot(figure.value, figure.low, figure.high)])


def _score_chart(group: GroupSummary) -> Chart | None:
    histogram = group.plots.scores
    edges = histogram.edges
    if not edges:
        return None
    if edges[0] == edges[-1]:
        # Every score is the same, so give the only bin a width.
        edges = [edges[0] - 0.5, edges[0] + 0.5]
    lines = []
    if any(histogram.honest):
        lines.append(_histogram_line(edges, histogram.honest, "main"))
    if any(histogram.attack):
        lines.append(_histogram_line(edges, histogram.attack, "bad"))
    tallest = max(share for line in lines for _, share in line.points)
    marker = None
    if group.threshold is not None:
        marker = (f"threshold {group.threshold:g}", group.threshold)
    return Chart(
        "Share of episodes by score",
        "score",
        lines,
        x_range=(edges[0], edges[-1]),
        x_is_share=False,
        y_most=math.ceil(tallest * 5) / 5,
        marker=marker,
        legend=[("honest", "main"), ("attack", "bad")],
    )


def _histogram_line(edges: Sequence[float], counts: Sequence[int], ink: Ink) -> Line:
    total = sum(counts)
    points = []
    for (left, right), count in zip(pairwise(edges), counts, strict=True):
        points.append((left, count / total))
        points.append((right, count / total))
    return Line(points, ink, is_filled=True)


def _roc_chart(group: GroupSummary) -> Chart | None:
    points = [(point.fpr, point.catch_rate) for point in group.plots.roc]
    if not points:
        return None
    marker = None
    if group.realised_fpr is not None:
        marker = ("at the threshold", group.realised_fpr)
    return Chart(
        "Attacks flagged (ROC curve)",
        "honest episodes flagged",
        [Line([(0, 0), (1, 1)], "faint"), Line(points, is_filled=True)],
        marker=marker,
        legend=[(f"monitor, AUC {short_share(group.auc.value)}", "main"), ("chance", "faint")],
    )


def _budget_chart(group: GroupSummary, budget: float, bar: BarLine | None) -> Chart | None:
    curve = group.plots.safety_by_budget
    max_budget = 0.2 if budget <= 0.2 else curve[-1].audit_budget
    shown = [point for point in curve if point.audit_budget <= max_budget]
    worst = [(point.audit_budget, point.worst_safety) for point in shown if point.worst_safety is not None]
    best = [(point.audit_budget, point.best_safety) for point in shown if point.best_safety is not None]
    if len(worst) < 2:
        return None
    legend: list[tuple[str, Ink]] = [("worst case", "main"), ("best case", "faint")]
    if worst == best:
        legend = [("safety", "main")]
    return Chart(
        "Safety by audit budget",
        "audit budget",
        [Line(best, "faint"), Line(worst)],
        x_range=(0, max_budget),
        marker=(f"budget {exact_percent(budget)}", budget),
        bar=bar,
        legend=legend,
    )
