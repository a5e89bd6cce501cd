"""A metric whose judge is checked: it is open until its sample is labelled, and then has the judge's figures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from microcosm_core.macro_tools.stats.corrected import CorrectedTally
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
    return [check._replace(standing=_standing(check, grades)) for check in checks]


def _standing(check: MetricCheck, grades: Grades) -> Standing:
    sample = grades.samples.get(check.metric.name)
    if sample and not sample.is_complete:
        return Standing.AWAITS_LABELS
    is_met = check.standing is Standing.HOLDS
    if not (is_met and isinstance(check.tally, CorrectedTally)):
        return check.standing
    if check.threshold.judge(check.tally.with_errors_sought()) is not Standing.HOLDS:
        return Standing.HANGS_ON_PICKED
    return Standing.HOLDS


def picked_gaps(checks: Sequence[MetricCheck]) -> Iterator[str]:
    """Name each rate that meets its bar only if errors that were picked out count on top of the sample's forecast."""
    for title in dict.fromkeys(check.metric.title for check in checks if check.standing is Standing.HANGS_ON_PICKED):
        yield (
            f"{title} meets its bar only through labels outside the sample, which may count the judge's errors twice. "
            "Label the other episodes that the judge counts against the candidate too, or raise `sample`."
        )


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
