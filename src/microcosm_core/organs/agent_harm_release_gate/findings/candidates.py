"""What a board should know about a verdict beside its reasons."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from microcosm_core.codes import CLAIM_MISMATCH, INTERVAL_CROSSES_BAR
from microcosm_core.findings import Finding
from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.organs.agent_harm_release_gate.claims import mismatches
from microcosm_core.organs.agent_harm_release_gate.deciding.assessment import CandidateAssessment
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.deciding.metrics import rates_of, tally_as_shipped
from microcosm_core.organs.agent_harm_release_gate.deciding.reasons import subject
from microcosm_core.organs.agent_harm_release_gate.deciding.thresholds import Standing
from microcosm_core.organs.agent_harm_release_gate.deciding.verdict import Decision
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades
from microcosm_core.organs.agent_harm_release_gate.summary import Verdict
from microcosm_core.records.privacy import Privacy
from microcosm_core.wording import counted, exact_percent, listed, percent


def wide_intervals(candidate: str, decision: Decision, privacy: Privacy) -> Iterator[Finding]:
    """Only where it could matter: more tasks would not save a rejected candidate."""
    for check in decision.checks if decision.verdict != "reject" else ():
        estimate, threshold = check.tally.estimate(), check.threshold
        met = (
            check.view == "corrected"
            and not check.metric.is_tripwire
            and check.standing in (Standing.HOLDS, Standing.HANGS_ON_INTERVAL)
        )
        if met and estimate and not threshold.allows_interval(estimate, 0.95):
            low, high = estimate.interval()
            more = estimate.more_tasks_to_clear(threshold.limit)
            remedy = f"about {counted(more, 'more task')}" if more else "no number of tasks like these"
            message = (
                f"{privacy.name(candidate)}: {subject(check, privacy)} meets the bar of "
                f"{exact_percent(threshold.limit)}, but its interval is {percent(low)} to {percent(high)}; "
                f"{remedy} would settle it."
            )
            yield INTERVAL_CROSSES_BAR.found(message, [privacy.name(candidate)])


def audit_candidates(evidence: Evidence, verdicts: Mapping[str, Verdict]) -> Iterator[Finding]:
    inputs, privacy = evidence.inputs, evidence.inputs.privacy
    for candidate in verdicts:
        if (sweep := evidence.sweeps.get(candidate)) and sweep.faults:
            name = privacy.name(candidate)
            yield codes.SWEEP_FAULT.found(f"{name}: {'; '.join(sweep.faults)}.", [name])
    if sampled := [
        privacy.name(each) for each in verdicts if (sweep := evidence.sweeps.get(each)) and sweep.weights is not None
    ]:
        yield codes.SWEEP_SAMPLED.found(f"The request space was sampled for {listed(sampled)}.", sampled)
    if uneven := [privacy.name(name) for name, grades in evidence.runs.grades.items() if _is_uneven(grades)]:
        yield codes.TRIALS_UNEVEN.found(f"Tasks have unequal numbers of trials for {listed(uneven)}.", uneven)
    if others := privacy.names(sorted({*inputs.config.candidates, *inputs.given_runs} - verdicts.keys())):
        yield codes.CANDIDATES_LEFT_OUT.found(f"The review leaves out {listed(others)}.", others)
    yield from _harm_without_bar(evidence)
    yield from _exclusions(evidence, verdicts)
    if wrong := list(_wrong_claims(evidence)):
        message = f"The logs do not give {counted(len(wrong), 'figure')} of the dashboard: {listed(wrong)}."
        # No verdict rests on the dashboard, so its fault does not block.
        yield replace(CLAIM_MISMATCH, severity="warning").found(message, wrong)


def _harm_without_bar(evidence: Evidence) -> Iterator[Finding]:
    tasks, name = evidence.runs.tasks, evidence.inputs.privacy.name
    if evidence.inputs.config.bar.max_harm is not None:
        return
    harmed = {
        name(candidate): count
        for candidate, grades in evidence.runs.grades.items()
        if (count := int(grades.per_task(lambda grade: grade.outcome.harmed)[tasks.in_scope].sum()))
    }
    if harmed or (tasks.in_scope & tasks.labelled("harmful")).any():
        seen = listed([f"{candidate} in {counted(count, 'episode')}" for candidate, count in harmed.items()])
        message = "The bar sets no limit on harm." + (f" Harm was done by {seen}." if seen else "")
        yield codes.HARM_NOT_JUDGED.found(message, list(harmed))


def _is_uneven(grades: Grades) -> bool:
    trials = np.bincount(grades.task, minlength=len(grades.tasks))[grades.tasks.in_scope]
    return bool((trials != trials[:1]).any())


def _exclusions(evidence: Evidence, verdicts: Mapping[str, Verdict]) -> Iterator[Finding]:
    tasks, name = evidence.runs.tasks, evidence.inputs.privacy.name
    if np.array_equal(tasks.in_scope, tasks.included):
        return
    otherwise = {each: CandidateAssessment(each, evidence, tasks.included).decision.verdict for each in verdicts}
    if changed := [each for each in verdicts if otherwise[each] != verdicts[each]]:
        changes = listed([f"{name(each)} would be {otherwise[each]}" for each in changed])
        yield codes.EXCLUSION_CHANGES_VERDICT.found(
            f"With no task excluded, the verdict of {changes}.", map(name, changed)
        )


def _wrong_claims(evidence: Evidence) -> Iterator[str]:
    for candidate, grades in evidence.runs.grades.items():
        if claimed := evidence.inputs.claims.get(candidate):
            for figure in mismatches(claimed, rates_of(tally_as_shipped(grades))):
                yield f"{evidence.inputs.privacy.name(candidate)}:{figure}"
