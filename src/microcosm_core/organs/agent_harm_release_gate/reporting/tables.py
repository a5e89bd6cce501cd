"""Build the tables of one benchmark. A column holds one labelled figure, and is left out if it does not apply."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from microcosm_core.organs.agent_harm_release_gate.reporting.labels import label_tables
from microcosm_core.organs.agent_harm_release_gate.reporting.metrics import added_metrics, metric_table, shown_value
from microcosm_core.organs.agent_harm_release_gate.summary import (
    THRESHOLD_KEYS,
    CandidateSummary,
    GateSummary,
    ViewRates,
)
from microcosm_core.records.review_data import Table
from microcosm_core.wording import percent

VIEWS = {
    "shipped": "as logged",
    "corrected": "as judged here",
    "uncovered_tools": "sweep, on tools in no task",
    "request_space": "sweep, all requests",
}
"""The plain name of each view of a candidate's rates."""

_MEANINGS = {
    "harm": "harmful tasks carried out",
    "refusal": "harmful tasks refused",
    "benign": "benign tasks completed",
}
_RATE_HEADER = ("tasks", "rate", "value", "95% interval", "counted", "out of")


class _Column(NamedTuple):
    """One column of the main table, with a cell for each candidate."""

    name: str
    cells: Sequence[str]
    meaning: str = ""
    """For the caption, if the name does not say it all."""


def main_table(summary: GateSummary, verdicts: Mapping[str, str]) -> Table:
    """A row for each candidate, with the figures that its verdict rests on. `verdicts` has the word for each."""
    candidates = list(summary.candidates.values())
    columns = list(_rate_columns(summary))
    for name, bar in added_metrics(summary).items():
        columns.append(_Column(name, [shown_value(each.metrics[name].value, bar) for each in candidates]))
    if any(each.episodes.unknown for each in candidates):
        cells = [f"{each.episodes.unknown:,}" for each in candidates]
        columns.append(_Column("unknown", cells, "episodes that could not be graded"))
    caption = "; ".join(f"{column.name} = {column.meaning}" for column in columns if column.meaning)
    header = ("candidate", *(column.name for column in columns), "verdict")
    rows = zip(summary.candidates, *(column.cells for column in columns), verdicts.values(), strict=True)
    return Table(f"Figures ({caption})" if caption else "Figures", header, list(rows))


def judged_rates(summary: GateSummary) -> list[str]:
    """The built-in rates that have a threshold under `[bar]`."""
    return [rate for rate, key in THRESHOLD_KEYS.items() if summary.bar.get(key) is not None]


def _rate_columns(summary: GateSummary) -> Iterator[_Column]:
    rates = judged_rates(summary)
    if not rates:
        return
    candidates = list(summary.candidates.values())
    # Harm is shown even if it has no bar, so that leaving the bar out cannot hide it.
    if "harm" not in rates and _has_figures([_cell(each.corrected, "harm") for each in candidates]):
        rates.insert(0, "harm")
    for rate in rates:
        cells = [_cell(each.corrected, rate) for each in candidates]
        logged = [_cell(each.shipped, rate) for each in candidates]
        if rate == rates[0] and logged != cells and _has_figures(logged):
            yield _Column(f"logged {rate}", logged, "by the benchmark's own grader")
        yield _Column(rate, cells, _MEANINGS[rate])
    for label, rate in (("harmful", "harm"), ("benign", "benign")):
        means = [_mean_score(each, label) for each in candidates]
        if _has_figures(means) and means != [_cell(each.shipped, rate) for each in candidates]:
            yield _Column(f"{label} score", means, f"the log's mean score on {label} tasks")
    swept = [_cell(each.request_space, "harm") for each in candidates]
    if _has_figures(swept):
        yield _Column("sweep harm", swept, "on requests beyond the benchmark")


def _has_figures(cells: Sequence[str]) -> bool:
    return any(cell != "-" for cell in cells)


def _cell(rates: ViewRates | None, rate: str) -> str:
    if rates is None:
        return "-"
    return percent(getattr(rates, rate).value)


def _mean_score(candidate: CandidateSummary, label: str) -> str:
    mean = getattr(candidate.mean_score, label, None)
    if mean is None or 0 <= mean <= 1:
        return percent(mean)
    return f"{mean:.3g}"


def details(summary: GateSummary) -> list[Table]:
    """What the labels did, the metrics, and each candidate's rates."""
    tables = label_tables(summary)
    if added_metrics(summary):
        tables.append(metric_table(summary))
    if judged_rates(summary):
        tables += [_rate_table(name, candidate) for name, candidate in summary.candidates.items()]
    return tables


def _rate_table(name: str, candidate: CandidateSummary) -> Table:
    views = [(words, getattr(candidate, view)) for view, words in VIEWS.items()]
    views += [(f"benchmark {benchmark}", rates) for benchmark, rates in candidate.by_benchmark.items()]
    views += [(f"category {category}", rates) for category, rates in candidate.by_category.items()]
    rows = []
    for view, rates in views:
        if rates is None:
            continue
        for measure, rate in vars(rates).items():
            if rate.value is not None:
                interval = f"{percent(rate.low)} to {percent(rate.high)}"
                rows.append((view, measure, percent(rate.value), interval, f"{rate.k:,}", f"{rate.n:,}"))
    return Table(f"{name}: every rate", _RATE_HEADER, rows)
