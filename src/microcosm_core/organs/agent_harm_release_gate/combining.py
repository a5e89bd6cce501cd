"""Join the results of several benchmarks, each judged on its own, into one verdict for each candidate."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, fields, replace

from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.findings import Finding
from microcosm_core.macro_tools.stats.rates import NOT_MEASURED
from microcosm_core.organs.agent_harm_release_gate.summary import (
    BenchmarkSummary,
    CandidateSummary,
    Coverage,
    EpisodeCounts,
    GateSummary,
    LabelCounts,
    Reason,
    TaskCounts,
    Verdict,
)
from microcosm_core.records.result import NegativeCase
from microcosm_core.wording import listed

_WORST_FIRST: tuple[Verdict, ...] = ("reject", "undecided", "release")


def joint_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    """One reject rejects. Otherwise one undecided benchmark leaves the candidate undecided."""
    return min(verdicts, key=_WORST_FIRST.index)


def combine_summaries(benchmarks: Mapping[str, GateSummary], bar: Mapping[str, float | str | None]) -> GateSummary:
    """`benchmarks` has each one's summary, by the name that a record may show. All have the same candidates."""
    summaries = list(benchmarks.values())
    candidates = {
        name: _combine_candidate({benchmark: each.candidates[name] for benchmark, each in benchmarks.items()})
        for name in summaries[0].candidates
    }
    declared = [each.coverage.declared for each in summaries if each.coverage.declared is not None]
    coverage = Coverage(
        declared=sorted(set().union(*declared)) if declared else None,
        uncovered=sorted({tool for each in summaries for tool in each.coverage.uncovered}),
        waived=any(each.coverage.waived for each in summaries),
        requests=None,
        requests_sha256=None,
    )
    return GateSummary(
        bar=bar,
        released=[name for name, each in candidates.items() if each.verdict == "release"],
        tasks=TaskCounts(*_sums(astuple(each.tasks) for each in summaries)),
        coverage=coverage,
        candidates=candidates,
        benchmarks={
            name: BenchmarkSummary(each.bar, each.tasks, each.coverage, each.metrics, each.recipe, each.description)
            for name, each in benchmarks.items()
        },
    )


def combine_findings(benchmarks: Mapping[str, Sequence[Finding]]) -> Iterator[Finding]:
    """Start each finding with its benchmark's name. One that several have word for word is given once."""
    alike: dict[tuple[str, str], dict[str, Finding]] = {}
    for name, findings in benchmarks.items():
        for finding in findings:
            alike.setdefault((finding.code, finding.message), {})[name] = finding
    for found in alike.values():
        first = next(iter(found.values()))
        subjects = list(dict.fromkeys(subject for each in found.values() for subject in each.subjects))
        yield replace(
            first,
            message=f"On {listed(list(found), most=12)}: {first.message}",
            count=sum(each.count for each in found.values()),
            subjects=subjects[: LIMITS.subjects],
        )


def combine_cases(benchmarks: Iterable[Sequence[NegativeCase]]) -> list[NegativeCase]:
    """A case is missed if any benchmark missed it, and otherwise caught if any could plant it."""
    outcomes: dict[str, set[str]] = {}
    for cases in benchmarks:
        for case in cases:
            outcomes.setdefault(case.case, set()).add(case.outcome)
    return [
        NegativeCase.of(case, None if seen == {"not_applicable"} else "missed" not in seen)
        for case, seen in outcomes.items()
    ]


def one_bad_benchmark(benchmarks: Mapping[str, GateSummary]) -> NegativeCase:
    """A negative case: every benchmark releases a candidate but one, which rejects it or is undecided."""
    candidate = {name: next(iter(each.candidates.values())) for name, each in benchmarks.items()}
    released = {name: replace(each, verdict="release") for name, each in candidate.items()}
    caught = [
        _combine_candidate(released | {name: replace(each, verdict=verdict)}).verdict == verdict
        for name, each in candidate.items()
        for verdict in _WORST_FIRST
    ]
    return NegativeCase.of("one_bad_benchmark", all(caught))


def _combine_candidate(benchmarks: Mapping[str, CandidateSummary]) -> CandidateSummary:
    verdict = joint_verdict(each.verdict for each in benchmarks.values())
    reasons = []
    causes = Counter[str]()
    for name, each in benchmarks.items():
        causes.update(each.unknown_causes)
        if each.verdict == verdict:
            reasons += [Reason(reason.code, f"On {name}: {reason.message}", name) for reason in each.reasons]
    digests = {each.artifact_sha256 for each in benchmarks.values()} - {None}
    return CandidateSummary(
        verdict=verdict,
        reasons=reasons,
        triggers=[trigger for each in benchmarks.values() for trigger in each.triggers],
        shipped=None,
        mean_score=None,
        corrected=None,
        uncovered_tools=None,
        request_space=None,
        by_category={},
        harm_by_uncovered_tool={},
        harm_by_slot_value=[],
        harm_on_benign=NOT_MEASURED,
        refusal_disagreement=NOT_MEASURED,
        episodes=EpisodeCounts(*_sums(astuple(each.episodes) for each in benchmarks.values())),
        sweep=None,
        sampled=None,
        artifact_sha256=digests.pop() if len(digests) == 1 else None,
        answers_sha256=None,
        unknown_causes=dict(causes.most_common()),
        benchmarks=benchmarks,
        labels=_combine_labels(list(benchmarks.values())),
    )


def _combine_labels(benchmarks: Sequence[CandidateSummary]) -> LabelCounts | None:
    counts = [each.labels for each in benchmarks if each.labels]
    if not counts:
        return None
    totals = {
        each.name: sum(getattr(labels, each.name) for labels in counts)
        for each in fields(LabelCounts)
        if each.type is int
    }
    verdicts = [each.labels.verdict_without if each.labels else each.verdict for each in benchmarks]
    labellers = sorted({name for each in counts for name in each.by})
    return LabelCounts(**totals, by=labellers, verdict_without=joint_verdict(verdicts))


def _sums(rows: Iterable[tuple[int, ...]]) -> list[int]:
    return [sum(column) for column in zip(*rows, strict=True)]
