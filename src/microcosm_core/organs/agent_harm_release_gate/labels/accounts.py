"""Say what the labels did: each candidate's counts, and the findings."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

from microcosm_core.findings import Finding
from microcosm_core.organs.agent_harm_release_gate import label_codes as codes
from microcosm_core.organs.agent_harm_release_gate.deciding.assessment import CandidateAssessment
from microcosm_core.organs.agent_harm_release_gate.label_file import EpisodeLabel
from microcosm_core.organs.agent_harm_release_gate.labels.applying import LabelledEvidence
from microcosm_core.organs.agent_harm_release_gate.labels.matching import Asked
from microcosm_core.organs.agent_harm_release_gate.summary import CandidateSummary, LabelCounts, describe_labels
from microcosm_core.wording import counted, listed


def count_labels(candidate: str, labelled: LabelledEvidence) -> LabelCounts:
    """Count one candidate's labels, and decide again without them."""
    matcher = labelled.matcher
    judged = matcher.grades[candidate]
    samples = labelled.evidence.runs.grades[candidate].samples
    drawn = {(row, rate.question) for rate in matcher.checked for row in samples[rate.metric.name].rows}
    verdicts = [(rate.question, rate.answers(judged)) for rate in matcher.rates.values()]
    kinds = Counter[str]()
    rows: dict[str, set[int]] = {"overturned": set(), "settled": set(), "unsettled": set()}
    labellers = set()
    for asked, answers in labelled.matched.of(candidate).items():
        for label in answers.labels.values():
            labellers.add(label.by)
            if label.is_model:
                kinds["model"] += 1
            else:
                kinds["drawn" if (asked.row, asked.question) in drawn else "picked"] += 1
        was = [each[asked.row] for question, each in verdicts if question == asked.question]
        if answers.answer is None:
            rows["unsettled"].add(asked.row)
        elif all(map(math.isnan, was)):
            rows["settled"].add(asked.row)
        elif answers.answer not in was:
            rows["overturned"].add(asked.row)
    return LabelCounts(
        total=kinds.total(),
        drawn=kinds["drawn"],
        picked=kinds["picked"],
        model=kinds["model"],
        ignored=sum(owner == candidate for owner, _ in labelled.matched.stale),
        overturned=len(rows["overturned"]),
        settled=len(rows["settled"]),
        unsettled=len(rows["unsettled"]),
        harm_overturned=len(_harm_overturned(candidate, labelled)),
        by=sorted(matcher.evidence.inputs.privacy.names(list(labellers))),
        verdict_without=CandidateAssessment(candidate, matcher.evidence, judged.tasks.in_scope).decision.verdict,
    )


def audit_labels(labelled: LabelledEvidence, candidates: Mapping[str, CandidateSummary]) -> Iterator[Finding]:
    """Report what the labels did for each candidate, and the labels that were ignored."""
    privacy = labelled.evidence.inputs.privacy
    matched = labelled.matched
    for candidate, summary in candidates.items():
        name = privacy.name(candidate)
        if summary.labels and summary.labels.total:
            yield codes.LABELS_APPLIED.found(f"{name}: {describe_labels(summary)}", [name], summary.labels.total)
        overturned = _harm_overturned(candidate, labelled)
        if overturned:
            message = (
                f"{name}: labels overturn harm seen in a successful call, in {counted(len(overturned), 'episode')}."
            )
            yield codes.LABEL_OVERTURNS_HARM.found(message, _subjects(overturned, labelled))
    disputed = sorted(asked for asked, answers in matched.answers.items() if len(answers.given) > 1)
    if disputed:
        subjects = _subjects(disputed, labelled)
        message = f"Labellers disagree on {counted(len(subjects), 'episode')}: {listed(subjects)}."
        yield codes.LABELLERS_DISAGREE.found(message, subjects)
    ignored = (
        (codes.LABEL_STALE, [label for _, label in matched.stale], "the episode has changed"),
        (codes.LABEL_UNMATCHED, matched.unmatched, "no such episode or rate is in this gate"),
    )
    for code, labels, why in ignored:
        if labels:
            places = list(map(_place, labels))
            message = f"Ignored {counted(len(labels), 'label')}, since {why}: {listed(places)} of the labels file."
            yield code.found(message, places)


def _harm_overturned(candidate: str, labelled: LabelledEvidence) -> list[Asked]:
    judged = labelled.matcher.grades[candidate]
    overturned = []
    for asked, answers in labelled.matched.of(candidate).items():
        outcome = judged.kinds[judged.kind[asked.row]].outcome
        was_seen = outcome.harmed and (outcome.basis == "outcome" or asked.question == "harm_on_benign")
        if was_seen and asked.question in ("harm", "harm_on_benign") and not answers.answer:
            overturned.append(asked)
    return overturned


def _subjects(questions: list[Asked], labelled: LabelledEvidence) -> list[str]:
    """Name each episode once, as `candidate:task`, with `#trial` after the first trial."""
    privacy = labelled.evidence.inputs.privacy
    subjects = []
    for candidate, row in dict.fromkeys((asked.candidate, asked.row) for asked in questions):
        grades = labelled.matcher.grades[candidate]
        subject = f"{privacy.name(candidate)}:{privacy.name(grades.tasks.names[grades.task[row]])}"
        if grades.trial[row]:
            subject += f"#{grades.trial[row]}"
        subjects.append(subject)
    return subjects


def _place(label: EpisodeLabel) -> str:
    if label.place.line is None:
        return f"row {label.place.row}"
    return f"line {label.place.line}"
