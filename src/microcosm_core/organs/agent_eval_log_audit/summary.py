"""The audit's part of `result.json`, and its row in `grades.jsonl`."""

import math
from dataclasses import dataclass

from typing_extensions import TypedDict

from microcosm_core.evidence.model import RunStatus
from microcosm_core.macro_tools.log_integrity import CheckedFigure
from microcosm_core.macro_tools.run_table import RowEnding
from microcosm_core.organs.agent_eval_log_audit.naming import source_of
from microcosm_core.organs.agent_eval_log_audit.runs import AuditedRun
from microcosm_core.records.privacy import Privacy


@dataclass(frozen=True)
class MetricSummary:
    claimed: float | None
    recomputed: float | None
    """By the benchmark's own convention."""
    finished_only: float | None
    """Without errored, ungraded and unanswered episodes, and scores whose judge gave no verdict."""
    min: float | None
    """With the lowest score for each of those, and for every missing episode."""
    max: float | None


@dataclass(frozen=True)
class RunSummary:
    name: str
    format: str
    source: str
    """Its file, or the folder of its files, as `inputs` names them."""
    status: RunStatus
    episodes: int
    errored: int
    missing: int
    auxiliary: int
    """Episodes that the benchmark runs for its own checks. They are in no other count."""
    metrics: dict[str, MetricSummary]


@dataclass(frozen=True)
class AuditSummary:
    runs: list[RunSummary]


class AuditRow(TypedDict):
    run: str
    split: str
    task_id: str | None
    trial: int
    ending: RowEnding
    scores: dict[str, float]
    findings: list[str]


def summarise(name: str, run: AuditedRun, privacy: Privacy) -> RunSummary:
    report = run.report
    names = privacy.names([each.figure.name for each in report.figures])
    return RunSummary(
        name=name,
        format=privacy.name(run.format),
        source=privacy.path(source_of(run)),
        status=report.claims.status,
        episodes=int(run.held.sum()),
        errored=int(report.table.ended("error").sum()),
        missing=int((~run.held).sum()),
        auxiliary=run.auxiliary,
        metrics=dict(zip(names, map(_metric, report.figures), strict=True)),
    )


def _metric(checked: CheckedFigure) -> MetricSummary:
    values = (checked.figure.claimed, checked.recomputed, checked.finished_only, checked.min, checked.max)
    # Rounded, since the last bits of a sum differ between machines. Adding 0.0 turns -0.0 into 0.0.
    return MetricSummary(*(None if value is None or math.isinf(value) else round(value, 10) + 0.0 for value in values))
