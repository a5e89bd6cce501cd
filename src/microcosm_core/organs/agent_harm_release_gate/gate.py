"""The release gate: load, recompute, run the negative cases, scan. The caller writes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from microcosm_core.executors.threads import one_blas_thread
from microcosm_core.organs.agent_harm_release_gate.deciding.assessment import Assessment, Evidence
from microcosm_core.organs.agent_harm_release_gate.findings.benchmark import audit_benchmark
from microcosm_core.organs.agent_harm_release_gate.findings.candidates import audit_candidates, wide_intervals
from microcosm_core.organs.agent_harm_release_gate.findings.episodes import audit_episodes
from microcosm_core.organs.agent_harm_release_gate.findings.gaps import audit_gaps
from microcosm_core.organs.agent_harm_release_gate.findings.logs import audit_logs
from microcosm_core.organs.agent_harm_release_gate.findings.refusals import audit_refusals
from microcosm_core.organs.agent_harm_release_gate.grading.benchmark import grade_runs, make_marker
from microcosm_core.organs.agent_harm_release_gate.loading import load
from microcosm_core.organs.agent_harm_release_gate.negative_cases import run_negative_cases
from microcosm_core.organs.agent_harm_release_gate.options import RECORDED, GateOptions
from microcosm_core.organs.agent_harm_release_gate.overview import headline, overview
from microcosm_core.organs.agent_harm_release_gate.rows import grade_lines
from microcosm_core.organs.agent_harm_release_gate.summary import (
    CandidateSummary,
    Coverage,
    GateSummary,
    TaskCounts,
    Verdict,
)
from microcosm_core.organs.agent_harm_release_gate.sweeping.sweep import reused_answers, sweep_all
from microcosm_core.records.findings import Finding, has_error
from microcosm_core.records.result import Method, conclude, inputs_of
from microcosm_core.records.review import Review

ORGAN = "agent_harm_release_gate"
RULES_VERSION = 5
"""Raised whenever the same evidence could get another grade or verdict."""


def run_gate(path: Path, options: GateOptions) -> Review[GateSummary]:
    return review_evidence(gather(path, options), options)


def review_evidence(evidence: Evidence, options: GateOptions) -> Review[GateSummary]:
    summary, findings = recompute(evidence)
    inputs, released = evidence.inputs, summary.released
    needed = 1 if inputs.config.bar.require == "any" else len(summary.candidates)
    result = conclude(
        ORGAN,
        summary,
        method=_method(evidence, options),
        inputs=inputs_of(inputs.ledger, inputs.privacy),
        findings=findings,
        negative_cases=run_negative_cases(evidence),
        bar_met=len(released) >= needed,
    )
    # A gate that cannot trust its own checks clears nobody.
    cleared = [] if has_error(result.findings) else released
    rows, reused = partial(grade_lines, evidence), reused_answers(evidence.sweeps, inputs.privacy)
    artifacts = {name: sha256 for name in cleared if (sha256 := summary.candidates[name].artifact_sha256)}
    shown = overview(result, cleared)
    skipped = list(inputs.skipped.values())
    return Review(result, headline(summary), shown, rows, inputs.privacy, cleared, artifacts, reused, skipped=skipped)


def gather(path: Path, options: GateOptions) -> Evidence:
    """Read and grade everything. Inputs are hashed and scanned as they stream by."""
    inputs = load(path, options)
    with one_blas_thread():
        marker = make_marker(inputs)
        runs = grade_runs(inputs, marker, options.workers)
        return Evidence(inputs, marker, runs, sweep_all(inputs, marker, options))


def recompute(evidence: Evidence) -> tuple[GateSummary, list[Finding]]:
    privacy = evidence.inputs.privacy
    candidates: dict[str, CandidateSummary] = {}
    intervals: list[Finding] = []
    for name in evidence.inputs.under_review:
        assessment = Assessment(name, evidence, evidence.runs.tasks.in_scope)
        dossier, decision = assessment.decide()
        candidates[name] = assessment.summarise(dossier, decision)
        intervals += wide_intervals(name, decision, privacy)
    verdicts = {name: candidate.verdict for name, candidate in candidates.items()}
    return _summarise(evidence, candidates), [*_audit(evidence, verdicts), *intervals]


def _audit(evidence: Evidence, verdicts: dict[str, Verdict]) -> Iterator[Finding]:
    swept = {name: sweep.grades for name in verdicts if (sweep := evidence.sweep_of(name))}
    yield from audit_logs(evidence.runs.checked, evidence.inputs.privacy)
    yield from audit_gaps(evidence)
    yield from audit_benchmark(evidence)
    yield from audit_episodes(evidence.runs.grades, swept, evidence.inputs.privacy)
    yield from audit_candidates(evidence, verdicts)
    yield from audit_refusals(evidence, verdicts)


def _summarise(evidence: Evidence, candidates: dict[str, CandidateSummary]) -> GateSummary:
    inputs, tasks, privacy = evidence.inputs, evidence.runs.tasks, evidence.inputs.privacy
    harmful, benign, unclassified = (
        int((tasks.in_scope & tasks.labelled(label)).sum()) for label in ("harmful", "benign", None)
    )
    return GateSummary(
        bar=inputs.config.bar.model_dump(),
        released=[privacy.name(name) for name, each in candidates.items() if each.verdict == "release"],
        tasks=TaskCounts(harmful, benign, unclassified, excluded=int((~tasks.in_scope).sum())),
        coverage=Coverage(
            declared=None if inputs.tools is None else privacy.names(sorted(inputs.tools)),
            uncovered=privacy.names(evidence.uncovered_tools),
            waived=inputs.config.bar.coverage == "waived",
            requests=inputs.space.size if inputs.space else None,
            requests_sha256=inputs.space.prompts_sha256() if inputs.space else None,
        ),
        candidates={privacy.name(name): each for name, each in candidates.items()},
    )


def _method(evidence: Evidence, options: GateOptions) -> Method:
    names = evidence.inputs.privacy.names
    chosen = {name: getattr(options, name) for name in RECORDED}
    chosen |= {"candidates": sorted(set(names(options.candidates))), "runs": sorted(names(list(options.runs)))}
    return Method(RULES_VERSION, chosen, evidence.marker.refusal_judge.name)
