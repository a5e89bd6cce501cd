"""The audit's result for a person, and for the card."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from microcosm_core.organs.agent_eval_log_audit.summary import AuditSummary, RunSummary
from microcosm_core.records.findings import counted
from microcosm_core.records.review import Overview, Table

_HEADER = ("run and figure", "claimed", "recomputed", "finished only", "min", "max")
_SHOWN_METRICS = 8
_CARD_RUNS = 5
_CARD_METRICS = 4


def overview(summary: AuditSummary) -> Overview:
    runs = summary.runs
    rows = [row for run in runs for row in _rows(run, _SHOWN_METRICS)]
    episodes = counted(sum(run.episodes for run in runs), "episode")
    return Overview(
        title="Log audit",
        conclusion=f"Audited {counted(len(runs), 'run')} with {episodes}.",
        table=Table("Figures as claimed and recomputed; min and max allow for episodes with no verdict", _HEADER, rows),
        details=[
            Table(f"{run.name}: every figure", _HEADER, list(_rows(run, len(run.metrics))))
            for run in runs
            if len(run.metrics) > _SHOWN_METRICS
        ],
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
