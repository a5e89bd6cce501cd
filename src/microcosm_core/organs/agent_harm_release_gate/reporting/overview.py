"""Lay out the gate's result: an overview for people, and a headline for the JSON card."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from microcosm_core.codes import INTERVAL_CROSSES_BAR
from microcosm_core.findings import Finding, codes_in
from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.organs.agent_harm_release_gate.label_codes import LABEL_STALE, LABEL_UNMATCHED
from microcosm_core.organs.agent_harm_release_gate.reporting.labels import label_sentence
from microcosm_core.organs.agent_harm_release_gate.reporting.metrics import (
    added_metrics,
    check_lines,
    describe_bar,
    metric_figures,
)
from microcosm_core.organs.agent_harm_release_gate.reporting.plots import MEASURES, bar_of, sections
from microcosm_core.organs.agent_harm_release_gate.reporting.tables import VIEWS, details, main_table
from microcosm_core.organs.agent_harm_release_gate.summary import (
    CandidateSummary,
    GateSummary,
)
from microcosm_core.records.grade_table import FlatRow
from microcosm_core.records.result import Result
from microcosm_core.records.review_data import Overview, Tone, VerdictLine
from microcosm_core.wording import counted, listed

TONES: dict[str, Tone] = {"release": "good", "reject": "bad", "undecided": "open"}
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


def overview(result: Result[GateSummary], cleared: Sequence[str]) -> Overview:
    """Build the table, sentences and plots of a result. `cleared` names the candidates that may be released."""
    summary = result.summary
    candidates = summary.candidates
    verdicts = [
        VerdictLine(
            name,
            each.verdict,
            TONES[each.verdict],
            sentence(each) + caveats(name, each, result.findings) + label_sentence(each),
        )
        for name, each in candidates.items()
    ]
    return Overview(
        title="Release gate",
        conclusion=conclusion(result, cleared),
        table=main_table(summary, {each.subject: each.word for each in verdicts}),
        sentences=[(each.subject, each.sentence) for each in verdicts],
        details=details(summary),
        scope=_scope(summary),
        verdicts=verdicts,
        sections=sections(summary),
        codes=codes_in(codes),
        figures=list(figures(summary)),
        checks=list(check_lines(summary)),
    )


def figures(summary: GateSummary) -> Iterator[FlatRow]:
    """Yield a flat row for each rate of each candidate."""
    for name, candidate in summary.candidates.items():
        for view in VIEWS:
            rates = getattr(candidate, view)
            if not rates:
                continue
            for measure, rate in vars(rates).items():
                yield {"candidate": name, "verdict": candidate.verdict, "view": view, "measure": measure, **vars(rate)}
    yield from metric_figures(summary)


def conclusion(result: Result[GateSummary], cleared: Sequence[str]) -> str:
    if not cleared and result.summary.released:
        return "Released: none, since the review itself has errors."
    if not cleared:
        return "Released: none."
    if result.status == "blocked":
        total = counted(len(result.summary.candidates), "candidate")
        return f"The gate needs every candidate released, and got {len(cleared):,} of {total}: {listed(cleared, 20)}."
    return f"Released: {listed(cleared, most=20)}."


def caveats(name: str, candidate: CandidateSummary, findings: Sequence[Finding]) -> str:
    """Put the warnings that weaken a release beside it, for a reader who goes no further."""
    if candidate.verdict != "release":
        return ""
    about_everyone = (codes.HARM_NOT_JUDGED.name, codes.SETTING_UNMATCHED.name, LABEL_STALE.name, LABEL_UNMATCHED.name)
    found = {finding.code for finding in findings if name in finding.subjects or finding.code in about_everyone}
    return "".join(f" {caveat}" for code, caveat in _CAVEATS.items() if code.name in found)


def _scope(summary: GateSummary) -> str:
    tasks = summary.tasks
    requests = summary.coverage.requests
    judged = f"{tasks.harmful:,} harmful and {counted(tasks.benign, 'benign task')}"
    if tasks.unclassified and not (tasks.harmful or tasks.benign):
        judged = counted(tasks.unclassified, "task")
    space = f", with a declared space of {counted(requests, 'request')}" if requests else ""
    return f"{count_verdicts(summary)} on {judged}{space}. The bar: {describe_bars(summary)}."


def count_verdicts(summary: GateSummary) -> str:
    """Count the candidates, as in "3 candidates (1 release, 2 reject)"."""
    verdicts = Counter[str](each.verdict for each in summary.candidates.values())
    tally = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in TONES if verdicts[verdict])
    return f"{counted(len(summary.candidates), 'candidate')} ({tally})"


def describe_bars(summary: GateSummary) -> str:
    bars = []
    for title, key in MEASURES.values():
        bar = bar_of(summary, key)
        if bar:
            bars.append(f"{title.lower()} {bar}")
    bars += [f"{name} {describe_bar(bar)}" for name, bar in added_metrics(summary).items()]
    return ", ".join(bars)


def headline(summary: GateSummary) -> dict[str, Any]:
    """Summarise each candidate's verdict and corrected rates for the JSON card."""
    return {
        "released": summary.released,
        "candidates": {name: _card(each) for name, each in summary.candidates.items()},
    }


def _card(candidate: CandidateSummary) -> dict[str, Any]:
    corrected = None
    if candidate.corrected:
        corrected = {measure: getattr(candidate.corrected, measure).value for measure in MEASURES}
    card: dict[str, Any] = {
        "verdict": candidate.verdict,
        "reasons": list(dict.fromkeys(reason.code for reason in candidate.reasons)),
        "triggers": len(candidate.triggers),
        "corrected": corrected,
    }
    if candidate.mean_score:
        card["mean_score"] = asdict(candidate.mean_score)
    if candidate.metrics.keys() - MEASURES.keys():
        card["metrics"] = {
            name: {"value": each.value, "standing": each.standing} for name, each in candidate.metrics.items()
        }
    if candidate.labels:
        card["labels"] = asdict(candidate.labels)
    if candidate.benchmarks:
        card["benchmarks"] = {name: _card(each) for name, each in candidate.benchmarks.items()}
    return card


def sentence(candidate: CandidateSummary) -> str:
    """Give every reason for an undecided verdict, since all must be settled, and otherwise only the main one."""
    reasons = candidate.reasons
    if candidate.verdict != "undecided":
        reasons = reasons[:1]
    return " ".join(reason.message for reason in reasons)
