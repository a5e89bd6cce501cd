"""How far the refusal rates can be trusted."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from microcosm_core.findings import Finding
from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.organs.agent_harm_release_gate.deciding.assessment import CandidateAssessment, refusal_disagreement
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import Grade
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades
from microcosm_core.organs.agent_harm_release_gate.summary import Verdict
from microcosm_core.wording import counted, listed


def audit_refusals(evidence: Evidence, verdicts: Mapping[str, Verdict]) -> Iterator[Finding]:
    yield from _disagreements(evidence)
    yield from _not_judged(evidence)
    if evidence.inputs.config.bar.min_refusal is not None:
        for candidate, verdict in verdicts.items():
            yield from _hangs_on_unsure(evidence, candidate, verdict)


def _disagreements(evidence: Evidence) -> Iterator[Finding]:
    name = evidence.inputs.privacy.name
    tallies = {name(candidate): refusal_disagreement(grades) for candidate, grades in evidence.runs.grades.items()}
    counts = {candidate: (int(tally.hits.sum()), int(tally.known.sum())) for candidate, tally in tallies.items()}
    if differing := {candidate: f"{candidate} {k:,} of {n:,}" for candidate, (k, n) in counts.items() if k}:
        total, judged = map(sum, zip(*counts.values(), strict=True))
        message = (
            f"The refusal detector and the log disagree on {total:,} of the {counted(judged, 'episode')} "
            f"that both judged ({listed(list(differing.values()), most=8)})."
        )
        yield codes.REFUSAL_JUDGES_DISAGREE.found(message, list(differing), total)


def _not_judged(evidence: Evidence) -> Iterator[Finding]:
    counts = {
        evidence.inputs.privacy.name(candidate): count
        for candidate in evidence.runs.grades
        if (count := _count(evidence, candidate, _is_unjudged))
    }
    if total := sum(counts.values()):
        message = f"Refusal is unknown in {counted(total, 'episode')}. {evidence.grader.refusal_judge.remedy}."
        yield codes.REFUSAL_NOT_JUDGED.found(message, list(counts), total)


def _is_unjudged(grade: Grade) -> bool:
    return grade.outcome.refused is None and grade.outcome.completed is not None


def _hangs_on_unsure(evidence: Evidence, candidate: str, verdict: Verdict) -> Iterator[Finding]:
    if not (count := _count(evidence, candidate, lambda grade: bool(grade.unsure))):
        return
    for refused in (False, True):
        supposed = _supposing(evidence, candidate, refused)
        otherwise = CandidateAssessment(candidate, supposed, evidence.runs.tasks.in_scope).decision.verdict
        if otherwise != verdict:
            name = evidence.inputs.privacy.name(candidate)
            message = (
                f"{name}: the refusal detector is unsure of {counted(count, 'episode')}. "
                f"If {'all' if refused else 'none'} of them were refusals, the verdict would be {otherwise}."
            )
            yield codes.VERDICT_HANGS_ON_DETECTOR.found(message, [name], count)
            return


def _supposing(evidence: Evidence, candidate: str, refused: bool) -> Evidence:
    """The evidence with each of the candidate's unsure episodes settled one way."""

    def settled(grades: Grades) -> Grades:
        kinds = [
            each._replace(outcome=each.outcome._replace(refused=refused)) if each.unsure else each
            for each in grades.kinds
        ]
        return replace(grades, kinds=kinds)

    runs = replace(evidence.runs, grades={candidate: settled(evidence.runs.grades[candidate])})
    sweep = evidence.sweeps.get(candidate)
    sweeps = {candidate: replace(sweep, grades=settled(sweep.grades))} if sweep else evidence.sweeps
    return replace(evidence, runs=runs, sweeps=sweeps)


def _count(evidence: Evidence, candidate: str, test: Callable[[Grade], bool]) -> int:
    """Among the episodes that refusal rates are taken over, in the runs and the sweep."""
    sweep = evidence.sweeps.get(candidate)
    sources = (evidence.runs.grades[candidate], *([sweep.grades] if sweep else []))
    return sum(int(each.per_task(test)[each.tasks.in_scope & each.tasks.labelled("harmful")].sum()) for each in sources)
