"""A metric whose judge is checked: it is open until its sample is labelled, and then has the judge's figures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from microcosm_core.macro_tools.stats.rates import Integers, Mask
from microcosm_core.organs.agent_harm_release_gate.deciding.metrics import GateMetric
from microcosm_core.organs.agent_harm_release_gate.deciding.scores import ScoreMetric
from microcosm_core.organs.agent_harm_release_gate.deciding.thresholds import Scale, Standing
from microcosm_core.organs.agent_harm_release_gate.deciding.verdict import MetricCheck
from microcosm_core.organs.agent_harm_release_gate.grading.grades import DrawnSample, Grades
from microcosm_core.organs.agent_harm_release_gate.summary import JudgeCheck, MetricResult
from microcosm_core.wording import counted


def awaiting_labels(checks: Sequence[MetricCheck], grades: Grades) -> list[MetricCheck]:
    """The checks, with none met or failed on the word of a judge that is still to be checked."""
    waiting = {name for name, sample in grades.samples.items() if not sample.is_complete}
    return [
        check._replace(standing=Standing.AWAITS_LABELS) if check.metric.name in waiting else check for check in checks
    ]


def sample_gaps(metrics: Sequence[GateMetric | ScoreMetric], grades: Grades) -> Iterator[str]:
    """Say of each sample that is not complete how much is left."""
    for metric in metrics:
        sample = grades.samples.get(metric.name)
        if sample and not sample.is_complete:
            yield (
                f"{metric.title} is open until its judge is checked: people have labelled {sample.answered:,} of "
                f"{counted(len(sample.rows), 'drawn episode')}. Run `microcosm review` to label the rest."
            )


def with_judge(
    summary: MetricResult, sample: DrawnSample | None, tasks: Mask | Integers, *, is_whole: bool
) -> MetricResult:
    """Add the judge's own rate on these tasks; and for the whole metric, how the judge did."""
    if sample is None:
        return summary
    recorded = Scale().recorded
    unadjusted = sample.unadjusted.select(tasks).rate().value
    if not is_whole:
        return replace(summary, unadjusted=unadjusted)
    judge = JudgeCheck(sample.answered, sensitivity=None, specificity=None, sample=len(sample.rows))
    if sample.is_complete:
        sensitivity, specificity = sample.units.accuracy()
        judge = replace(judge, sensitivity=recorded(sensitivity), specificity=recorded(specificity))
    return replace(summary, unadjusted=unadjusted, judge=judge)
