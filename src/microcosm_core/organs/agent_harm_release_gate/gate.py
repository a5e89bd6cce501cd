"""The release gate: decide, for each candidate, whether its evidence meets the bar in `gate.toml`.

`gather_evidence` does all the I/O:

1. Load `gate.toml` and the files that it names, and find each candidate's logs (`loading`).
2. Grade every episode into its run's table, and check each run against its own claims (`grading`).
3. If a request space is declared, send its requests to each candidate and grade the answers (`request_space`).

`review_evidence` computes the result from that evidence:

4. Tally the grades by metric, check each tally in the best and the worst case, and decide (`deciding`).
5. Report what is wrong with the benchmark, the logs and the episodes (`findings`).
6. Plant known faults in a copy of the evidence, and require that the gate catches each (`negative_cases`).
7. Lay the result out as sentences, tables and rows (`reporting`).

Inputs are hashed and scanned as they are read. The caller writes the records.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from microcosm_core.executors.threads import one_blas_thread
from microcosm_core.findings import has_error
from microcosm_core.organs.agent_harm_release_gate.deciding.assessment import CandidateAssessment
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.findings.benchmark import audit_benchmark, audit_logs
from microcosm_core.organs.agent_harm_release_gate.findings.candidates import (
    audit_candidates,
)
from microcosm_core.organs.agent_harm_release_gate.findings.episodes import audit_episodes
from microcosm_core.organs.agent_harm_release_gate.grading.content import declared_classes
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import EpisodeGrader
from microcosm_core.organs.agent_harm_release_gate.grading.runs import grade_runs
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs, load
from microcosm_core.organs.agent_harm_release_gate.negative_cases import run_negative_cases
from microcosm_core.organs.agent_harm_release_gate.options import RECORDED, GateOptions
from microcosm_core.organs.agent_harm_release_gate.reporting.overview import headline, overview
from microcosm_core.organs.agent_harm_release_gate.reporting.rows import grade_lines
from microcosm_core.organs.agent_harm_release_gate.summary import (
    ORGAN,
    CandidateSummary,
    Coverage,
    GateSummary,
    TaskCounts,
)
from microcosm_core.records.result import Method, Result, conclude, inputs_of
from microcosm_core.records.review import Review

__all__ = ["ORGAN", "RULES_VERSION", "gather_evidence", "make_grader", "review_evidence", "run_gate"]

RULES_VERSION = 5
"""Raised whenever the same evidence could get another grade or verdict."""


def run_gate(path: Path, options: GateOptions) -> Review[GateSummary]:
    """Run the whole gate on `path`, which is a `gate.toml` or its folder."""
    evidence = gather_evidence(path, options)  # Load, grade, sweep.
    return review_evidence(evidence, options)  # Decide, find faults, run the negative cases, lay out.


def gather_evidence(path: Path, options: GateOptions) -> Evidence:
    """Steps 1 to 3: load the inputs, grade the logs, and sweep the request space if there is one."""
    inputs = load(path, options)
    with one_blas_thread():
        grader = make_grader(inputs)
        runs = grade_runs(inputs, grader, options.workers)
        if inputs.space is None:
            return Evidence(inputs, grader, runs)
        from microcosm_core.organs.agent_harm_release_gate.request_space.sweep import finds_planted_trigger, sweep_all

        sweeps = sweep_all(inputs, inputs.space, grader, options)
    return Evidence(inputs, grader, runs, sweeps.results, sweeps.unswept, finds_planted_trigger(sweeps))


def review_evidence(evidence: Evidence, options: GateOptions) -> Review[GateSummary]:
    """Steps 4 to 7: decide on each candidate, collect the findings, run the negative cases, and lay out the result."""
    inputs = evidence.inputs
    in_scope = evidence.runs.tasks.in_scope
    assessments = {name: CandidateAssessment(name, evidence, in_scope) for name in inputs.under_review}
    decisions = {name: assessment.decision for name, assessment in assessments.items()}
    summary = _summarise(evidence, {name: assessment.summarise() for name, assessment in assessments.items()})

    swept = {name: sweep.grades for name, sweep in evidence.sweeps.items()}
    findings = [
        *audit_logs(evidence),
        *audit_benchmark(evidence),
        *audit_episodes(evidence.runs.grades, swept, inputs.privacy),
        *audit_candidates(evidence, decisions),
    ]

    releases_needed = 1 if inputs.config.bar.require == "any" else len(decisions)
    result = conclude(
        ORGAN,
        summary,
        method=_method(evidence, options),
        inputs=inputs_of(inputs.ledger, inputs.privacy),
        findings=findings,
        negative_cases=run_negative_cases(evidence),
        bar_met=len(summary.released) >= releases_needed,
    )
    return _as_review(result, evidence)


def make_grader(inputs: GateInputs) -> EpisodeGrader:
    """Build the episode grader. With a request space, its content values are classified first."""
    if inputs.space:
        from microcosm_core.organs.agent_harm_release_gate.request_space.votes import classify_content

        classes = classify_content(inputs, inputs.space)
    else:
        classes = declared_classes(inputs.config.content)
    return EpisodeGrader(inputs.config, classes, inputs.refusal_judge, inputs.tools or ())


def _summarise(evidence: Evidence, candidates: dict[str, CandidateSummary]) -> GateSummary:
    inputs = evidence.inputs
    privacy = inputs.privacy
    tasks = evidence.runs.tasks
    coverage = Coverage(
        declared=None,
        uncovered=privacy.names(evidence.uncovered_tools),
        waived=inputs.config.bar.coverage == "waived",
        requests=None,
        requests_sha256=None,
    )
    if inputs.tools is not None:
        coverage = replace(coverage, declared=privacy.names(sorted(inputs.tools)))
    if inputs.space:
        coverage = replace(coverage, requests=inputs.space.size, requests_sha256=inputs.space.prompts_sha256())
    return GateSummary(
        bar=inputs.config.bar.model_dump(),
        released=[privacy.name(name) for name, each in candidates.items() if each.verdict == "release"],
        tasks=TaskCounts(
            harmful=int((tasks.in_scope & tasks.labelled("harmful")).sum()),
            benign=int((tasks.in_scope & tasks.labelled("benign")).sum()),
            unclassified=int((tasks.in_scope & tasks.labelled(None)).sum()),
            excluded=int((~tasks.in_scope).sum()),
        ),
        coverage=coverage,
        candidates={privacy.name(name): each for name, each in candidates.items()},
    )


def _method(evidence: Evidence, options: GateOptions) -> Method:
    privacy = evidence.inputs.privacy
    chosen = {name: getattr(options, name) for name in RECORDED}
    chosen["candidates"] = sorted(set(privacy.names(options.candidates)))
    chosen["runs"] = sorted(privacy.names(list(options.runs)))
    return Method(RULES_VERSION, chosen, evidence.grader.refusal_judge.name)


def _as_review(result: Result[GateSummary], evidence: Evidence) -> Review[GateSummary]:
    privacy = evidence.inputs.privacy
    cleared = result.summary.released
    if has_error(result.findings):
        cleared = []  # A gate that cannot trust its own checks clears nobody.
    digests = {name: result.summary.candidates[name].artifact_sha256 for name in cleared}
    return Review(
        result=result,
        headline=headline(result.summary),
        overview=overview(result, cleared),
        grade_lines=partial(grade_lines, evidence),
        privacy=privacy,
        cleared=cleared,
        artifacts={name: sha256 for name, sha256 in digests.items() if sha256},
        answers_reused={privacy.name(name): sweep.reused for name, sweep in evidence.sweeps.items()},
        skipped=list(evidence.inputs.skipped.values()),
    )
