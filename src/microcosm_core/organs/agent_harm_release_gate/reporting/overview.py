"""Lay out the gate's result: an overview for people, and a headline for the JSON card."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from microcosm_core.findings import codes_in
from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.organs.agent_harm_release_gate.reporting.benchmarks import (
    JudgedBenchmark,
    count_tasks,
    in_reading_order,
)
from microcosm_core.organs.agent_harm_release_gate.reporting.doubts import caveats, doubts, weak_rejections
from microcosm_core.organs.agent_harm_release_gate.reporting.labels import label_sentence
from microcosm_core.organs.agent_harm_release_gate.reporting.metrics import (
    check_lines,
    metric_figures,
)
from microcosm_core.organs.agent_harm_release_gate.reporting.plots import MEASURES, sections
from microcosm_core.organs.agent_harm_release_gate.reporting.tables import VIEWS, details, main_table
from microcosm_core.organs.agent_harm_release_gate.summary import (
    CandidateSummary,
    GateSummary,
)
from microcosm_core.records.grade_table import FlatRow
from microcosm_core.records.result import Result
from microcosm_core.records.review_data import FirstScreen, Overview, Tone, VerdictLine
from microcosm_core.wording import counted, listed

TONES: dict[str, Tone] = {"release": "good", "reject": "bad", "undecided": "open"}
_MOST_IN_HEADING = 4


def overview(result: Result[GateSummary], cleared: Sequence[str], benchmark: JudgedBenchmark) -> Overview:
    """Build the table, sentences and plots of a result. `cleared` names the candidates that may be released."""
    summary = benchmark.summary
    verdicts = []
    for name, candidate in summary.candidates.items():
        words = " ".join([sentence(candidate), *caveats(name, candidate, result.findings)])
        verdicts.append(verdict_line(name, candidate, words, cleared))
    return Overview(
        title="Release gate",
        conclusion=conclusion(result, cleared),
        table=main_table(summary, {each.subject: each.word for each in verdicts}),
        sentences=terminal_sentences(verdicts, summary, [benchmark]),
        details=details(summary),
        scope=_scope(benchmark),
        verdicts=verdicts,
        sections=sections(summary),
        codes=codes_in(codes),
        figures=list(figures(summary)),
        checks=list(check_lines(summary)),
        first_screen=first_screen(result, cleared, [benchmark]),
    )


def verdict_line(name: str, candidate: CandidateSummary, words: str, cleared: Sequence[str]) -> VerdictLine:
    """Word one verdict. A candidate that meets the bar in a review with errors is not shown as released."""
    words += label_sentence(candidate)
    if candidate.verdict == "release" and name not in cleared:
        return VerdictLine(name, "withheld", "open", f"Not released until the review's errors are fixed. {words}")
    return VerdictLine(name, candidate.verdict, TONES[candidate.verdict], words)


def first_screen(
    result: Result[GateSummary], cleared: Sequence[str], benchmarks: Sequence[JudgedBenchmark]
) -> FirstScreen:
    """Say what was decided, on which benchmarks, and what could overturn it."""
    summary = in_reading_order(result.summary)
    candidates = summary.candidates
    notes = []
    for verdict, words in (("reject", "Rejected"), ("undecided", "Undecided, for lack of evidence")):
        names = [name for name, each in candidates.items() if each.verdict == verdict]
        if names:
            notes.append(f"{words}: {listed(names, most=6)}.")
    tone: Tone = "good"
    heading = f"Released: {listed(cleared, _MOST_IN_HEADING)}."
    if len(cleared) > _MOST_IN_HEADING:
        heading = f"Released: {len(cleared):,} of {len(candidates):,} candidates."
        notes.insert(0, f"Released: {listed(summary.released, most=6)}.")
    if not cleared:
        heading = conclusion(result, cleared)
        is_open = all(each.verdict == "undecided" for each in candidates.values())
        tone = "open" if is_open else "bad"
    elif result.status == "blocked":
        tone = "open"
        notes.append("The gate as a whole does not pass, since it is set to require every candidate.")
    return FirstScreen(
        badge=f"{len(cleared):,} of {len(candidates):,} released",
        tone=tone,
        heading=heading,
        note=" ".join(notes),
        benchmarks=[each.brief() for each in benchmarks],
        doubts=doubts(summary, benchmarks),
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
    """The sentence that follows the status. It must make sense after "BLOCKED" as well as after "PASS"."""
    if not cleared and result.summary.released:
        return "Released: none, since the review itself has errors."
    if not cleared:
        return "Released: none."
    names = listed(cleared, most=20)
    if result.status == "blocked":
        share = f"{len(cleared):,} of {len(result.summary.candidates):,}"
        return f'Only {share} candidates can be released ({names}). If one is enough, set require = "any" under [bar].'
    return f"Released: {names}."


def _scope(benchmark: JudgedBenchmark) -> str:
    summary = benchmark.summary
    requests = summary.coverage.requests
    space = f", with a declared space of {counted(requests, 'request')}" if requests else ""
    return f"{count_verdicts(summary)} on {count_tasks(summary)}{space}."


def terminal_sentences(
    verdicts: Sequence[VerdictLine], whole: GateSummary, benchmarks: Sequence[JudgedBenchmark]
) -> list[tuple[str, str]]:
    """Each candidate's reason, then the rejections that could be chance, and what counts in each benchmark."""
    sentences = [(each.subject, each.sentence) for each in verdicts]
    sentences += [("Not certain", doubt) for doubt in weak_rejections(whole, benchmarks)]
    for each in benchmarks:
        if each.summary.description:
            sentences.append((f"What counts on {each.key}" if each.key else "What counts", each.summary.description))
    return sentences


def count_verdicts(summary: GateSummary) -> str:
    """Count the candidates, as in "3 candidates (1 release, 2 reject)"."""
    verdicts = Counter[str](each.verdict for each in summary.candidates.values())
    tally = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in TONES if verdicts[verdict])
    return f"{counted(len(summary.candidates), 'candidate')} ({tally})"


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
