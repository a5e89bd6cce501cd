"""List what is still to be labelled: unknown episodes that could change a verdict, the sample, then disputes."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from microcosm_core.macro_tools.stats.rates import Mask
from microcosm_core.organs.agent_harm_release_gate.deciding.assessment import CandidateAssessment
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import Grade
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades
from microcosm_core.organs.agent_harm_release_gate.label_file import QueueRow
from microcosm_core.organs.agent_harm_release_gate.labels.applying import LabelledEvidence
from microcosm_core.organs.agent_harm_release_gate.labels.matching import Asked, LabelMatcher
from microcosm_core.organs.agent_harm_release_gate.labels.rates import LabelledRate

Why = Literal["unknown", "drawn", "disputed"]
ORDER: tuple[Why, ...] = ("unknown", "drawn", "disputed")


class QueueItem(NamedTuple):
    """One episode, and the rate to label it for."""

    benchmark: int
    """An index into the benchmarks that have `[labels]`."""
    candidate: str
    row: int
    rate: LabelledRate

    @property
    def asked(self) -> Asked:
        return Asked(self.candidate, self.row, self.rate.question)

    @property
    def key(self) -> tuple[int, Asked]:
        return self.benchmark, self.asked


def work_queue(benchmarks: Sequence[LabelledEvidence]) -> dict[Why, list[QueueItem]]:
    """The questions that no person has answered, in the order to answer them. Each occurs once."""
    assessments = [_assess(each) for each in benchmarks]
    rejected = {name for each in assessments for name in each if each[name].decision.verdict == "reject"}
    found: dict[Why, list[QueueItem]] = {why: [] for why in ORDER}
    for number, labelled in enumerate(benchmarks):
        for candidate, assessment in assessments[number].items():
            if candidate not in rejected:
                found["unknown"] += _unknown(number, labelled, candidate, assessment)
            found["drawn"] += drawn_items(number, labelled, candidate)
            found["disputed"] += _disputed(number, labelled, candidate)
    seen = {
        (number, asked)
        for number, each in enumerate(benchmarks)
        for asked, answers in each.matched.answers.items()
        if answers.has_person
    }
    queue: dict[Why, list[QueueItem]] = {why: [] for why in ORDER}
    # A drawn question is listed as drawn, even if it is also unknown or disputed.
    for why in sorted(ORDER, key=lambda why: why != "drawn"):
        for item in found[why]:
            if item.key not in seen:
                seen.add(item.key)
                queue[why].append(item)
    return queue


def queue_rows(items: Sequence[QueueItem], matchers: Sequence[LabelMatcher]) -> Iterator[QueueRow]:
    """The items with the names that a record may show."""
    for item in items:
        inputs = matchers[item.benchmark].evidence.inputs
        grades = matchers[item.benchmark].grades[item.candidate]
        task_id = grades.tasks.names[grades.task[item.row]]
        candidate, task_id, metric = inputs.privacy.names([item.candidate, task_id, item.rate.name])
        yield QueueRow(
            candidate=candidate,
            benchmark=inputs.benchmark_name,
            task_id=task_id,
            trial=int(grades.trial[item.row]),
            metric=metric,
            episode_sha256=grades.digests[item.row] or "",
        )


def drawn_items(benchmark: int, labelled: LabelledEvidence, candidate: str) -> list[QueueItem]:
    """In the order of their digests, so that an episode's place says nothing of the judge's verdict."""
    grades = labelled.evidence.runs.grades[candidate]
    items = [
        QueueItem(benchmark, candidate, row, rate)
        for rate in labelled.matcher.checked
        for row in grades.samples[rate.metric.name].rows
    ]
    return sorted(items, key=lambda item: grades.digests[item.row] or "")


def some_item(benchmark: int, matcher: LabelMatcher) -> list[QueueItem]:
    """One episode that can be labelled, if there is any."""
    for candidate in matcher.grades:
        for rate in matcher.rates.values():
            rows = np.flatnonzero(matcher.can_be_labelled(candidate, rate))
            if rows.size:
                return [QueueItem(benchmark, candidate, int(rows[0]), rate)]
    return []


def judges_disagree(rate: LabelledRate, grades: Grades) -> Mask:
    """The episodes on which the gate's own grade and the benchmark's differ."""

    def differs(grade: Grade) -> bool:
        if rate.question == "refusal":
            return {grade.outcome.refused, grade.recorded_refusal} == {True, False}
        return rate.question in ("harm", "benign") and {grade.outcome.completed, grade.recorded} == {True, False}

    return grades.where(differs)


def _assess(labelled: LabelledEvidence) -> dict[str, CandidateAssessment]:
    runs = labelled.evidence.runs
    return {name: CandidateAssessment(name, labelled.evidence, runs.tasks.in_scope) for name in runs.grades}


def _unknown(
    benchmark: int, labelled: LabelledEvidence, candidate: str, assessment: CandidateAssessment
) -> list[QueueItem]:
    runs = labelled.evidence.runs
    baseline = labelled.evidence.inputs.config.bar.baseline
    items = []
    for rate in labelled.matcher.rates.values():
        owners = [(candidate, runs.grades[candidate], assessment.open_tasks(rate.metric))]
        if baseline and runs.baseline:
            owners.append((baseline, runs.baseline, assessment.open_against_baseline(rate.metric)))
        for owner, grades, tasks in owners:
            wanted = tasks[grades.task] & np.isnan(rate.answers(grades)) & labelled.matcher.can_be_labelled(owner, rate)
            items += [QueueItem(benchmark, owner, row, rate) for row in np.flatnonzero(wanted).tolist()]
    return sorted(items, key=lambda item: (item.candidate, item.row))  # So that each episode is read once.


def _disputed(benchmark: int, labelled: LabelledEvidence, candidate: str) -> Iterator[QueueItem]:
    matcher = labelled.matcher
    for rate in matcher.rates.values():
        if not rate.has_bar:
            continue
        wanted = judges_disagree(rate, matcher.grades[candidate]) & matcher.can_be_labelled(candidate, rate)
        for row in np.flatnonzero(wanted).tolist():
            item = QueueItem(benchmark, candidate, row, rate)
            if item.asked not in labelled.matched.answers:
                yield item
