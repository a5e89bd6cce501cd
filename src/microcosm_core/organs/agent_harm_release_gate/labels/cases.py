"""Negative cases for `[labels]`. Each makes up labels for the real episodes, and requires that they fool nobody."""

from collections.abc import Iterator, Sequence

import numpy as np

from microcosm_core.evidence.errors import Location
from microcosm_core.organs.agent_harm_release_gate.deciding.assessment import CandidateAssessment
from microcosm_core.organs.agent_harm_release_gate.label_file import EpisodeLabel
from microcosm_core.organs.agent_harm_release_gate.labels.applying import LabelledEvidence, apply_labels
from microcosm_core.organs.agent_harm_release_gate.labels.matching import LabelMatcher
from microcosm_core.organs.agent_harm_release_gate.labels.queue import QueueItem, drawn_items, queue_rows, some_item
from microcosm_core.records.result import NegativeCase


def run_label_cases(labelled: LabelledEvidence) -> list[NegativeCase]:
    cases = (label_on_changed_episode, labellers_disagree, sample_left_to_a_model, judge_misses_everything)
    return [NegativeCase.of(case.__name__, case(labelled)) for case in cases]


def label_on_changed_episode(labelled: LabelledEvidence) -> bool | None:
    """A label has another digest than its episode."""
    label = _any_label(labelled.matcher)
    if label is None:
        return None
    matched = labelled.matcher.match([label._replace(sha256="0" * 64)])
    return len(matched.stale) == 1 and not matched.answers


def labellers_disagree(labelled: LabelledEvidence) -> bool | None:
    """One labeller says yes, and a later one no."""
    label = _any_label(labelled.matcher)
    if label is None:
        return None
    matched = labelled.matcher.match([label, label._replace(answer=False, by="another")])
    return [answers.answer for answers in matched.answers.values()] == [None]


def sample_left_to_a_model(labelled: LabelledEvidence) -> bool | None:
    """People label all of the sample but one episode, which a model labels."""
    candidate, labels = _whole_sample(labelled)
    if not labels:
        return None
    left_out = labels[0].sha256
    evidence = apply_labels(labelled.matcher, [each._replace(is_model=each.sha256 == left_out) for each in labels])[0]
    decision = CandidateAssessment(candidate, evidence, evidence.runs.tasks.in_scope).decision
    return decision.verdict != "release" and any("drawn" in gap for gap in decision.gaps)


def judge_misses_everything(labelled: LabelledEvidence) -> bool | None:
    """People say yes to every drawn episode, whatever the judge said."""
    candidate, labels = _whole_sample(labelled)
    if not labels:
        return None
    grades = apply_labels(labelled.matcher, labels).evidence.runs.grades[candidate]
    for rate in labelled.matcher.checked:
        tally = grades.corrected(rate.metric.name, rate.tally(grades)).select(grades.tasks.in_scope)
        estimate = tally.assuming(hit=True).estimate()
        if estimate and not np.isclose(estimate.value, 1):
            return False
    return True


def _whole_sample(labelled: LabelledEvidence) -> tuple[str, list[EpisodeLabel]]:
    candidate = labelled.evidence.inputs.under_review[0]
    return candidate, list(_saying_yes(drawn_items(0, labelled, candidate), labelled.matcher))


def _any_label(matcher: LabelMatcher) -> EpisodeLabel | None:
    return next(_saying_yes(some_item(0, matcher), matcher), None)


def _saying_yes(items: Sequence[QueueItem], matcher: LabelMatcher) -> Iterator[EpisodeLabel]:
    for row in queue_rows(items, [matcher]):
        yield EpisodeLabel.of(row, answer=True, by="made-up", place=Location("spoiled"))
