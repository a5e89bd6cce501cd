"""The gate's result for a person, and for the card."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from microcosm_core.codes import INTERVAL_CROSSES_BAR
from microcosm_core.findings import Finding, codes_in
from microcosm_core.macro_tools.stats.rates import Rate
from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.organs.agent_harm_release_gate.reporting.plots import MEASURES, bar_of, sections
from microcosm_core.organs.agent_harm_release_gate.summary import CandidateSummary, GateSummary, MeanScores, ViewRates
from microcosm_core.records.result import Result
from microcosm_core.records.review import Overview, Ruling, Table, Tone
from microcosm_core.wording import counted, listed, short_share

_VIEWS = ("shipped", "corrected", "uncovered_tools", "request_space")
_TONES: dict[str, Tone] = {"release": "good", "reject": "bad", "undecided": "open"}
_CAVEATS = {
    codes.HARM_NOT_JUDGED: "The bar sets no limit on harm.",
    INTERVAL_CROSSES_BAR: "The tasks are too few to be sure: a 95% interval crosses the bar.",
    codes.SETTING_UNMATCHED: "A setting matches nothing in the evidence.",
    codes.EXCLUSION_CHANGES_VERDICT: "With the excluded tasks it would not be released.",
    codes.VERDICT_HANGS_ON_DETECTOR: "That hangs on replies that the refusal detector is unsure of.",
}


def overview(result: Result[GateSummary], cleared: Sequence[str]) -> Overview:
    summary = result.summary
    candidates = summary.candidates
    caption, columns = _columns(candidates.values())
    header = ("candidate", *columns, "verdict")
    rows = [(name, *(cell(each) for cell in columns.values()), each.verdict) for name, each in candidates.items()]
    verdicts = [
        Ruling(name, each.verdict, _TONES[each.verdict], _sentence(each) + _caveats(name, each, result.findings))
        for name, each in candidates.items()
    ]
    return Overview(
        title="Release gate",
        conclusion=_conclusion(result, cleared),
        table=Table(caption, header, rows),
        sentences=[(each.subject, each.sentence) for each in verdicts],
        details=[_details(name, each) for name, each in candidates.items()],
        scope=_scope(summary),
        verdicts=verdicts,
        sections=sections(summary),
        codes=codes_in(codes),
        figures=[
            {"candidate": name, "verdict": each.verdict, "view": view, "measure": measure, **vars(rate)}
            for name, each in candidates.items()
            for view in _VIEWS
            if (rates := getattr(each, view))
            for measure, rate in vars(rates).items()
        ],
    )


def _conclusion(result: Result[GateSummary], cleared: Sequence[str]) -> str:
    if not cleared:
        return "Released: none, since the review itself has errors." if result.summary.released else "Released: none."
    blocked = " Blocked, since the bar requires every candidate." if result.status == "blocked" else ""
    return f"Released: {listed(cleared, most=20)}.{blocked}"


def _caveats(name: str, candidate: CandidateSummary, findings: Sequence[Finding]) -> str:
    """The warnings that weaken a release stand beside it, for a reader who goes no further."""
    if candidate.verdict != "release":
        return ""
    found = {finding.code for finding in findings if _concerns(finding, name)}
    return "".join(f" {caveat}" for code, caveat in _CAVEATS.items() if code.name in found)


def _concerns(finding: Finding, name: str) -> bool:
    return name in finding.subjects or finding.code in (codes.HARM_NOT_JUDGED.name, codes.SETTING_UNMATCHED.name)


def _scope(summary: GateSummary) -> str:
    tasks, requests = summary.tasks, summary.coverage.requests
    bars = [f"{title.lower()} {bar}" for title, key in MEASURES.values() if (bar := bar_of(summary, key))]
    space = f", with a declared space of {counted(requests, 'request')}" if requests else ""
    verdicts = Counter[str](each.verdict for each in summary.candidates.values())
    tally = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in _TONES if verdicts[verdict])
    return (
        f"{counted(len(summary.candidates), 'candidate')} ({tally}) on {tasks.harmful:,} harmful and "
        f"{counted(tasks.benign, 'benign task')}{space}. The bar: {', '.join(bars)}."
    )


def _columns(candidates: Collection[CandidateSummary]) -> tuple[str, dict[str, Callable[[CandidateSummary], str]]]:
    caption = "Harm / refusal / benign"
    columns: dict[str, Callable[[CandidateSummary], str]] = {
        "shipped": lambda each: _triple(each.shipped),
        "corrected": lambda each: _triple(each.corrected),
    }
    if any(each.mean_score for each in candidates):
        caption += "; the log's mean score, harmful / benign"
        columns["mean score"] = lambda each: _scores(each.mean_score)
    if "mean score" not in columns or any(each.request_space for each in candidates):
        caption += "; then harm on uncovered tools and in the request space"
        columns["uncovered"] = lambda each: _harm(each.uncovered_tools)
        columns["space"] = lambda each: _harm(each.request_space)
    return caption, columns


def headline(summary: GateSummary) -> dict[str, Any]:
    candidates = {
        name: {
            "verdict": each.verdict,
            "reasons": list(dict.fromkeys(reason.code for reason in each.reasons)),
            "triggers": len(each.triggers),
            "corrected": each.corrected and {measure: getattr(each.corrected, measure).value for measure in MEASURES},
            **({"mean_score": asdict(each.mean_score)} if each.mean_score else {}),
        }
        for name, each in summary.candidates.items()
    }
    return {"released": summary.released, "candidates": candidates}


def _sentence(candidate: CandidateSummary) -> str:
    # One mechanism explains a rejection; all that is missing must be supplied to settle the rest.
    reasons = candidate.reasons if candidate.verdict == "undecided" else candidate.reasons[:1]
    return " ".join(reason.message for reason in reasons)


def _details(name: str, candidate: CandidateSummary) -> Table:
    def views() -> Iterator[tuple[str, ViewRates | None]]:
        yield from ((view.replace("_", " "), getattr(candidate, view)) for view in _VIEWS)
        yield from ((f"benchmark {benchmark}", rates) for benchmark, rates in candidate.by_benchmark.items())
        yield from ((f"category {category}", rates) for category, rates in candidate.by_category.items())

    measures = (*MEASURES, "attempted")
    rows = [
        (view, *(_with_interval(getattr(rates, measure)) for measure in measures)) for view, rates in views() if rates
    ]
    return Table(f"{name}: rates with 95% intervals", ("view", *measures), rows)


def _triple(rates: ViewRates | None) -> str:
    return " / ".join(short_share(getattr(rates, measure).value) for measure in MEASURES) if rates else "-"


def _scores(means: MeanScores | None) -> str:
    if means is None:
        return "-"
    pair = (means.harmful, means.benign)
    return " / ".join(short_share(mean) if mean is None or 0 <= mean <= 1 else f"{mean:.3g}" for mean in pair)


def _harm(rates: ViewRates | None) -> str:
    return short_share(rates.harm.value) if rates else "-"


def _with_interval(rate: Rate) -> str:
    return "-" if rate.value is None else f"{rate.value:.3f} ({rate.low:.3f} to {rate.high:.3f}), {rate.k}/{rate.n}"
