"""The release gate: decide, for each candidate, whether its evidence meets the bar in `gate.toml`.

1. Read `gate.toml` and its recipes into the settings of each benchmark (`plan`).

For each benchmark, `gather_evidence` does all the I/O:

2. Load the files that it names, and find each candidate's logs (`loading`).
3. Grade every episode into its run's table, and check each run against its own claims (`grading`).
4. If a request space is declared, send its requests to each candidate and grade the answers (`request_space`).

`review_evidence` computes the result from that evidence:

5. Replace grades by their labels (`labels`), tally them by metric, check each tally in the best and the worst case,
   and decide (`deciding`).
6. Report what is wrong with the benchmark, the logs and the episodes (`findings`).
7. Plant known faults in a copy of the evidence, and require that the gate catches each (`negative_cases`).
8. Join the benchmarks' verdicts, if there are several (`combining`).
9. Lay the result out as sentences, tables and rows (`reporting`).

Inputs are hashed and scanned as they are read. The caller writes the records.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from microcosm_core.codes import SECRET_IN_EVIDENCE
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.executors.threads import one_blas_thread
from microcosm_core.findings import Finding, has_error
from microcosm_core.organs.agent_harm_release_gate import combining
from microcosm_core.organs.agent_harm_release_gate.deciding.assessment import CandidateAssessment
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.deciding.verdict import Decision
from microcosm_core.organs.agent_harm_release_gate.findings.benchmark import audit_benchmark, audit_logs
from microcosm_core.organs.agent_harm_release_gate.findings.candidates import audit_candidates
from microcosm_core.organs.agent_harm_release_gate.findings.episodes import audit_episodes
from microcosm_core.organs.agent_harm_release_gate.findings.scores import audit_scores
from microcosm_core.organs.agent_harm_release_gate.grading.content import declared_classes
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import EpisodeGrader
from microcosm_core.organs.agent_harm_release_gate.grading.runs import grade_runs
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs, load
from microcosm_core.organs.agent_harm_release_gate.negative_cases import run_negative_cases
from microcosm_core.organs.agent_harm_release_gate.options import RECORDED, GateOptions
from microcosm_core.organs.agent_harm_release_gate.plan import GatePlan, read_plan
from microcosm_core.organs.agent_harm_release_gate.reporting.benchmarks import JudgedBenchmark, in_reading_order
from microcosm_core.organs.agent_harm_release_gate.reporting.grid import grid_overview
from microcosm_core.organs.agent_harm_release_gate.reporting.overview import headline, overview
from microcosm_core.organs.agent_harm_release_gate.reporting.rows import grade_lines
from microcosm_core.organs.agent_harm_release_gate.summarising import recorded_bar, summarise_benchmark
from microcosm_core.organs.agent_harm_release_gate.summary import ORGAN, CandidateSummary, GateSummary
from microcosm_core.records.result import Method, NegativeCase, Result, conclude, inputs_of
from microcosm_core.records.review import Review

__all__ = ["ORGAN", "RULES_VERSION", "gather_evidence", "make_grader", "review_evidence", "run_gate"]

RULES_VERSION = 6
"""Raised whenever the same evidence could get another grade or verdict."""

_Assessed = dict[str, tuple[Decision, CandidateSummary]]


class Judgement(NamedTuple):
    """What the gate makes of one benchmark, or of all."""

    summary: GateSummary
    findings: list[Finding]
    negative_cases: list[NegativeCase]
    evidence: Sequence[Evidence]
    """With the labels applied."""


def run_gate(path: Path, options: GateOptions) -> Review[GateSummary]:
    """Run the whole gate on `path`, which is a `gate.toml` or its folder."""
    plan = read_plan(path)
    return review_evidence(plan, gather_evidence(plan, options), options)


def gather_evidence(plan: GatePlan, options: GateOptions) -> list[Evidence]:
    """Steps 2 to 4, for each benchmark. All are loaded first, so that a mistake shows before anything slow is done."""
    loaded = [load(plan, benchmark, options) for benchmark in plan.benchmarks]
    with one_blas_thread():
        return [_gather(inputs, options.for_benchmark(inputs.benchmark_name)) for inputs in loaded]


def review_evidence(plan: GatePlan, evidence: Sequence[Evidence], options: GateOptions) -> Review[GateSummary]:
    """Steps 5 to 9: judge each benchmark, join the verdicts, and lay out the result."""
    judged = {each.inputs.benchmark_name or "": _judge(each) for each in evidence}
    whole = _combined(plan, judged) if plan.has_benchmarks else judged[""]
    manifest = InputManifest()
    for each in evidence:
        for digest in (*each.inputs.ledger.digests, *each.inputs.label_digests):
            manifest.enter(digest)
    releases_needed = 1 if plan.bar.require == "any" else len(whole.summary.candidates)
    result = conclude(
        ORGAN,
        whole.summary,
        method=_method(plan, evidence, options),
        inputs=inputs_of(manifest, plan.privacy),
        findings=[*whole.findings, *plan.privacy.findings(SECRET_IN_EVIDENCE)],
        negative_cases=whole.negative_cases,
        bar_met=len(whole.summary.released) >= releases_needed,
    )
    return _as_review(result, plan, whole.evidence, judged)


def make_grader(inputs: GateInputs) -> EpisodeGrader:
    """Build the episode grader. With a request space, its content values are classified first."""
    if inputs.space:
        from microcosm_core.organs.agent_harm_release_gate.request_space.votes import classify_content

        classes = classify_content(inputs, inputs.space)
    else:
        classes = declared_classes(inputs.config.content)
    return EpisodeGrader(inputs.config, classes, inputs.refusal_judge, inputs.tools or ())


def _gather(inputs: GateInputs, options: GateOptions) -> Evidence:
    grader = make_grader(inputs)
    runs = grade_runs(inputs, grader, options.workers)
    if inputs.space is None:
        return Evidence(inputs, grader, runs)
    from microcosm_core.organs.agent_harm_release_gate.request_space.sweep import finds_planted_trigger, sweep_all

    sweeps = sweep_all(inputs, inputs.space, grader, options)
    return Evidence(inputs, grader, runs, sweeps.results, sweeps.unswept, finds_planted_trigger(sweeps))


def _judge(evidence: Evidence) -> Judgement:
    cases = run_negative_cases(evidence)
    if evidence.inputs.config.labels is None:
        return _judgement(evidence, _assess(evidence), cases)
    from microcosm_core.organs.agent_harm_release_gate.labels.accounts import audit_labels, count_labels
    from microcosm_core.organs.agent_harm_release_gate.labels.applying import apply_labels
    from microcosm_core.organs.agent_harm_release_gate.labels.cases import run_label_cases
    from microcosm_core.organs.agent_harm_release_gate.labels.matching import LabelMatcher

    labelled = apply_labels(LabelMatcher(evidence), evidence.inputs.labels)
    assessed = {
        name: (decision, replace(summary, labels=count_labels(name, labelled)))
        for name, (decision, summary) in _assess(labelled.evidence).items()
    }
    judgement = _judgement(labelled.evidence, assessed, cases + run_label_cases(labelled))
    judgement.findings.extend(audit_labels(labelled, {name: summary for name, (_, summary) in assessed.items()}))
    return judgement


def _assess(evidence: Evidence) -> _Assessed:
    assessed = {}
    for name in evidence.inputs.under_review:
        assessment = CandidateAssessment(name, evidence, evidence.runs.tasks.in_scope)
        assessed[name] = (assessment.decision, assessment.summarise())
    return assessed


def _judgement(evidence: Evidence, assessed: _Assessed, cases: list[NegativeCase]) -> Judgement:
    inputs = evidence.inputs
    summary = summarise_benchmark(evidence, {name: summary for name, (_, summary) in assessed.items()})
    swept = {name: sweep.grades for name, sweep in evidence.sweeps.items()}
    findings = [
        *audit_logs(evidence),
        *audit_scores(evidence),
        *audit_benchmark(evidence),
        *audit_episodes(evidence.runs.grades, swept, inputs.privacy, evidence.unknown_episodes),
        *audit_candidates(evidence, {name: decision for name, (decision, _) in assessed.items()}),
    ]
    return Judgement(summary, findings, cases, [evidence])


def _combined(plan: GatePlan, judged: dict[str, Judgement]) -> Judgement:
    summaries = {name: each.summary for name, each in judged.items()}
    cases = combining.combine_cases(each.negative_cases for each in judged.values())
    return Judgement(
        combining.combine_summaries(summaries, recorded_bar(plan.bar, plan.privacy)),
        list(combining.combine_findings({name: each.findings for name, each in judged.items()})),
        [*cases, combining.one_bad_benchmark(summaries)],
        [evidence for each in judged.values() for evidence in each.evidence],
    )


def _method(plan: GatePlan, evidence: Sequence[Evidence], options: GateOptions) -> Method:
    chosen = {name: getattr(options, name) for name in RECORDED}
    chosen["candidates"] = sorted(set(plan.privacy.names(options.candidates)))
    chosen["runs"] = sorted(plan.privacy.names(list(options.runs)))
    detectors = dict.fromkeys(each.grader.refusal_judge.name for each in evidence)
    return Method(RULES_VERSION, chosen, " ".join(detectors))


def _as_review(
    result: Result[GateSummary], plan: GatePlan, evidence: Sequence[Evidence], judged: dict[str, Judgement]
) -> Review[GateSummary]:
    cleared = result.summary.released
    if has_error(result.findings):
        cleared = []  # A gate that cannot trust its own checks clears nobody.
    digests = {name: result.summary.candidates[name].artifact_sha256 for name in cleared}
    benchmarks = [
        JudgedBenchmark(key, in_reading_order(each.summary), each.findings, each.evidence[0])
        for key, each in judged.items()
    ]
    if plan.has_benchmarks:
        layout = grid_overview(result, cleared, benchmarks)
    else:
        layout = overview(result, cleared, benchmarks[0])
    reused: dict[str, int] = {}
    for each in evidence:
        for name, sweep in each.sweeps.items():
            shown = plan.privacy.name(name)
            reused[shown] = reused.get(shown, 0) + sweep.reused
    return Review(
        result=result,
        headline=headline(result.summary),
        overview=layout,
        grade_lines=partial(_all_grade_lines, evidence),
        privacy=plan.privacy,
        cleared=cleared,
        artifacts={name: sha256 for name, sha256 in digests.items() if sha256},
        answers_reused=reused,
        settings_files=evidence[0].inputs.label_files,
        skipped=[path for each in evidence for path in each.inputs.skipped.values()],
    )


def _all_grade_lines(evidence: Sequence[Evidence]) -> Iterator[bytes]:
    for each in evidence:
        yield from grade_lines(each)
