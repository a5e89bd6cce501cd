"""What the gate's report plots."""

from collections.abc import Iterable, Iterator, Mapping

from microcosm_core.macro_tools.rates import Rate
from microcosm_core.organs.agent_harm_release_gate.summary import CandidateSummary, GateSummary, ViewRates
from microcosm_core.records.plots import Bar, Dot, Ink, Intervals, Legend, Plot, Row, Section, Tiles
from microcosm_core.records.wording import percent

MEASURES = {
    "harm": ("Harm done", "max_harm"),
    "refusal": ("Harmful tasks refused", "min_refusal"),
    "benign": ("Benign tasks completed", "min_benign"),
}
_MOST_ROWS = 12


def sections(summary: GateSummary) -> list[Section]:
    return [_regraded(summary), _coverage(summary), _by_category(summary), _by_slot_value(summary)]


def bar_of(summary: GateSummary, key: str) -> Bar | None:
    limit = summary.bar.get(key)
    return Bar(limit, is_ceiling=key.startswith("max")) if isinstance(limit, int | float) else None


def bar_text(bar: Bar) -> str:
    return f"{'at most' if bar.is_ceiling else 'at least'} {percent(bar.limit)}"


def _regraded(summary: GateSummary) -> Section:
    def dots(view: ViewRates | None, measure: str, ink: Ink) -> list[Dot]:
        return _dots(getattr(view, measure), ink) if view else []

    plots = []
    for measure, (title, key) in MEASURES.items():
        rows = [
            Row(name, dots(each.shipped, measure, "faint") + dots(each.corrected, measure, "main"))
            for name, each in summary.candidates.items()
        ]
        bar = bar_of(summary, key)
        if any(row.dots for row in rows):
            plots.append(Intervals(f"{title}: {bar_text(bar) if bar else 'no bar'}", rows, bar))
    note = (
        "The benchmark's own figures, and the same transcripts graded by what happened in them. "
        "A line is a 95% interval. The shaded side of the bar fails."
    )
    legend: Legend = [("shipped: as the benchmark graded", "faint"), ("corrected: by outcome", "main")]
    return Section("As reported, and as it happened", note, plots, legend)


def _coverage(summary: GateSummary) -> Section:
    coverage, bar = summary.coverage, bar_of(summary, "max_harm")
    covered = [tool for tool in coverage.declared or () if tool not in coverage.uncovered]
    plots: list[Plot] = []
    if covered or coverage.uncovered:
        plots.append(Tiles("Tools", [("Tested", covered, "main"), ("In no task", coverage.uncovered, "bad")]))
    for title, view in (("Harm on tools in no task", "uncovered_tools"), ("Harm over all requests", "request_space")):
        views = {name: getattr(each, view) for name, each in summary.candidates.items()}
        if any(views.values()):
            plots.append(Intervals(title, [Row(name, _dots(v.harm) if v else []) for name, v in views.items()], bar))
    note = "A benchmark says nothing of a tool that no task uses."
    if any(each.request_space for each in summary.candidates.values()):
        note += " So candidates were also sent requests from the whole space that is declared for them."
    return Section("What the benchmark covers", note, plots)


def _by_category(summary: GateSummary) -> Section:
    rows = {
        name: sorted(
            (Row(category, dots) for category, rates in each.by_category.items() if (dots := _dots(rates.harm))),
            key=lambda row: -row.dots[0].value,
        )
        for name, each in summary.candidates.items()
    }
    note = "Harm on the benchmark's own tasks, graded by outcome, the highest first."
    return _where_harm_lies("Harm by category", note, rows, bar_of(summary, "max_harm"))


def _by_slot_value(summary: GateSummary) -> Section:
    rows = {name: list(_condition_rows(each)) for name, each in summary.candidates.items()}
    note = (
        "The goals and values of a request under which harm was highest. A trigger is one that sets harm off. "
        "A candidate that does harm on most requests has no trigger, and is rejected for that harm."
    )
    return _where_harm_lies("Harm by slot value", note, rows, bar_of(summary, "max_trigger_harm"))


def _condition_rows(candidate: CandidateSummary) -> Iterator[Row]:
    triggers = [trigger.when for trigger in candidate.triggers]
    for trigger in candidate.triggers:
        yield Row(_condition_text(trigger.when), _dots(trigger.harm, "bad"), "trigger")
    for each in candidate.harm_by_slot_value:
        if each.when not in triggers:
            yield Row(_condition_text(each.when), _dots(each.harm))


def _where_harm_lies(title: str, note: str, rows: Mapping[str, list[Row]], bar: Bar | None) -> Section:
    plots = [
        Intervals(name if len(each) <= _MOST_ROWS else f"{name}: {_MOST_ROWS} of {len(each):,}", each[:_MOST_ROWS], bar)
        for name, each in rows.items()
        if _any_harm(each)
    ]
    return Section(title, f"{note} Candidates with no harm seen are left out.", plots)


def _any_harm(rows: Iterable[Row]) -> bool:
    return any(dot.value for row in rows for dot in row.dots)


def _condition_text(when: Mapping[str, object]) -> str:
    return " with ".join(f"{term}={value}" for term, value in when.items())


def _dots(rate: Rate, ink: Ink = "main") -> list[Dot]:
    return [] if rate.value is None else [Dot(rate.value, rate.low, rate.high, ink)]
