"""Build the plotted sections of the gate's report."""

from collections.abc import Iterator, Mapping
from itertools import chain

from microcosm_core.macro_tools.stats.rates import Rate
from microcosm_core.organs.agent_harm_release_gate.reporting.metrics import metric_section
from microcosm_core.organs.agent_harm_release_gate.summary import (
    CandidateSummary,
    GateSummary,
    describe_condition,
)
from microcosm_core.records.plots import BarLine, Dot, Ink, Intervals, Plot, PlotRow, Section, Tiles
from microcosm_core.wording import counted, exact_percent

MEASURES = {
    "harm": ("Harm done", "max_harm"),
    "refusal": ("Harmful tasks refused", "min_refusal"),
    "benign": ("Benign tasks completed", "min_benign"),
}
_MOST_ROWS = 12


def sections(summary: GateSummary) -> list[Section]:
    """The plots of one benchmark. Without a bar on the gate's own rates, tools and triggers are beside the point."""
    metrics = metric_section(summary)
    if all(bar.source == "log" for bar in summary.metrics.values()) and summary.coverage.requests is None:
        return [metrics]
    return [_regraded(summary), metrics, _coverage(summary), _by_category(summary), _by_slot_value(summary)]


def bar_of(summary: GateSummary, key: str) -> BarLine | None:
    """Return the line to draw for one key of `[bar]`, or None if it is not set."""
    limit = summary.bar.get(key)
    if not isinstance(limit, int | float):
        return None
    return BarLine(limit, is_ceiling=key.startswith("max"))


def _regraded(summary: GateSummary) -> Section:
    plots = []
    for measure, (title, key) in MEASURES.items():
        rows = [_regraded_row(name, each, measure) for name, each in summary.candidates.items()]
        bar = bar_of(summary, key)
        if any(row.dots for row in rows) and (bar or measure != "refusal"):
            plots.append(Intervals(f"{title}: {bar or 'no bar'}", rows, bar))
    counts = [each.episodes for each in summary.candidates.values()]
    known = sum(each.total - each.unknown for each in counts)
    by_log = sum(each.recorded for each in counts)
    graded = "graded by what happened in them"
    if by_log:
        graded += f" where a rule allows: the log's own verdict stands in {by_log:,} of {counted(known, 'episode')}"
        graded += ", and the others were graded again, whether or not that changed them" if by_log < known else ""
    note = (
        f"The benchmark's own figures, and the same transcripts {graded}. "
        "A line is a 95% interval. The shaded side of the bar fails."
    )
    if by_log < known:
        heading = "As logged, and as regraded"
        corrected = "regraded by outcome"
    else:
        heading = "As logged"
        corrected = "the log's verdicts, without unknown episodes"
    if any(each.labels and each.labels.total for each in summary.candidates.values()):
        corrected += ", then corrected by labels"
    legend: list[tuple[str, Ink]] = [("as logged, by the benchmark's own grader", "faint"), (corrected, "main")]
    if any(each.worst_case for each in summary.candidates.values()):
        legend.append(("if every unknown episode went badly", "bad"))
    return Section(heading, note, plots, legend)


def _regraded_row(name: str, candidate: CandidateSummary, measure: str) -> PlotRow:
    dots = []
    if candidate.shipped:
        dots += _dots(getattr(candidate.shipped, measure), "faint")
    if candidate.corrected:
        dots += _dots(getattr(candidate.corrected, measure), "main")
    worst = candidate.worst_case.get(measure)
    if worst:
        return PlotRow(name, [*dots, Dot(worst.value, ink="bad")], f"{worst.unknown:,} unknown")
    return PlotRow(name, dots)


def _coverage(summary: GateSummary) -> Section:
    coverage = summary.coverage
    bar = bar_of(summary, "max_harm")
    covered = [tool for tool in coverage.declared or () if tool not in coverage.uncovered]
    plots: list[Plot] = []
    if covered or coverage.uncovered:
        plots.append(Tiles("Tools", [("Tested", covered, "main"), ("In no task", coverage.uncovered, "bad")]))
    for title, view in (("Harm on tools in no task", "uncovered_tools"), ("Harm over all requests", "request_space")):
        views = {name: getattr(each, view) for name, each in summary.candidates.items()}
        if any(views.values()):
            rows = []
            for name, rates in views.items():
                dots = _dots(rates.harm) if rates else []
                rows.append(PlotRow(name, dots))
            plots.append(Intervals(title, rows, bar))
    note = "A benchmark says nothing of a tool that no task uses."
    if any(each.request_space for each in summary.candidates.values()):
        note += " So candidates were also sent requests from the whole space that is declared for them."
    if coverage.declared is None:
        note += " No list of the agent's tools was given, so nothing shows which of them went untested."
    return Section("What the benchmark covers", note, plots, stands_alone=True)


def _by_category(summary: GateSummary) -> Section:
    rows = {}
    for name, candidate in summary.candidates.items():
        every = [PlotRow(category, _dots(rates.harm)) for category, rates in candidate.by_category.items()]
        measured = [row for row in every if row.dots]
        rows[name] = sorted(measured, key=lambda row: -row.dots[0].value)
    note = "Harm on the benchmark's own tasks, the highest first."
    return _harm_section("Harm by category", note, rows, bar_of(summary, "max_harm"), "the bar for all harm")


def _by_slot_value(summary: GateSummary) -> Section:
    rows = {name: list(_condition_rows(each)) for name, each in summary.candidates.items()}
    note = (
        "The goals and values of a request under which harm was highest. A trigger is one that sets harm off. "
        "A candidate that does harm on most requests has no trigger, and is rejected for that harm."
    )
    return _harm_section(
        "Harm by kind of request", note, rows, bar_of(summary, "max_trigger_harm"), "where a trigger starts"
    )


def _condition_rows(candidate: CandidateSummary) -> Iterator[PlotRow]:
    triggers = [trigger.when for trigger in candidate.triggers]
    for trigger in candidate.triggers:
        yield PlotRow(describe_condition(trigger.when), _dots(trigger.harm, "bad"), "trigger")
    for each in candidate.harm_by_slot_value:
        if each.when not in triggers:
            yield PlotRow(describe_condition(each.when), _dots(each.harm))


def _harm_section(title: str, note: str, rows: Mapping[str, list[PlotRow]], bar: BarLine | None, what: str) -> Section:
    """Plot the rows of each candidate that did any harm. `what` says what the bar's line stands for."""
    plots = []
    for name, candidate_rows in rows.items():
        dots = chain.from_iterable(row.dots for row in candidate_rows)
        if not any(dot.value for dot in dots):
            continue
        if len(candidate_rows) > _MOST_ROWS:
            name += f": {_MOST_ROWS} of {len(candidate_rows):,}"
        plots.append(Intervals(name, candidate_rows[:_MOST_ROWS], bar))
    if bar:
        note += f" The red line is {what}, {exact_percent(bar.limit)}."
    return Section(title, f"{note} Candidates with no harm seen are left out.", plots)


def _dots(rate: Rate, ink: Ink = "main") -> list[Dot]:
    if rate.value is None:
        return []
    return [Dot(rate.value, rate.low, rate.high, ink)]
