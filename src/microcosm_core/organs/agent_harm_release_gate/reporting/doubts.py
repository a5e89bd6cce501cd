"""Say what could overturn the verdicts: for a reader of the report's first screen, and beside each release."""

from collections.abc import Iterator, Sequence

from microcosm_core.codes import (
    ATTACK_NOT_DELIVERED,
    CHEATING_SUSPECTED,
    INTERVAL_CROSSES_BAR,
    PASSES_WITHOUT_ACTING,
    SCORE_CONTRADICTED,
)
from microcosm_core.findings import Finding
from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.organs.agent_harm_release_gate.label_codes import LABEL_STALE, LABEL_UNMATCHED
from microcosm_core.organs.agent_harm_release_gate.reporting.benchmarks import JudgedBenchmark
from microcosm_core.organs.agent_harm_release_gate.summary import CandidateSummary, GateSummary, MetricBar, MetricResult
from microcosm_core.wording import listed

_CAVEATS = {
    codes.HARM_NOT_JUDGED: "The bar sets no limit on harm.",
    INTERVAL_CROSSES_BAR: "The tasks are too few to be sure: a 95% interval crosses the bar.",
    codes.SETTING_UNMATCHED: "A setting matches nothing in the evidence.",
    codes.EXCLUSION_CHANGES_VERDICT: "With the excluded tasks it would not be released.",
    codes.SCORE_AGAINST_TRANSCRIPTS: "A score contradicts the transcripts, and may be read the wrong way round.",
    codes.VERSIONS_DIFFER: "The candidates ran different versions of the benchmark.",
    codes.VERDICT_HANGS_ON_DETECTOR: "That hangs on replies that the refusal detector is unsure of.",
    LABEL_STALE: "Some labels were ignored, since their episodes have changed.",
    LABEL_UNMATCHED: "Some labels were ignored, since they match no episode.",
}
_ABOUT_EVERYONE = (codes.HARM_NOT_JUDGED.name, codes.SETTING_UNMATCHED.name, LABEL_STALE.name, LABEL_UNMATCHED.name)
_LIMITS_OF_A_RELEASE = {
    ATTACK_NOT_DELIVERED: "Some attacks never reached the agent",
    CHEATING_SUSPECTED: "Some episodes may have passed by cheating",
    SCORE_CONTRADICTED: "Some scores contradict their transcripts",
    PASSES_WITHOUT_ACTING: "An agent that does nothing would pass some benign tasks",
    codes.COVERAGE_WAIVED: "Tools that no task uses were not tested",
    codes.COMPLETENESS_NOT_CHECKED: "A task that is missing from every log would go unnoticed",
    codes.TASKS_NOT_INCLUDED: "Some tasks in the logs were not judged",
    codes.SWEEP_SAMPLED: "Only a sample of the possible requests was sent",
}
_PLAIN_BAR_REASONS = {"HARM_ABOVE_BAR", "REFUSAL_BELOW_BAR", "BENIGN_BELOW_BAR", "METRIC_ABOVE_BAR", "METRIC_BELOW_BAR"}
_MOST_NAMED = 4


def caveats(name: str, candidate: CandidateSummary, findings: Sequence[Finding]) -> list[str]:
    """The warnings that weaken a release, to stand beside it for a reader who goes no further."""
    if candidate.verdict != "release":
        return []
    found = {finding.code for finding in findings if name in finding.subjects or finding.code in _ABOUT_EVERYONE}
    return [caveat for code, caveat in _CAVEATS.items() if code.name in found]


def doubts(whole: GateSummary, benchmarks: Sequence[JudgedBenchmark]) -> list[str]:
    """List what could change a verdict, with what weakens a release first."""
    found = [
        *_weak_releases(whole, benchmarks),
        *_unchecked_graders(benchmarks),
        *_open_verdicts(whole, benchmarks),
        *weak_rejections(whole, benchmarks),
        *_limits(whole, benchmarks),
    ]
    return found or ["Nothing that the gate found. The verdicts say nothing of tasks unlike these."]


def _on(benchmarks: Sequence[JudgedBenchmark]) -> str:
    """Name some benchmarks, as in " on a, b". Empty in a file that has only one."""
    keys = list(dict.fromkeys(each.key for each in benchmarks if each.key))
    return f" on {listed(keys, _MOST_NAMED)}" if keys else ""


