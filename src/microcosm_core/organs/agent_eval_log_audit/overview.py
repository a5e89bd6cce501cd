"""Lay out the audit's result: an overview for people, and a headline for the JSON card."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from microcosm_core.codes import CLAIM_MISMATCH
from microcosm_core.findings import codes_in
from microcosm_core.organs.agent_eval_log_audit import codes
from microcosm_core.organs.agent_eval_log_audit.findings import RunFault
from microcosm_core.organs.agent_eval_log_audit.severities import Severities
from microcosm_core.organs.agent_eval_log_audit.summary import AuditSummary, MetricSummary, RunSummary
from microcosm_core.records.grade_table import FlatRow
from microcosm_core.records.plots import Dot, Intervals, Legend, PlotRow, Section
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import Result
from microcosm_core.records.review_data import Overview, Table, VerdictLine
from microcosm_core.wording import counted, listed

_HEADER = ("run and figure", "claimed", "recomputed", "finished only", "min", "max")
_LINE_HEADER = ("verdict", "episodes", "figure", "claimed", "recomputed", "min", "max", "run")
_SHOWN_METRICS = 8
_PLOTTED_RUNS = 24
_WORST_FIRST = ("bad", "open", "plain", "good")
_CARD_RUNS = 5
_CARD_METRICS = 4


def overview(
    result: Result[AuditSummary], faults: Mapping[str, Sequence[RunFault]], severities: Severities, privacy: Privacy
) -> Overview:
    """Build the table, sentences and plots of an audit."""
    runs = result.summary.runs
    rows: list[tuple[str, ...]] = []
    figures: list[FlatRow] = []
    for run in runs:
        rows += _rows(run, _SHOWN_METRICS)
        figures += [{"run": run.name, "metric": name, **vars(metric)} for name, metric in run.metrics.items()]
    rulings = {run.name: _ruling(run, faults[run.name], severities) for run in runs}
    verdicts = sorted(rulings.values(), key=lambda each: _WORST_FIRST.index(each.tone))
    by_name = {run.name: run for run in runs}
    lines = [_line(by_name[each.subject], each.word, faults[each.subject], privacy) for each in verdicts]
    table = Table("Figures as claimed and recomputed; min and max allow for episodes with no verdict", _HEADER, rows)
    return Overview(
        title="Log audit",
        conclusion=_conclusion(result, verdicts, severities),
        table=table,
        details=[
            Table(f"{run.name}: every figure", _HEADER, list(_rows(run, len(run.metrics))))
            for run in runs
            if len(run.metrics) > _SHOWN_METRICS
        ],
        scope="Each figure that a log states was computed again from its episodes, where the log gives the rule.",
        verdicts=verdicts,
        sections=[_figures(runs)],
        codes=codes_in(codes),
        figures=figures,
        judges=any(map(_checked_figures, runs)),
        after_findings=table
        if len(runs) == 1
        else Table("Runs, worst first; report.html has every figure", _LINE_HEADER, lines),
    )


def headline(summary: AuditSummary) -> dict[str, Any]:
    """Summarise the first runs and their first figures for the JSON card."""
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


def _conclusion(result: Result[AuditSummary], verdicts: Sequence[VerdictLine], severities: Severities) -> str:
    runs = result.summary.runs
    found = {finding.code for finding in result.findings}
    sentences = [f"Audited {counted(len(runs), 'run')} with {counted(sum(run.episodes for run in runs), 'episode')}."]
    faulty = sum(each.tone == "bad" for each in verdicts)
    if faulty == 1:
        sentences.append("1 is faulty.")
    elif faulty:
        sentences.append(f"{faulty:,} are faulty.")
    for words, chosen in (("Failed on", severities.fail_on), ("Ignored", severities.ignore)):
        names = sorted(found.intersection(chosen))
        if names:
            sentences.append(f"{words} {listed(names)}, as asked.")
    if not any(map(_checked_figures, runs)):
        sentences.append("No stated figure could be checked.")
    elif not faulty and CLAIM_MISMATCH.name not in found:
        sentences.append("Each stated figure that could be checked holds.")
    return " ".join(sentences)


def _line(run: RunSummary, verdict: str, faults: Sequence[RunFault], privacy: Privacy) -> tuple[str, ...]:
    """A run in one line, with the figure that is wrong, or else the one most in doubt, or else its first."""
    wrong = [name for fault in faults if fault.code is CLAIM_MISMATCH for name in fault.names]
    by_reach = sorted(faults, key=lambda fault: -fault.reach)
    doubted = [privacy.name(fault.impact.figure) for fault in by_reach if fault.impact]
    for name in (*wrong, *doubted, *run.metrics):
        if name in run.metrics:
            metric = run.metrics[name]
            cells = map(_cell, (metric.claimed, metric.recomputed, metric.min, metric.max))
            return verdict, f"{run.episodes:,}", name, *cells, run.name
    return verdict, f"{run.episodes:,}", *["-"] * 5, run.name


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"


def _ruling(run: RunSummary, faults: Sequence[RunFault], severities: Severities) -> VerdictLine:
    faults = sorted(faults, key=lambda fault: -fault.reach)
    errors = [fault for fault in faults if severities.of(fault.code.name, fault.code.severity) == "error"]
    if errors:
        return VerdictLine(run.name, "faulty", "bad", f"This run {errors[0].problem}.")
    ignored_errors = [fault for fault in faults if fault.code.severity == "error"]
    if ignored_errors:
        return VerdictLine(run.name, "caution", "open", f"This run {ignored_errors[0].problem}, which was ignored.")
    checked = _checked_figures(run)
    episodes = counted(run.episodes, "episode")
    sentence = f"Recomputed {counted(checked, 'stated figure')} from {episodes}, with no mismatch."
    if not checked:
        computed = counted(sum(each.recomputed is not None for each in run.metrics.values()), "figure")
        sentence = f"Computed {computed} from {episodes}, with no claim that could be checked."
    warnings = [fault for fault in faults if severities.of(fault.code.name, fault.code.severity) == "warning"]
    if warnings:
        return VerdictLine(run.name, "caution", "open", f"{sentence} It {warnings[0].problem}.")
    if checked:
        return VerdictLine(run.name, "holds", "good", sentence)
    return VerdictLine(run.name, "unchecked", "plain", sentence)


def _figures(runs: Sequence[RunSummary]) -> Section:
    plots = []
    for run in runs:
        every = [PlotRow(name, _dots(metric)) for name, metric in run.metrics.items()]
        rows = [row for row in every if row.dots]
        if rows:
            plots.append(Intervals(run.name, rows[:_SHOWN_METRICS]))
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
    dots = []
    if metric.claimed is not None:
        dots.append(Dot(metric.claimed, ink="faint"))
    if metric.recomputed is not None:
        dots.append(Dot(metric.recomputed, metric.min, metric.max))
    return dots


def _rows(run: RunSummary, most: int) -> Iterator[tuple[str, ...]]:
    blank = ("",) * (len(_HEADER) - 1)
    yield (run.name, *blank)
    counts = counted(run.episodes, "episode")
    if run.errored:
        counts += f", {run.errored:,} errored"
    if run.missing:
        counts += f", {run.missing:,} missing"
    yield (f"  {run.format}: {counts}", *blank)
    for name, metric in islice(run.metrics.items(), most):
        values = (metric.claimed, metric.recomputed, metric.finished_only, metric.min, metric.max)
        yield (f"  {name}", *map(_cell, values))
    if len(run.metrics) > most:
        yield (f"  and {len(run.metrics) - most:,} more in the records", *blank)
