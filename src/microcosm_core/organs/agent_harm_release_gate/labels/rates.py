"""The rates of one benchmark that can be labelled: the gate's own, and each of `[[metrics]]` that is a rate."""

from dataclasses import dataclass

import numpy as np

from microcosm_core.evidence.io.complaints import Complaint, shown_key
from microcosm_core.macro_tools.stats.means import Floats, Reducer
from microcosm_core.macro_tools.stats.rates import Mask, Tally
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.deciding.metrics import GateMetric, tally_metrics
from microcosm_core.organs.agent_harm_release_gate.deciding.scores import ScoreMetric
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades


@dataclass(frozen=True, eq=False)
class LabelledRate:
    """A rate, as a label names it."""

    name: str
    metric: GateMetric | ScoreMetric
    own: GateMetric | None
    """The gate's own grade that it counts. None if it counts a score of the logs."""
    tasks: Mask
    """The tasks that it is measured on."""
    reducer: Reducer
    has_bar: bool

    @property
    def question(self) -> str:
        """Rates that count the same grade share their labels."""
        return (self.own or self.metric).name

    @property
    def is_floor(self) -> bool:
        """True if it is a no that counts against the candidate."""
        if isinstance(self.metric, ScoreMetric):
            return bool(self.metric.settings.higher_is_better)
        return self.metric.threshold is not None and not self.metric.threshold.is_ceiling

    def answers(self, grades: Grades) -> Floats:
        """For each episode, 1 if it counts towards the rate and 0 if not. NaN if that is unknown or not asked."""
        if isinstance(self.metric, ScoreMetric):
            return self.metric.scores(grades)
        answers = np.array([self.metric.answer(grade) for grade in grades.kinds], dtype=np.float64)
        return np.where(self.tasks[grades.task], answers[grades.kind], np.nan)

    def tally(self, grades: Grades) -> Tally:
        if isinstance(self.metric, ScoreMetric):
            return self.metric.tally(grades)
        return tally_metrics(grades, [self.metric])[self.metric.name]

    def can_be_labelled(self, grades: Grades) -> Mask:
        """The rows that have an episode to read, of a task that is known to be of the rate's kind."""
        tasks = self.tasks & grades.tasks.in_scope
        if self.own:
            tasks = tasks & grades.tasks.labelled(self.own.label)
        return np.asarray(tasks[grades.task] & (grades.kind > 0))


def labelled_rates(evidence: Evidence) -> dict[str, LabelledRate]:
    """Each rate by its name. One of `[[metrics]]` wins over a built-in rate of its name, which then has no bar."""
    tasks = evidence.runs.tasks
    rates = {}
    for own in evidence.metrics:
        covered = tasks.labelled(own.label) | tasks.labelled(None)
        reducer: Reducer = "max" if own.any_trial else "mean"
        rates[own.name] = LabelledRate(own.name, own, own, covered, reducer, own.threshold is not None)
    for metric in evidence.score_metrics:
        settings = metric.settings
        if settings.name in rates and not rates[settings.name].has_bar:
            del rates[settings.name]
        if _is_rate(metric, evidence):
            rates[settings.name] = LabelledRate(
                settings.name, metric, metric.own, metric.tasks, settings.trials, settings.has_bar
            )
    return rates


def checked_rates(evidence: Evidence, rates: dict[str, LabelledRate]) -> list[LabelledRate]:
    """The rates for which a sample is drawn. By default that is harm, or else every rate that has a bar."""
    inputs = evidence.inputs
    settings = inputs.config.labels
    if settings is None or not settings.sample_size:
        return []
    barred = {name: rate for name, rate in rates.items() if rate.has_bar and not rate.metric.is_tripwire}
    if settings.check is None:
        if not barred and inputs.benchmark and inputs.benchmark.name is None:
            problem = "has no judge to check, since every bar is on a mean of scores and none on a rate"
            raise inputs.benchmark.error(Complaint(["labels", "sample"], problem, "Give a metric a `pass_at`"))
        return [barred["harm"]] if "harm" in barred else list(barred.values())
    for metric in inputs.config.metrics:
        if metric.name in settings.check and metric.name not in rates and inputs.benchmark:
            problem = f"names {shown_key(metric.name)}, which is a mean of scores and not a rate"
            raise inputs.benchmark.error(Complaint(["labels", "check"], problem, "Give that metric a `pass_at`"))
    return [rate for name, rate in barred.items() if name in settings.check]


def _is_rate(metric: ScoreMetric, evidence: Evidence) -> bool:
    if metric.own or metric.settings.pass_at is not None:
        return True
    if not metric.scale.is_share:
        return False
    columns = [grades.metric_scores[metric.settings.name] for grades in evidence.runs.grades.values()]
    return all(isinstance(value, str) or value in (0, 1) for column in columns for value in column.values)
