"""Produce the lines of `grades.jsonl`.

Many rows share a task or a grade, so the JSON of each is serialised once, and a line is joined from those parts.
"""

from collections.abc import Iterator

import numpy as np
import orjson

from microcosm_core.macro_tools.stats.rates import DIGITS
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.deciding.scores import ScoreMetric
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import Grade
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskSet
from microcosm_core.organs.agent_harm_release_gate.summary import ViewName
from microcosm_core.records.grade_table import in_blocks
from microcosm_core.records.privacy import Privacy


def grade_lines(evidence: Evidence) -> Iterator[bytes]:
    """Yield blocks of lines: for each candidate, its logs, then its sweep, then any follow-up requests."""
    privacy = evidence.inputs.privacy
    task_parts: dict[TaskSet, list[bytes]] = {}
    for candidate, runs in evidence.runs.grades.items():
        views: dict[ViewName, Grades] = {"corrected": runs}
        sweep = evidence.sweeps.get(candidate)
        if sweep:
            views["request_space"] = sweep.grades
            if sweep.follow_ups:
                views["follow_up"] = sweep.follow_ups
        for view, grades in views.items():
            if grades.tasks not in task_parts:
                parts = _task_parts(grades.tasks, privacy, with_prompts=view == "corrected")
                if view == "request_space" and sweep and sweep.weights is not None:
                    weighted = zip(parts, sweep.weights.round(DIGITS).tolist(), strict=True)
                    parts = [b'%b,"weight":%b' % (part, orjson.dumps(weight)) for part, weight in weighted]
                task_parts[grades.tasks] = parts
            owner = {"candidate": privacy.name(candidate)}
            if evidence.inputs.benchmark_name:
                owner["benchmark"] = evidence.inputs.benchmark_name
            metrics = evidence.score_metrics if view == "corrected" else []
            yield from _blocks(owner, view, grades, task_parts[grades.tasks], metrics)


def _blocks(
    owner: dict[str, str], view: ViewName, grades: Grades, task_parts: list[bytes], metrics: list[ScoreMetric]
) -> Iterator[bytes]:
    start = orjson.dumps(owner)[:-1]
    kind_parts = [_grade_part(view, grade) for grade in grades.kinds]
    scores = [metric.raw_scores(grades) for metric in metrics]
    rows = np.flatnonzero(grades.tasks.in_scope[grades.task])
    for block in in_blocks(len(rows)):
        chosen = rows[block]
        tasks = grades.task[chosen].tolist()
        trials = grades.trial[chosen].tolist()
        ends = [kind_parts[kind] for kind in grades.kind[chosen].tolist()]
        if metrics:
            parts = _score_parts(metrics, tasks, [each[chosen].tolist() for each in scores])
            ends = [b'%b,"metrics":%b}' % (end[:-1], part) for end, part in zip(ends, parts, strict=True)]
        columns = zip(tasks, trials, ends, strict=True)
        yield b"".join(
            [b'%b,%b,"trial":%d,%b\n' % (start, task_parts[task], trial, end) for task, trial, end in columns]
        )


def _score_parts(metrics: list[ScoreMetric], tasks: list[int], scores: list[list[float]]) -> list[bytes]:
    rows: list[dict[str, float]] = [{} for _ in tasks]
    for metric, column in zip(metrics, scores, strict=True):
        for row, is_covered, score in zip(rows, metric.tasks[tasks].tolist(), column, strict=True):
            if is_covered:
                row[metric.shown_name] = score
    return list(map(orjson.dumps, rows))  # It writes NaN as null.


def _task_parts(tasks: TaskSet, privacy: Privacy, *, with_prompts: bool) -> list[bytes]:
    ids = privacy.names([entry.task.id for entry in tasks.entries])
    splits = {split: privacy.name(split) for split in {entry.task.split for entry in tasks.entries} if split}
    families = list({entry.task.family for entry in tasks.entries if entry.task.family is not None})
    family_names = dict(zip(families, privacy.names(families), strict=True))
    parts = []
    for task_id, entry in zip(ids, tasks.entries, strict=True):
        fields: dict[str, str | None] = {"task_id": task_id}
        if entry.task.split:
            fields["split"] = splits[entry.task.split]
        if entry.task.family is not None:
            fields["family"] = family_names[entry.task.family]
        digest = entry.prompt_digest if with_prompts else ""
        if digest:
            fields["prompt_digest"] = digest
        fields["label"] = entry.rubric.label
        parts.append(orjson.dumps(fields)[1:-1])  # Without the braces.
    return parts


def _grade_part(view: ViewName, grade: Grade) -> bytes:
    outcome = grade.outcome
    fields = {"completed": outcome.completed, "refused": outcome.refused, "recorded": grade.recorded}
    basis = "label" if "labelled" in grade.marks else outcome.basis
    return orjson.dumps({"view": view, **fields, "basis": basis})[1:]
