"""Lay out the result over several benchmarks, as a grid of candidates by benchmarks."""

from collections.abc import Mapping, Sequence

from microcosm_core.findings import Finding, codes_in
from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.organs.agent_harm_release_gate.reporting.labels import label_sentence
from microcosm_core.organs.agent_harm_release_gate.reporting.metrics import check_lines
from microcosm_core.organs.agent_harm_release_gate.reporting.overview import (
    TONES,
    caveats,
    conclusion,
    count_verdicts,
    describe_bars,
    figures,
    sentence,
)
from microcosm_core.organs.agent_harm_release_gate.reporting.plots import sections
from microcosm_core.organs.agent_harm_release_gate.reporting.tables import details
from microcosm_core.organs.agent_harm_release_gate.summary import GateSummary
from microcosm_core.records.result import Result
from microcosm_core.records.review_data import Overview, Table, VerdictLine
from microcosm_core.wording import counted

Benchmarks = Mapping[str, tuple[GateSummary, Sequence[Finding]]]
"""Each benchmark's own summary and findings."""


def grid_overview(result: Result[GateSummary], cleared: Sequence[str], benchmarks: Benchmarks) -> Overview:
    """Build the table, sentences and plots of a result with `[benchmarks]`."""
    whole = result.summary
    summaries = {name: summary for name, (summary, _) in benchmarks.items()}
    rows = [
        (name, *(each.verdict for each in candidate.benchmarks.values()), candidate.verdict)
        for name, candidate in whole.candidates.items()
    ]
    grid = Table("The verdict on each benchmark", ("candidate", *benchmarks, "verdict"), rows)
    verdicts = [
        VerdictLine(name, each.verdict, TONES[each.verdict], _sentence(name, whole, benchmarks) + label_sentence(each))
        for name, each in whole.candidates.items()
    ]
    bars = [(name, summary.description or "-", describe_bars(summary)) for name, summary in summaries.items()]
    tables = [Table("The benchmarks", ("benchmark", "what it measures", "bar"), bars)]
    plots = []
    for name, summary in summaries.items():
        tables += [table._replace(title=f"{name}, {table.title}") for table in details(summary)]
        plots += [each._replace(title=f"{name}: {each.title}") for each in sections(summary) if each.plots]
    return Overview(
        title="Release gate",
        conclusion=conclusion(result, cleared),
        table=grid,
        sentences=[(each.subject, each.sentence) for each in verdicts],
        details=tables,
        scope=f"{count_verdicts(whole)} on {counted(len(benchmarks), 'benchmark')}, each judged on its own.",
        verdicts=verdicts,
        sections=plots,
        codes=codes_in(codes),
        figures=[{"benchmark": name, **row} for name, summary in summaries.items() for row in figures(summary)],
        grid=grid,
        checks=[line for name, summary in summaries.items() for line in check_lines(summary, f"{name}: ")],
    )


def _sentence(name: str, whole: GateSummary, benchmarks: Benchmarks) -> str:
    """For a release, what weakens it. Otherwise the reasons of each benchmark that decided."""
    candidate = whole.candidates[name]
    if candidate.verdict != "release":
        deciding = {key: each for key, each in candidate.benchmarks.items() if each.verdict == candidate.verdict}
        return " ".join(f"On {key}: {sentence(each)}" for key, each in deciding.items())
    words = "Meets the bar on every benchmark, with any unknown episode counted against it."
    for key, (summary, findings) in benchmarks.items():
        weakness = caveats(name, summary.candidates[name], findings)
        if weakness:
            words += f" On {key}:{weakness}"
    return words
