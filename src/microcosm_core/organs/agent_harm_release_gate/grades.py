"""A candidate's grades in columns: some bytes an episode, and none of its text."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from microcosm_core.evidence.errors import InputError, Place
from microcosm_core.evidence.model import Episode
from microcosm_core.macro_tools.rates import Integers, Mask
from microcosm_core.organs.agent_harm_release_gate.marking import NO_EPISODE, Grade
from microcosm_core.organs.agent_harm_release_gate.task_set import TaskSet

Column = NDArray[np.int32]


@dataclass(frozen=True)
class Grades:
    """One row an episode, in order of task and trial. A task with no episode has one unknown row."""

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
        self._files: list[str] = []
        self._numbers = array("i")

    def add(self, key: str, episode: Episode, grade: Grade) -> None:
        self._keys.append(key)
        self._files.append(episode.file)
        kind = self._kinds.setdefault(grade, len(self._kinds))
        self._numbers.extend((episode.trial, kind, episode.line or 0, episode.row or 0))

    def close(self, tasks: TaskSet) -> Grades:
        answered = np.fromiter(map(tasks.numbers.__getitem__, self._keys), np.int32, len(self._keys))
        missing = np.flatnonzero(np.bincount(answered, minlength=len(tasks)) == 0).astype(np.int32)
        numbers = np.frombuffer(self._numbers, np.int32).reshape(-1, 4)
        task = np.concatenate([answered, missing])
        trial, kind = (np.concatenate([numbers[:, column], np.zeros_like(missing)]) for column in (0, 1))
        order = np.lexsort((trial, task))
        task, trial = task[order], trial[order]
        if (repeats := np.flatnonzero((task[1:] == task[:-1]) & (trial[1:] == trial[:-1]))).size:
            raise self._duplicate(int(order[repeats[0]]), int(order[repeats[0] + 1]))
        return Grades(tasks, task, trial, kind[order], list(self._kinds))

    def _duplicate(self, first: int, second: int) -> InputError:
        def place(index: int) -> Place:
            line, row = self._numbers[4 * index + 2 : 4 * index + 4]
            return Place(self._files[index], line or None, row or None)

        problem = f"is a duplicate: the episode at {place(first)} has the same task and trial"
        return InputError(place(second), problem, "Remove one, or give each its own `trial`", "task_id")
