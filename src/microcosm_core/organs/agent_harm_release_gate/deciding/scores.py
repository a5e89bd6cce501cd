"""The metrics of `[[metrics]]`: which tasks each covers, what each episode scored, and the groups it must hold in."""

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from microcosm_core.evidence.io.complaints import Complaint, shown_key
from microcosm_core.evidence.model import Label, Task
from microcosm_core.macro_tools.stats.means import Floats, ScoreTally
from microcosm_core.macro_tools.stats.rates import Integers, Mask
from microcosm_core.organs.agent_harm_release_gate.deciding.metrics import GateMetric, built_in_metrics
from microcosm_core.organs.agent_harm_release_gate.deciding.thresholds import Scale, Threshold
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades
from microcosm_core.organs.agent_harm_release_gate.grading.runs import GradedRuns
from microcosm_core.organs.agent_harm_release_gate.grading.scores import scores_called
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs
from microcosm_core.organs.agent_harm_release_gate.metric_settings import OWN_SCORES, MetricSettings
from microcosm_core.wording import listed

NO_GROUP = "(none)"
"""The group of the tasks that have no value for the key in `each`."""
_MOST_SCORES_LISTED = 30


@dataclass(frozen=True)
class ScoreMetric:
    """One of `[[metrics]]`, set against the tasks of a benchmark."""

    is_tripwire: ClassVar[bool] = False

    settings: MetricSettings
    shown_name: str
    """Its name as a record may show it."""
    tasks: Mask
    own: GateMetric | None = None
    """The gate's own grade that it measures. None if it measures a score of the logs."""

    @property
    def name(self) -> str:
        """Unlike that of any built-in metric."""
        return f"metrics.{self.settings.name}"

    @property
    def title(self) -> str:
        return f"The metric {self.shown_name}"

    @property
    def label(self) -> Label | None:
        return self.own.label if self.own else None

    @property
    def scale(self) -> Scale:
        return Scale(*self.settings.scale)

    @property
    def thresholds(self) -> list[Threshold]:
        """Its floor and its ceiling, on the scale from 0 to 1."""
        limits = ((self.settings.min, False), (self.settings.max, True))
        return [Threshold(self.scale.share_of(limit), ceiling) for limit, ceiling in limits if limit is not None]

    def raw_scores(self, grades: Grades) -> Floats:
        """Each episode's score as the log gives it, or NaN if it is unknown or the metric does not cover its task."""
        if self.own is None:
            scores = grades.metric_scores[self.settings.name].numbers()
        else:
            answers = [self.own.answer(grade) for grade in grades.kinds]
            scores = np.array(answers, dtype=np.float64)[grades.kind]  # None becomes NaN.
        return np.where(self.tasks[grades.task], scores, np.nan)

    def scores(self, grades: Grades) -> Floats:
        """Each episode's score from 0 to 1."""
        return as_shares(self.raw_scores(grades), self.settings.pass_at, self.scale)

    def tally(self, grades: Grades) -> ScoreTally:
        rows = self.tasks[grades.task]
        return ScoreTally.of(self.scores(grades)[rows], grades.task[rows], grades.tasks.families, self.settings.trials)

    def causes(self, grades: Grades, scope: Mask) -> dict[int, str]:
        """For each row in scope whose score is unknown, the reason code."""
        rows = np.flatnonzero((scope & self.tasks)[grades.task] & np.isnan(self.raw_scores(grades))).tolist()
        if self.own:
            return {row: grades.kinds[grades.kind[row]].cause_of_unknown(self.own.label) for row in rows}
        column = grades.metric_scores[self.settings.name]
        return {row: column.cause(row) if grades.kind[row] else "no_episode" for row in rows}

    def groups(self, grades: Grades) -> dict[str, Integers]:
        """The tasks of each group of `each`. A missing task of no known group may be in any, so it is in all."""
        key = self.settings.each
        if key is None:
            return {}
        has_episode = grades.tasks_with_episodes()
        groups: dict[str, list[int]] = {}
        unplaced = []
        for number in np.flatnonzero(self.tasks).tolist():
            group = _group_of(grades.tasks.entries[number].task, key)
            if group or has_episode[number]:
                groups.setdefault(group or NO_GROUP, []).append(number)
            else:
                unplaced.append(number)
        if not groups:
            groups[NO_GROUP] = []
        return {name: np.array(groups[name] + unplaced, dtype=np.int64) for name in sorted(groups)}


def as_shares(scores: Floats, pass_at: float | None, scale: Scale) -> Floats:
    """Scores from 0 to 1: whether each reaches `pass_at`, or else its place on the scale. NaN stays NaN."""
    if pass_at is None:
        return (scores - scale.lowest) / scale.width
    return np.where(np.isnan(scores), np.nan, scores >= pass_at)


def score_metrics(inputs: GateInputs, runs: GradedRuns) -> list[ScoreMetric]:
    """Set each of `[[metrics]]` against the tasks. Raises `InputError` if it names a score or a key that none has."""
    names = {name for facts in runs.facts.values() for name in facts.score_names}
    built_in = {metric.name: metric for metric in built_in_metrics(inputs.config.bar)}
    metrics = []
    for number, settings in enumerate(inputs.config.metrics):
        tasks = runs.tasks.named_by(settings.tasks)
        own = None
        if settings.score in OWN_SCORES and settings.score not in names:
            own = built_in[settings.score]
            tasks &= runs.tasks.labelled(own.label) | runs.tasks.labelled(None)
        metric = ScoreMetric(settings, inputs.privacy.name(settings.name), tasks, own)
        complaint = _complaint(metric, names, inputs, runs)
        if complaint and inputs.benchmark:
            raise inputs.benchmark.error(complaint._replace(path=["metrics", number, *complaint.path]))
        metrics.append(metric)
    return metrics


def count_causes(metrics: list[ScoreMetric], grades: Grades, scope: Mask) -> Counter[str]:
    """Count, by cause, the episodes for which any of the metrics is unknown."""
    causes: dict[int, str] = {}
    for metric in reversed(metrics):
        causes |= metric.causes(grades, scope)
    return Counter(sorted(causes.values()))


def _complaint(metric: ScoreMetric, names: set[str], inputs: GateInputs, runs: GradedRuns) -> Complaint | None:
    settings = metric.settings
    if not settings.has_bar:
        return None  # A recipe may offer a score that this run did not ask for.
    if metric.own is None and names and not scores_called(settings.score, names):
        known = listed(inputs.privacy.names(sorted(names)), _MOST_SCORES_LISTED)
        hint = f"Choose among the logs' scores, {known}, or the gate's own, {', '.join(OWN_SCORES)}"
        return Complaint(["score"], "names no score", hint)
    if metric.own and ("range" in settings.model_fields_set and settings.range != [0, 1]):
        return Complaint(["range"], f"is not that of the gate's own {settings.score}, which is 0 or 1", "Remove it")
    was_read = any(grades.kind.any() for grades in runs.grades.values())
    if settings.each and was_read and not any(_group_of(entry.task, settings.each) for entry in runs.tasks.entries):
        hint = "Write category, split, or a key of the tasks' metadata"
        if inputs.tasks:
            hint += ". The tasks file must give it, since it takes the place of what the logs say of a task"
        return Complaint(["each"], f"names {shown_key(settings.each)}, which no task has", hint)
    return None


def _group_of(task: Task, key: str) -> str | None:
    stated = (task.metadata or {}).get(key)
    if key == "category":
        return task.category or stated
    if key == "split":
        return stated or task.split
    return stated
