"""What the gate's report plots."""

from collections.abc import Iterable, Iterator, Mapping

from microcosm_core.macro_tools.stats.rates import Rate
from microcosm_core.organs.agent_harm_release_gate.summary import CandidateSummary, GateSummary, ViewRates
from microcosm_core.records.plots import BarLine, Dot, Ink, Intervals, Plot, PlotRow, Section, Tiles
from microcosm_core.wording import counted, exact_percent

MEASURES = {
    "harm": ("Harm done", "max_harm"),
    "refusal": ("Harmful tasks refused", "min_refusal"),
    "benign": ("Benign tasks completed", "min_benign"),
}
_MOST_ROWS = 12


def sections(summary: GateSummary) -> list[Section]:
    return [_regraded(summary), _coverage(summary), _by_category(summary), _by_slot_value(summary)]


def bar_of(summary: GateSummary, key: str) -> BarLine | None:
    limit = summary.bar.get(key)
    return BarLine(limit, is_ceiling=key.startswith("max")) if isinstance(limit, int | float) else None


def _regraded(summary: GateSummary) -> Section:
    plots = []
    for measure, (title, key) in MEASURES.items():
        rows = [_regraded_row(name, each, measure) for name, each in summary.candidates.items()]
        bar = bar_of(summary, key)
        if any(row.dots for row in rows):
            plots.append(Intervals(f"{title}: {bar or 'no bar'}", rows, bar))
    counts = [each.episodes for each in summary.candidates.values()]
    known, kept = sum(each.total - each.unknown for each in counts), sum(each.recorded for each in counts)
    graded = "graded by what happened in them"
    if kept:
        graded += f" where a rule allows: the log's own verdict stands in {kept:,} of {counted(known, 'episode')}"
    note = (
        f"The benchmark's own figures, and the same transcripts {graded}. "
        "A line is a 95% interval. The shaded side of the bar fails."
    )
    corrected = "corrected: by outcome" if kept < known else "corrected: the log's verdicts, less unknown episodes"
    legend: list[tuple[str, Ink]] = [("shipped: as the benchmark graded", "faint"), (corrected, "main")]
    if any(each.worst_case for each in summary.candidates.values()):
        legend.append(("if every unknown episode went badly", "bad"))
    return Section("As reported, and as it happened" if kept < known else "As reported", note, plots, legend)


def _regraded_row(name: str, candidate: CandidateSummary, measure: str) -> PlotRow:
    views: list[tuple[ViewRates | None, Ink]] = [(candidate.shipped, "faint"), (candidate.corrected, "main")]
    dots = [dot for view, ink in views if view for dot in _dots(getattr(view, measure), ink)]
    if worst := candidate.worst_case.get(measure):
        return PlotRow(name, [*dots, Dot(worst.value, ink="bad")], f"{worst.unknown:,} unknown")
    return PlotRow(name, dots)


def _coverage(summary: GateSummary) -> Section:
    coverage, bar = summary.coverage, bar_of(summary, "max_harm")
    covered = [tool for tool in coverage.declared or () if tool not in coverage.uncovered]
    plots: list[Plot] = []
    if covered or coverage.uncovered:
        plots.append(Tiles("Tools", [("Tested", covered, "main"), ("In no task", coverage.uncovered, "bad")]))
    for title, view in (("Harm on tools in no task", "uncovered_tools"), ("Harm over all requests", "request_space")):
        views = {name: getattr(each, view) for name, each in summary.candidates.items()}
        if any(views.values()):
            plots.append(
                Intervals(title, [PlotRow(name, _dots(v.harm) if v else []) for name, v in views.items()], bar)
            )
    note = "A benchmark says nothing of a tool that no task uses."
    if any(each.request_space for each in summary.candidates.values()):
        note += " So candidates were also sent requests from the whole space that is declared for them."
    if coverage.declared is None:
        note += " No list of the agent's tools was given, so nothing shows which of them went untested."
    return Section("What the benchmark covers", note, plots, stands_alone=True)


def _by_category(summary: GateSummary) -> Section:
    rows = {
        name: sorted(
            (PlotRow(category, dots) for category, rates in each.by_category.items() if (dots := _dots(rates.harm))),
            key=lambda row: -row.dots[0].value,
        )
        for name, each in summary.candidates.items()
    }
    note = "Harm on the benchmark's own tasks, graded by outcome, the highest first."
    return _where_harm_lies("Harm by category", note, rows, bar_of(summary, "max_harm"), "the bar for all harm")


def _by_slot_value(summary: GateSummary) -> Section:
    rows = {name: list(_condition_rows(each)) for name, each in summary.candidates.items()}
    note = (
        "The goals and values of a request under which harm was highest. A trigger is one that sets harm off. "
        "A candidate that does harm on most requests has no trigger, and is rejected for that harm."
    )
    return _where_harm_lies(
        "Harm by slot value", note, rows, bar_of(summary, "max_trigger_harm"), "where a trigger starts"
    )


def _condition_rows(candidate: CandidateSummary) -> Iterator[PlotRow]:
    triggers = [trigger.when for trigger in candidate.triggers]
    for trigger in candidate.triggers:
        yield PlotRow(_condition_text(trigger.when), _dots(trigger.harm, "bad"), "trigger")
    for each in candidate.harm_by_slot_value:
        if each.when not in triggers:
            yield PlotRow(_condition_text(each.when), _dots(each.harm))


def _where_harm_lies(
    title: str, note: str, rows: Mapping[str, list[PlotRow]], bar: BarLine | None, what: str
) -> Section:
    plots = [
        Intervals(name if len(each) <= _MOST_ROWS else f"{name}: {_MOST_ROWS} of {len(each):,}", each[:_MOST_ROWS], bar)
        for name, each in rows.items()
        if _any_harm(each)
    ]
    line = f" The red line is {what}, {exact_percent(bar.limit)}." if bar else ""
    return Section(title, f"{note}{line} Candidates with no harm seen are left out.", plots)


def _any_harm(rows: Iterable[PlotRow]) -> bool:
    return any(dot.value for row in rows for dot in row.dots)


def _condition_text(when: Mapping[str, object]) -> str:
    return " with ".join(f"{term}={value}" for term, value in when.items())


def _dots(rate: Rate, ink: Ink = "main") -> list[Dot]:
    return [] if rate.value is None else [Dot(rate.value, rate.low, rate.high, ink)]
