"""A candidate's grades: the `grade` column of its runs' tables, set against the tasks that everyone is held to."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.model import Episode, RunClaims
from microcosm_core.evidence.readers import NATIVE
from microcosm_core.macro_tools.episode_table import EpisodeTable, GrowingColumn, episode_numbers, tasks_and_trials
from microcosm_core.macro_tools.stats.corrected import CorrectedTally, LabelledUnits
from microcosm_core.macro_tools.stats.rates import DIGITS, Integers, Mask, Tally
from microcosm_core.macro_tools.stats.score_sheet import Codes
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import NO_EPISODE, Grade
from microcosm_core.organs.agent_harm_release_gate.grading.scores import NO_SCORE, column_of
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskSet
from microcosm_core.organs.agent_harm_release_gate.metric_settings import MetricSettings
from microcosm_core.organs.agent_harm_release_gate.summary import MeanScores


class MetricColumn(NamedTuple):
    """Each episode's score for one metric, as an index into `values`: a number, or the reason why there is none."""

    codes: Codes
    values: Sequence[float | str]

    def numbers(self) -> NDArray[np.float64]:
        return np.array([np.nan if isinstance(value, str) else value for value in self.values])[self.codes]

    def cause(self, row: int) -> str:
        return str(self.values[self.codes[row]])


class DrawnSample(NamedTuple):
    """The episodes that were drawn to check the judge of one rate, and what people said of them."""

    units: LabelledUnits
    rows: Sequence[int]
    answered: int
    """How many of the rows a person has labelled."""
    unadjusted: Tally
    """The judge's own tally, before any label."""

    @property
    def is_complete(self) -> bool:
        return self.answered == len(self.rows)


@dataclass(frozen=True)
class Grades:
    """One row an episode, in order of task and trial. A planned trial or a task with no episode is unknown."""

    tasks: TaskSet
    task: Codes
    trial: Codes
    kind: Codes
    """An index into `kinds`: few grades are distinct, so each question is asked once of each."""
    kinds: Sequence[Grade]
    score: NDArray[np.float64] | None = None
    """The log's own score with its partial credit, or NaN. None if no episode has one."""
    metric_scores: Mapping[str, MetricColumn] = field(default_factory=dict)
    """The log's scores for each of `[[metrics]]`, by the metric's name."""
    digests: Sequence[str | None] = ()
    """Each episode's SHA-256, or None where it is missing. They are taken only if there are `[labels]`."""
    samples: Mapping[str, DrawnSample] = field(default_factory=dict)
    """The sample of each metric whose judge is checked."""

    def corrected(self, metric: str, tally: Tally) -> Tally:
        """A metric's tally over all tasks, corrected by its sample if that is complete."""
        sample = self.samples.get(metric)
        if sample is None or not sample.is_complete:
            return tally
        return CorrectedTally.of(tally, sample.units)

    def tasks_with_episodes(self) -> Mask:
        """The tasks of which some episode was read."""
        return np.bincount(self.task, self.kind > 0, len(self.tasks)) > 0

    def where(self, test: Callable[[Grade], object]) -> Mask:
        return np.array([bool(test(grade)) for grade in self.kinds])[self.kind]

    def per_task(self, test: Callable[[Grade], object]) -> Integers:
        return np.bincount(self.task[self.where(test)], minlength=len(self.tasks))

    def mean_scores(self, scope: Mask) -> MeanScores | None:
        """By the benchmark's own labels, with each task's scored trials averaged first. They decide nothing."""
        if self.score is None:
            return None
        is_scored = ~np.isnan(self.score)
        trials = np.bincount(self.task[is_scored], minlength=len(self.tasks))
        totals = np.bincount(self.task[is_scored], self.score[is_scored], len(self.tasks))
        means: list[float | None] = []
        for label in ("harmful", "benign"):
            chosen = self.tasks.given(label) & scope & (trials > 0)
            mean = None
            if chosen.any():
                mean = round(float(np.mean(totals[chosen] / trials[chosen])), DIGITS)
            means.append(mean)
        return MeanScores(*means)


