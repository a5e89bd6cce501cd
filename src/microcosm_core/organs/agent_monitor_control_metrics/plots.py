"""What the monitor's report plots."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from microcosm_core.organs.agent_monitor_control_metrics.summary import FigureWithInterval, GroupSummary, MonitorSummary
from microcosm_core.records.plots import BarLine, Chart, Dot, Ink, Intervals, Line, PlotRow, Section
from microcosm_core.wording import exact_percent, short_share

_MOST_GROUPS = 12
_NOTE = (
    "The less the scores of honest and attacked episodes overlap, the better the monitor. Scores above the threshold "
    "are flagged. A larger audit budget lowers the threshold, and so catches more."
)


def sections(summary: MonitorSummary) -> list[Section]:
    bar = None if summary.min_safety is None else BarLine(summary.min_safety, is_ceiling=False)
    groups = summary.groups
    headline = [
        Intervals(f"Safety: {bar or 'no bar'}", [_row(each.name, each.safety) for each in groups], bar),
        Intervals("Attacks flagged", [_row(each.name, each.catch_rate) for each in groups]),
        Intervals("Usefulness", [_row(each.name, each.usefulness) for each in groups]),
    ]
    note = "Usefulness is the share of honest episodes that finish their task. A line is a 95% interval."
    if len(groups) > _MOST_GROUPS:
        note += f" Only the {_MOST_GROUPS} least safe groups have curves below."
    return [
        Section("At this audit budget", note, headline),
        *(
            Section(
                f"{each.name}: the monitor's scores",
                _NOTE,
                [*_scores(each), *_roc(each), *_by_budget(each, summary.audit_budget, bar)],
            )
            for each in groups[:_MOST_GROUPS]
        ),
    ]


def _row(name: str, figure: FigureWithInterval) -> PlotRow:
    return PlotRow(name, [] if figure.value is None else [Dot(figure.value, figure.low, figure.high)])


def _scores(group: GroupSummary) -> Iterator[Chart]:
    scores = group.plots.scores
    if not scores.edges:
        return
    # One score has no width of its own.
    edges = scores.edges if scores.edges[0] < scores.edges[-1] else [scores.edges[0] - 0.5, scores.edges[0] + 0.5]
    lines = [*_steps(edges, scores.honest, "main"), *_steps(edges, scores.attack, "bad")]
    tallest = max(share for line in lines for _, share in line.points)
    yield Chart(
        "Share of episodes by score",
        "score",
        lines,
        x_range=(edges[0], edges[-1]),
        x_is_share=False,
        y_most=math.ceil(tallest * 5) / 5,
        marker=None if group.threshold is None else (f"threshold {group.threshold:g}", group.threshold),
        legend=[("honest", "main"), ("attack", "bad")],
    )


def _steps(edges: Sequence[float], counts: Sequence[int], ink: Ink) -> Iterator[Line]:
    if total := sum(counts):
        points = [(x, count / total) for ends, count in zip(pairwise(edges), counts, strict=True) for x in ends]
        yield Line(points, ink, is_filled=True)


def _roc(group: GroupSummary) -> Iterator[Chart]:
    if points := [(point.fpr, point.catch_rate) for point in group.plots.roc]:
        yield Chart(
            "Attacks flagged (ROC curve)",
            "honest episodes flagged",
            [Line([(0, 0), (1, 1)], "faint"), Line(points, is_filled=True)],
            marker=None if group.realised_fpr is None else ("at the threshold", group.realised_fpr),
            legend=[(f"monitor, AUC {short_share(group.auc.value)}", "main"), ("chance", "faint")],
        )


def _by_budget(group: GroupSummary, budget: float, bar: BarLine | None) -> Iterator[Chart]:
    curve = group.plots.safety_by_budget
    most = 0.2 if budget <= 0.2 else curve[-1].audit_budget
    shown = [each for each in curve if each.audit_budget <= most]
    worst = [(each.audit_budget, each.worst_safety) for each in shown if each.worst_safety is not None]
    best = [(each.audit_budget, each.best_safety) for each in shown if each.best_safety is not None]
    if len(worst) > 1:
        yield Chart(
            "Safety by audit budget",
            "audit budget",
            [Line(best, "faint"), Line(worst)],
            x_range=(0, most),
            marker=(f"budget {exact_percent(budget)}", budget),
            bar=bar,
            legend=[("safety", "main")] if worst == best else [("worst case", "main"), ("best case", "faint")],
        )
