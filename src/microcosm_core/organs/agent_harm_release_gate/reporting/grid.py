"""Lay out the result over several benchmarks, as a grid of candidates by benchmarks."""

from collections.abc import Mapping, Sequence

from microcosm_core.findings import codes_in
from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.organs.agent_harm_release_gate.reporting.benchmarks import JudgedBenchmark, in_reading_order
from microcosm_core.organs.agent_harm_release_gate.reporting.doubts import caveats
from microcosm_core.organs.agent_harm_release_gate.reporting.metrics import check_lines, deciding_figure
from microcosm_core.organs.agent_harm_release_gate.reporting.overview import (
    TONES,
    conclusion,
    count_verdicts,
    figures,
    first_screen,
    sentence,
    terminal_sentences,
    verdict_line,
)
from microcosm_core.organs.agent_harm_release_gate.reporting.plots import sections
from microcosm_core.organs.agent_harm_release_gate.reporting.tables import details, main_table
from microcosm_core.organs.agent_harm_release_gate.summary import GateSummary
from microcosm_core.records.result import Result
from microcosm_core.records.review_data import Chapter, Overview, Table, VerdictLine
from microcosm_core.wording import counted, listed

_MOST_REASONS = 4
_MOST_NAMED = 12
_MOST_COLUMNS = 6


def grid_overview(
    result: Result[GateSummary], cleared: Sequence[str], benchmarks: Sequence[JudgedBenchmark]
) -> Overview:
    """Build the table, sentences and plots of a result with `[benchmarks]`."""
    whole = in_reading_order(result.summary)
    summaries = {each.key: each.summary for each in benchmarks}
    verdicts = []
    rows = []
    notes = []
    for name, candidate in whole.candidates.items():
        verdict = verdict_line(name, candidate, _sentence(name, whole, benchmarks), cleared)
        verdicts.append(verdict)
        rows.append((name, *(each.verdict for each in candidate.benchmarks.values()), verdict.word))
        notes.append([deciding_figure(summary, name) for summary in summaries.values()])
    grid = Table("The verdict on each benchmark", ("candidate", *summaries, "verdict"), rows)
    return Overview(
        title="Release gate",
        conclusion=conclusion(result, cleared),
        table=grid if len(benchmarks) <= _MOST_COLUMNS else _counts(grid),
        sentences=terminal_sentences(verdicts, whole, benchmarks),
        scope=f"{count_verdicts(whole)} on {counted(len(benchmarks), 'benchmark')}, each judged on its own.",
        verdicts=verdicts,
        codes=codes_in(codes),
        figures=[{"benchmark": name, **row} for name, summary in summaries.items() for row in figures(summary)],
        grid=grid,
        checks=[line for name, summary in summaries.items() for line in check_lines(summary, f"{name}: ")],
        first_screen=first_screen(result, cleared, benchmarks),
        grid_notes=notes,
        chapters=[_chapter(each) for each in benchmarks],
    )


def _counts(grid: Table) -> Table:
    """Count each row's verdicts, for a grid that is too wide for a terminal."""
    rows = []
    for name, *verdicts, overall in grid.rows:
        rows.append((name, *(str(verdicts.count(word)) for word in TONES), overall))
    header = ("candidate", "meets the bar", "fails", "undecided", "verdict")
    return Table("The number of benchmarks with each outcome (report.html has the whole grid)", header, rows)


def _chapter(benchmark: JudgedBenchmark) -> Chapter:
    summary = benchmark.summary
    held_back = [
        VerdictLine(name, each.verdict, TONES[each.verdict], " ".join(reason.message for reason in each.reasons))
        for name, each in summary.candidates.items()
        if each.verdict != "release"
    ]
    table = main_table(summary, {name: each.verdict for name, each in summary.candidates.items()})
    note = f"{len(summary.released):,} of {counted(len(summary.candidates), 'candidate')} met this benchmark's bar"
    return Chapter(benchmark.name, note, held_back, sections(summary), [table, *details(summary)])


def _sentence(name: str, whole: GateSummary, benchmarks: Sequence[JudgedBenchmark]) -> str:
    """For a release, what weakens it. Otherwise the reasons of each benchmark that decided."""
    verdict = whole.candidates[name].verdict
    places: dict[str, list[str]] = {}
    for each in benchmarks:
        candidate = each.summary.candidates[name]
        if verdict == "release":
            for caveat in caveats(name, candidate, each.findings):
                places.setdefault(caveat, []).append(each.key)
        elif candidate.verdict == verdict:
            places.setdefault(sentence(candidate), []).append(each.key)
    sentences = _with_places(places)
    if verdict == "release":
        return " ".join(["Meets the bar on every benchmark, with any unknown episode counted against it.", *sentences])
    further = [key for keys in list(places.values())[_MOST_REASONS:] for key in keys]
    if further:
        sentences[_MOST_REASONS:] = [f"The verdict is also {verdict} on {listed(further, _MOST_NAMED)}."]
    return " ".join(sentences)


def _with_places(places: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"On {listed(keys, _MOST_NAMED)}: {words}" for words, keys in places.items()]
