"""A candidate's grades in columns: some bytes an episode, and none of its text."""

import sys
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from microcosm_core.evidence.errors import InputError, Place
from microcosm_core.evidence.model import Episode
from microcosm_core.macro_tools.rates import Integers, Mask
from microcosm_core.organs.agent_harm_release_gate.grading.marking import NO_EPISODE, Grade
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskSet

Column = NDArray[np.int32]


@dataclass(frozen=True)
class Grades:
    """One row an episode, in order of task and trial. A planned trial or a task with no episode is unknown."""

    tasks: TaskSet
    task: Column
    trial: Column
    kind: Column
    """An index into `kinds`: few grades are distinct, so each question is asked once of each."""
    kinds: Sequence[Grade]

    def where(self, test: Callable[[Grade], object]) -> Mask:
        return np.array([bool(test(grade)) for grade in self.kinds])[self.kind]

    def per_task(self, test: Callable[[Grade], object]) -> Integers:
        return np.bincount(self.task[self.where(test)], minlength=len(self.tasks))


class GradeBook:
    """Collects grades as episodes stream by."""

    def __init__(self) -> None:
        self._kinds: dict[Grade, int] = {NO_EPISODE: 0}
        self._keys: list[str] = []
        self._files: list[tuple[int, str, str]] = [(0, "", "")]
        """Where each file's episodes start, its name, and the run that it names."""
        self._trials, self._grades, self._positions = array("i"), array("i"), array("i")
        self._expected: list[tuple[str, int]] = []

    def __len__(self) -> int:
        return len(self._keys)

    def expect(self, key: str, trial: int) -> None:
        """A trial that one log planned and lacks. Another log may still hold it."""
        self._expected.append((key, trial))

    def add(self, key: str, episode: Episode, grade: Grade) -> None:
        if episode.file is not self._files[-1][1]:
            self._files.append((len(self._keys), episode.file, episode.run))
        kind = self._kinds.get(grade)
        self._grades.append(self._kinds.setdefault(grade, len(self._kinds)) if kind is None else kind)
        self._keys.append(key)
        self._trials.append(episode.trial)
        self._positions.append(episode.line or -(episode.row or 0))

    def shift_trials(self, rows: Iterable[int], earlier: Mapping[str, int]) -> None:
        """Count these rows' trials on from the `earlier` episodes of their tasks."""
        for row in rows:
            self._trials[row] += earlier.get(self._keys[row], 0)

    def extend(self, later: "GradeBook") -> None:
        kinds = np.array([self._kinds.setdefault(grade, len(self._kinds)) for grade in later._kinds], np.int32)
        self._files += [(len(self._keys) + start, file, run) for start, file, run in later._files[1:]]
        self._keys += map(sys.intern, later._keys)  # Keys from another process are copies.
        self._grades.frombytes(kinds[np.frombuffer(later._grades, np.int32)].tobytes())
        self._trials += later._trials
        self._positions += later._positions

    def close(self, tasks: TaskSet) -> Grades:
        answered = np.fromiter(map(tasks.numbers.__getitem__, self._keys), np.int32, len(self._keys))
        missing, missing_trials = self._missing(tasks, answered)
        task = np.concatenate([answered, missing])
        trial = np.concatenate([np.frombuffer(self._trials, np.int32), missing_trials])
        kind = np.concatenate([np.frombuffer(self._grades, np.int32), 0 * missing])
        order = np.lexsort((trial, task))
        task, trial = task[order], trial[order]
        if (repeats := np.flatnonzero((task[1:] == task[:-1]) & (trial[1:] == trial[:-1]))).size:
            raise self._duplicate(int(order[repeats[0]]), int(order[repeats[0] + 1]))
        return Grades(tasks, task, trial, kind[order], list(self._kinds))

    def _missing(self, tasks: TaskSet, answered: Column) -> tuple[Column, Column]:
        """The task and trial of each unknown row."""
        pairs = np.array([tasks.numbers[key] << 32 | trial for key, trial in self._expected], dtype=np.int64)
        if pairs.size:
            pairs = np.setdiff1d(pairs, answered.astype(np.int64) << 32 | np.frombuffer(self._trials, np.int32))
        has_row = np.bincount(answered, minlength=len(tasks)) + np.bincount(pairs >> 32, minlength=len(tasks))
        pairs = np.concatenate([pairs, np.flatnonzero(has_row == 0).astype(np.int64) << 32])
        return (pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32)

    def _duplicate(self, *rows: int) -> InputError:
        (first, first_run), (second, second_run) = map(self._origin, rows)
        problem = f"is a duplicate: the episode at {first} has the same task and trial"
        if first_run != second_run:
            mend = "These are two runs: make each a candidate of its own"
        elif first_run and first.file != second.file:
            mend = "Keep one log of each task: after a retry, the later one"
        else:
            mend = "Remove one, or give each its own `trial`"
        return InputError(second, problem, mend, "task_id")

    def _origin(self, row: int) -> tuple[Place, str]:
        _, file, run = self._files[bisect_right(self._files, row, key=lambda each: each[0]) - 1]
        position = self._positions[row]
        return Place(file, line=position) if position > 0 else Place(file, row=-position or None), run
