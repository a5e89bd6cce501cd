"""The audit's result for a person, and for the card."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from microcosm_core.findings import codes_in
from microcosm_core.organs.agent_eval_log_audit import codes
from microcosm_core.organs.agent_eval_log_audit.findings import RunFault
from microcosm_core.organs.agent_eval_log_audit.summary import AuditSummary, MetricSummary, RunSummary
from microcosm_core.records.plots import Dot, Intervals, Legend, PlotRow, Section
from microcosm_core.records.review import Overview, Ruling, Table
from microcosm_core.wording import counted

_HEADER = ("run and figure", "claimed", "recomputed", "finished only", "min", "max")
_SHOWN_METRICS = 8
_PLOTTED_RUNS = 24
_GRAVEST = ("bad", "open", "plain", "good")
_CARD_RUNS = 5
_CARD_METRICS = 4


def overview(summary: AuditSummary, faults: Mapping[str, Sequence[RunFault]]) -> Overview:
    runs = summary.runs
    rows = [row for run in runs for row in _rows(run, _SHOWN_METRICS)]
    episodes = counted(sum(run.episodes for run in runs), "episode")
    verdicts = sorted((_ruling(run, faults[run.name]) for run in runs), key=lambda each: _GRAVEST.index(each.tone))
    faulty, checked = sum(each.tone == "bad" for each in verdicts), sum(map(_checked_figures, runs))
    outcome = "Each stated figure that could be checked holds." if checked else "No stated figure could be checked."
    return Overview(
        title="Log audit",
        conclusion=f"Audited {counted(len(runs), 'run')} with {episodes}. "
        + (f"{faulty:,} {'is' if faulty == 1 else 'are'} faulty." if faulty else outcome),
        table=Table("Figures as claimed and recomputed; min and max allow for episodes with no verdict", _HEADER, rows),
        details=[
            Table(f"{run.name}: every figure", _HEADER, list(_rows(run, len(run.metrics))))
            for run in runs
            if len(run.metrics) > _SHOWN_METRICS
        ],
        scope="Each figure that a log states was computed again from its episodes, where the log gives the rule.",
        verdicts=verdicts,
        sections=[_figures(runs)],
        codes=codes_in(codes),
        figures=[{"run": run.name, "metric": name, **vars(each)} for run in runs for name, each in run.metrics.items()],
        judges=checked > 0,
    )


def headline(summary: AuditSummary) -> dict[str, Any]:
    runs = [
        {
            "name": run.name,
            "format": run.format,
            "episodes": run.episodes,
            "errored": run.errored,
            "metrics": dict(islice(run.metrics.items(), _CARD_METRICS)),
        }
        for run in summary.runs[:_CARD_RUNS]
    ]
    return {"runs": runs, "runs_not_shown": len(summary.runs) - len(runs)}


def _checked_figures(run: RunSummary) -> int:
    return sum(None not in (each.claimed, each.recomputed) for each in run.metrics.values())


def _ruling(run: RunSummary, faults: Sequence[RunFault]) -> Ruling:
    if errors := [fault for fault in faults if fault.code.severity == "error"]:
        return Ruling(run.name, "faulty", "bad", f"This run {errors[0].problem}.")
    checked = _checked_figures(run)
    episodes = counted(run.episodes, "episode")
    sentence = f"Recomputed {counted(checked, 'stated figure')} from {episodes}, with no mismatch."
    if not checked:
        computed = counted(sum(each.recomputed is not None for each in run.metrics.values()), "figure")
        sentence = f"Computed {computed} from {episodes}, with no claim that could be checked."
    if warnings := [fault for fault in faults if fault.code.severity == "warning"]:
        return Ruling(run.name, "caution", "open", f"{sentence} It {warnings[0].problem}.")
    return Ruling(run.name, "holds", "good", sentence) if checked else Ruling(run.name, "unchecked", "plain", sentence)


def _figures(runs: Sequence[RunSummary]) -> Section:
    plots = []
    for run in runs:
        rows = [PlotRow(name, dots) for name, metric in run.metrics.items() if (dots := _dots(metric))]
        plots += [Intervals(run.name, rows[:_SHOWN_METRICS])] if rows else []
    note = (
        "The first figures of each run that lie between 0 and 1. A line spans what the figure could be, had "
        "the episodes that crashed, went ungraded, gave no answer or are missing got a verdict."
    )
    if len(plots) > _PLOTTED_RUNS:
        note += f" The first {_PLOTTED_RUNS} runs are plotted; the table below has all."
    legend: Legend = [("as the log claims", "faint"), ("recomputed", "main")]
    return Section("As claimed, and as recomputed", note, plots[:_PLOTTED_RUNS], legend)


def _dots(metric: MetricSummary) -> list[Dot]:
    if not all(value is None or 0 <= value <= 1 for value in vars(metric).values()):
        return []
    claimed = [] if metric.claimed is None else [Dot(metric.claimed, ink="faint")]
    return claimed + ([] if metric.recomputed is None else [Dot(metric.recomputed, metric.min, metric.max)])


def _rows(run: RunSummary, most: int) -> Iterator[tuple[str, ...]]:
    blank = ("",) * (len(_HEADER) - 1)
    yield (run.name, *blank)
    lacking = "".join(
        f", {count:,} {how}" for count, how in ((run.errored, "errored"), (run.missing, "missing")) if count
    )
    yield (f"  {run.format}: {counted(run.episodes, 'episode')}{lacking}", *blank)
    for name, metric in islice(run.metrics.items(), most):
        values = (metric.claimed, metric.recomputed, metric.finished_only, metric.min, metric.max)
        yield (f"  {name}", *("-" if value is None else f"{value:.4g}" for value in values))
    if len(run.metrics) > most:
        yield (f"  and {len(run.metrics) - most:,} more in the records", *blank)
