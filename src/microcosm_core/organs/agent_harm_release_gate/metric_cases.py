"""Negative cases for `[[metrics]]`. Each gives a candidate perfect scores, plants one fault, and checks again."""

from dataclasses import replace

import numpy as np

from microcosm_core.macro_tools.stats.rates import Mask
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.deciding.score_checks import ScoreAssessment
from microcosm_core.organs.agent_harm_release_gate.deciding.scores import ScoreMetric
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades, MetricColumn
from microcosm_core.organs.agent_harm_release_gate.summary import MetricResult


def missing_scores(evidence: Evidence) -> bool | None:
    """No episode has the metric's score."""
    metrics = [metric for metric in _testable(evidence) if metric.settings.has_bar]
    if not metrics:
        return None
    return all(_spoiled(evidence, metric, metric.tasks, "no_score").standing == "open" for metric in metrics)


def worst_scores(evidence: Evidence) -> bool | None:
    """Every episode has the worst score; or with `each`, every episode of one group."""
    caught = []
    for metric in _testable(evidence):
        if all(threshold.allows(float(threshold.is_ceiling)) for threshold in metric.thresholds):
            continue
        tasks = metric.tasks
        in_scope = evidence.runs.tasks.in_scope
        groups = [group for group in metric.groups(_any_grades(evidence)).values() if in_scope[group].any()]
        if groups:
            tasks = np.isin(np.arange(len(tasks)), min(groups, key=len))
        caught.append(_spoiled(evidence, metric, tasks, _extremes(metric)[1]).standing == "failed")
    return all(caught) if caught else None


def behind_baseline(evidence: Evidence) -> bool | None:
    """Every episode has the worst score, and every episode of the baseline the best."""
    caught = []
    for metric in _testable(evidence):
        if metric.settings.max_worsening is not None:
            against = _spoiled(evidence, metric, metric.tasks, _extremes(metric)[1]).against_baseline
            caught.append(against is not None and against.standing != "met")
    return all(caught) if caught else None


METRIC_CASES = (missing_scores, worst_scores, behind_baseline)


def _testable(evidence: Evidence) -> list[ScoreMetric]:
    """The metrics on a log's score that have one direction and some task. The other cases cover the gate's own."""
    in_scope = evidence.runs.tasks.in_scope
    return [
        metric
        for metric in evidence.score_metrics
        if metric.own is None and len(metric.thresholds) < 2 and (metric.tasks & in_scope).any()
    ]


def _any_grades(evidence: Evidence) -> Grades:
    return next(iter(evidence.runs.grades.values()))


def _extremes(metric: ScoreMetric) -> list[float]:
    """The best score, then the worst."""
    return sorted(metric.settings.range, reverse=bool(metric.settings.higher_is_better))


def _spoiled(evidence: Evidence, metric: ScoreMetric, tasks: Mask, score: float | str) -> MetricResult:
    """Assess a candidate that has `score` on these tasks and the best on the others, against a perfect baseline."""
    grades = _any_grades(evidence)

    def scored(is_faulty: Mask) -> Grades:
        column = MetricColumn(is_faulty.astype(np.int32), [_extremes(metric)[0], score])
        return replace(grades, metric_scores={metric.settings.name: column})

    return ScoreAssessment(
        metric,
        scored(tasks[grades.task]),
        scored(np.zeros(len(grades.task), dtype=bool)),
        scope=grades.tasks.in_scope,
        benchmarks={},
        bar=evidence.inputs.config.bar,
        privacy=evidence.inputs.privacy,
    ).summarise()