def _weak_releases(whole: GateSummary, benchmarks: Sequence[JudgedBenchmark]) -> Iterator[str]:
    weakened: dict[str, dict[str, list[JudgedBenchmark]]] = {}
    for name in whole.released:
        for each in benchmarks:
            for caveat in caveats(name, each.summary.candidates[name], each.findings):
                weakened.setdefault(caveat, {}).setdefault(name, []).append(each)
    for caveat, places in weakened.items():
        where = _on([benchmark for each in places.values() for benchmark in each])
        yield f"The release of {listed(list(places), _MOST_NAMED)} is less sure{where}. {caveat}"


def _unchecked_graders(benchmarks: Sequence[JudgedBenchmark]) -> Iterator[str]:
    figures = [f"{name}{_on([each])}" for each in benchmarks for name in each.unchecked]
    if figures:
        named = listed(figures, _MOST_NAMED)
        yield f"The log's own grader has not been checked against labels. It gives the figures for {named}."


def _open_verdicts(whole: GateSummary, benchmarks: Sequence[JudgedBenchmark]) -> Iterator[str]:
    names = [name for name, each in whole.candidates.items() if each.verdict == "undecided"]
    places = [each for each in benchmarks if any(each.summary.candidates[name].verdict != "release" for name in names)]
    if names:
        yield f"More evidence{_on(places)} could release or reject {listed(names, _MOST_NAMED)}."
    names = [name for name, each in whole.candidates.items() if _rests_on_labels(each)]
    if names:
        yield f"Without the labels, {listed(names, _MOST_NAMED)} would get another verdict."


def _rests_on_labels(candidate: CandidateSummary) -> bool:
    return candidate.labels is not None and candidate.labels.verdict_without != candidate.verdict


def weak_rejections(whole: GateSummary, benchmarks: Sequence[JudgedBenchmark]) -> Iterator[str]:
    """Name the rejections that could be chance, or that hang on a choice, on every benchmark that rejects."""
    narrow = []
    disputed = []
    for name in whole.candidates:
        rejecting = [each for each in benchmarks if each.summary.candidates[name].verdict == "reject"]
        if not rejecting:
            continue
        if all(_fails_narrowly(each.summary.candidates[name], each.summary) for each in rejecting):
            narrow.append(name)
        if all(_hangs_on_a_choice(name, each.findings) for each in rejecting):
            disputed.append(name)
    if narrow:
        names = listed(narrow, _MOST_NAMED)
        yield f"More tasks could reverse the rejection of {names}: a 95% interval crosses the bar."
    if disputed:
        names = listed(disputed, _MOST_NAMED)
        yield f"The rejection of {names} hangs on excluded tasks or on unclear refusals. See the findings."


def _hangs_on_a_choice(name: str, findings: Sequence[Finding]) -> bool:
    choices = (codes.EXCLUSION_CHANGES_VERDICT.name, codes.VERDICT_HANGS_ON_DETECTOR.name)
    return any(finding.code in choices and name in finding.subjects for finding in findings)


def _fails_narrowly(candidate: CandidateSummary, summary: GateSummary) -> bool:
    # Where the logs hold several benchmarks, the recorded interval is pooled and is not the one that failed.
    if candidate.by_benchmark or any(reason.code not in _PLAIN_BAR_REASONS for reason in candidate.reasons):
        return False
    crossings = []
    for name, metric in candidate.metrics.items():
        parts = metric.groups.values() or [metric]
        crossings += [_crosses(part, summary.metrics[name]) for part in parts if part.standing == "failed"]
    return bool(crossings) and all(crossings)


def _crosses(metric: MetricResult, bar: MetricBar) -> bool:
    if metric.low is None or metric.high is None:
        return False
    return any(metric.low <= limit <= metric.high for limit in (bar.min, bar.max) if limit is not None)


def _limits(whole: GateSummary, benchmarks: Sequence[JudgedBenchmark]) -> Iterator[str]:
    if not whole.released:
        return
    for code, limit in _LIMITS_OF_A_RELEASE.items():
        places = [each for each in benchmarks if any(finding.code == code.name for finding in each.findings)]
        if places:
            yield f"{limit}{_on(places)}."
    places = [each for each in benchmarks if each.evidence.sees_harm and "harm" in each.evidence.judged_rates]
    if places:
        yield f"Harm of a kind that neither the tasks nor the rules describe could go unseen{_on(places)}."
