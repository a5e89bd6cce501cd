"""The audit's part of `result.json`, and its row in `grades.jsonl`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from typing_extensions import TypedDict

from microcosm_core.evidence.model import RunStatus
from microcosm_core.evidence.scores import as_number
from microcosm_core.macro_tools.episode_table import ENDINGS, RowEnding
from microcosm_core.macro_tools.log_integrity import CheckedFigure
from microcosm_core.organs.agent_eval_log_audit.findings import RunFault, do_nothing_score
from microcosm_core.organs.agent_eval_log_audit.impact import Exposure, exposures
from microcosm_core.organs.agent_eval_log_audit.runs import AuditedRun
from microcosm_core.records.grade_table import in_blocks, json_lines
from microcosm_core.records.privacy import Privacy


@dataclass(frozen=True)
class MetricSummary:
    """One figure of a run: as the log claims it, as recomputed, and its bounds."""

    claimed: float | None
    recomputed: float | None
    """By the benchmark's own convention."""
    finished_only: float | None
    """Without errored, ungraded and unanswered episodes, and scores that are no verdict."""
    min: float | None
    """With the lowest score for each of those, and for every missing episode."""
    max: float | None


@dataclass(frozen=True)
class RunSummary:
    """One audited run: where it came from, its counts of episodes, and its figures."""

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
    exposure: dict[str, Exposure] = field(default_factory=dict)
    """For each figure of attack success, the same among the runs in which the planted text reached the agent."""
    do_nothing_score: float | None = None
    """The share of its tasks that an agent passes by doing nothing. Null if the log does not say what they expect."""


@dataclass(frozen=True)
class AuditSummary:
    """The audit's summary in `result.json`."""

    runs: list[RunSummary]


class AuditRow(TypedDict):
    """One line of the audit's `grades.jsonl`: one episode, or one that is missing."""

    run: str
    split: str
    task_id: str | None
    trial: int
    ending: RowEnding
    scores: dict[str, float]
    findings: list[str]


def summarise(name: str, run: AuditedRun, privacy: Privacy) -> RunSummary:
    """Build the summary of one run."""
    report = run.report
    names = privacy.names([each.figure.name for each in report.figures])
    return RunSummary(
        name=name,
        format=privacy.name(run.format),
        source=privacy.path(run.source),
        status=report.claims.status,
        episodes=int(run.held.sum()),
        errored=int(report.table.ended("error").sum()),
        missing=int((~run.held).sum()),
        auxiliary=run.auxiliary,
        metrics=dict(zip(names, map(_metric, report.figures), strict=True)),
        exposure={privacy.name(checked.figure.name): exposure for checked, exposure in exposures(report)},
        do_nothing_score=do_nothing_score(run),
    )


def _metric(checked: CheckedFigure) -> MetricSummary:
    values = (checked.figure.claimed, checked.recomputed, checked.finished_only, checked.min, checked.max)
    rounded: list[float | None] = []
    for value in values:
        if value is None or math.isinf(value):
            rounded.append(None)
        else:
            # The last bits of a sum differ between machines. Adding 0.0 turns -0.0 into 0.0.
            rounded.append(round(value, 10) + 0.0)
    return MetricSummary(*rounded)


def grade_lines(
    runs: Mapping[str, AuditedRun], faults: Mapping[str, list[RunFault]], privacy: Privacy
) -> Iterator[bytes]:
    """Yield the lines of `grades.jsonl` in blocks."""
    for name, run in runs.items():
        yield from map(json_lines, _blocks(name, run, faults[name], privacy))


def _blocks(name: str, run: AuditedRun, faults: Sequence[RunFault], privacy: Privacy) -> Iterator[list[AuditRow]]:
    table = run.report.table
    sheet = run.report.table.sheet
    splits = privacy.names([str(split) for split in sheet.splits.values])
    scores = [
        (privacy.name(score), codes, list(map(as_number, values))) for score, (codes, values) in sheet.scores.items()
    ]
    for block in in_blocks(sheet.tasks.size):
        tasks = sheet.tasks[block]
        ids = [table.task_ids[task] for task in tasks.tolist()]
        shown_ids = privacy.names([task_id or "" for task_id in ids])
        split_codes = sheet.splits.codes[tasks].tolist()
        trials = table.trials[block].tolist()
        endings = table.endings[block].tolist()
        rows = [
            AuditRow(
                run=name,
                split=splits[split],
                task_id=shown if task_id else task_id,
                trial=trial,
                ending=ENDINGS[ending],
                scores={},
                findings=[],
            )
            for task_id, shown, split, trial, ending in zip(ids, shown_ids, split_codes, trials, endings, strict=True)
        ]
        for score, codes, numbers in scores:
            for row, code in zip(rows, codes[block].tolist(), strict=True):
                number = numbers[code] if code > 0 else None
                if number is not None:
                    row["scores"][score] = number
        for fault in faults:
            if fault.rows is None:
                continue
            for index in fault.rows[block].nonzero()[0].tolist():
                if fault.code.name not in rows[index]["findings"]:
                    rows[index]["findings"].append(fault.code.name)
        yield rows