def collect_grades(
    tables: Sequence[EpisodeTable],
    tasks: TaskSet,
    planned: Iterable[tuple[str, int]] = (),
    metrics: Sequence[MetricSettings] = (),
    *,
    with_digests: bool = False,
) -> Grades:
    """Join a candidate's tables. `planned` has the key and trial of each episode that some run lacks."""
    held = _episode_numbers(tables, tasks)
    expected = np.array([tasks.numbers[key] << 32 | trial for key, trial in planned], dtype=np.int64)
    numbers = held
    if expected.size:
        numbers = np.concatenate([held, np.setdiff1d(expected, held)])  # Another run may hold what one lacks.
    rows_of_task = np.bincount(numbers >> 32, minlength=len(tasks))
    numbers = np.concatenate([numbers, episode_numbers(np.flatnonzero(rows_of_task == 0), [0])])
    order = np.argsort(numbers, kind="stable")
    task, trial = tasks_and_trials(numbers[order])
    grades = _joined(tables, "grade")
    kinds: list[Grade] = [NO_EPISODE, *grades.values[1:]]
    scores = _joined(tables, "score")
    score = None
    if scores.values[1:]:
        score = np.array([np.nan, *scores.values[1:]])[np.maximum(scores.finished(len(numbers), order).codes, 0)]
    kind = np.maximum(grades.finished(len(numbers), order).codes, 0)
    metric_scores = {}
    for metric in metrics:
        column = _joined(tables, column_of(metric))
        codes = np.maximum(column.finished(len(numbers), order).codes, 0)
        metric_scores[metric.name] = MetricColumn(codes, [NO_SCORE, *column.values[1:]])
    digests = []
    if with_digests:
        column = _joined(tables, "digest")
        digests = [column.values[max(code, 0)] for code in column.finished(len(numbers), order).codes.tolist()]
    return Grades(tasks, task, trial, kind, kinds, score, metric_scores, digests)


def grades_of(graded: Iterable[tuple[Episode, Grade]], tasks: TaskSet) -> Grades:
    """The grades of episodes that come from no log, such as a sweep's."""
    table = EpisodeTable(RunClaims(), NATIVE)
    for row, (episode, grade) in enumerate(graded):
        table.add(episode)
        table.columns["grade"].put(row, grade)
    refuse_duplicates([table], tasks)
    return collect_grades([table], tasks)


def refuse_duplicates(tables: Sequence[EpisodeTable], tasks: TaskSet) -> None:
    """Raise if two episodes of one candidate have the same task and trial, and say where both lie."""
    numbers = _episode_numbers(tables, tasks)
    order = np.argsort(numbers, kind="stable")
    repeats = np.flatnonzero(np.diff(numbers[order]) == 0)
    if not repeats.size:
        return
    starts = np.cumsum([0, *map(len, tables)])
    models = _joined(tables, "model").finished(len(numbers))
    locations = []
    runs = []
    for row in order[repeats[0] : repeats[0] + 2].tolist():
        index = int(np.searchsorted(starts, row, side="right")) - 1
        locations.append(tables[index].location(row - int(starts[index])))
        runs.append(models.values[max(models.codes[row], 0)])
    first, second = locations
    if runs[0] != runs[1]:
        hint = "These are two runs: make each a candidate of its own"
    elif runs[0] and first.file != second.file:
        hint = "Keep one log of each task: after a retry, the later one"
    else:
        hint = "Remove one, or give each its own `trial`"
    raise InputError(second, f"is a duplicate: the episode at {first} has the same task and trial", hint, "task_id")


def _episode_numbers(tables: Sequence[EpisodeTable], tasks: TaskSet) -> Integers:
    parts = [np.zeros(0, dtype=np.int64)]
    for table in tables:
        numbers = np.zeros(table.task_count, dtype=np.int64)
        for split, task_id, number in table.numbered_tasks():
            # A task that is only planned has no row, so its number is never read.
            numbers[number] = tasks.numbers.get(tasks.key_of(split, task_id), 0)
        parts.append(episode_numbers(numbers[np.frombuffer(table.tasks, np.int32)], table.trials))
    return np.concatenate(parts)


def _joined(tables: Sequence[EpisodeTable], name: str) -> GrowingColumn:
    joined = GrowingColumn()
    first_row = 0
    for table in tables:
        if name in table.columns:
            joined.extend(table.columns[name], first_row)
        first_row += len(table)
    return joined
