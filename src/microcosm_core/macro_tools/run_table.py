"""Keep a few bytes for each episode of a run as it streams by, and lay them beside the run's plan."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microcosm_core.evidence.errors import InputError, Place
from microcosm_core.evidence.limits import LIMITS
from microcosm_core.evidence.model import Ending, Episode, RunClaims, ScoreValue, Task
from microcosm_core.macro_tools.rates import Mask
from microcosm_core.macro_tools.score_sheet import ABSENT, NAN_KEY, Codes, Column, ScoreSheet

RowEnding = Ending | Literal["missing"]
ENDINGS: tuple[RowEnding, ...] = ("finished", "error", "limit", "missing")
_ENDING_CODES = {ending: code for code, ending in enumerate(ENDINGS)}


class EpisodeKey(NamedTuple):
    split: str
    task_id: str | None
    """None for a missing episode of which the log gives only the count."""
    trial: int


class _ColumnWriter:
    def __init__(self) -> None:
        self._codes = array("i")
        self._values: list[ScoreValue] = [None]
        self._known: dict[object, int] = {None: 0}

    def put(self, row: int, value: ScoreValue) -> None:
        """The first value given for a row stands."""
        key = value if value is None or type(value) is str else (type(value), value)  # 1, 1.0 and True differ.
        code = self._known.get(key)
        if code is None:
            code = self._new_code(key, value)
        codes = self._codes
        if row >= len(codes):
            codes.extend([ABSENT] * (row + 64 - len(codes)))
        if codes[row] == ABSENT:
            codes[row] = code

    def _new_code(self, key: object, value: ScoreValue) -> int:
        if isinstance(value, float) and math.isnan(value):
            return NAN_KEY
        self._known[key] = len(self._values)
        self._values.append(value)
        return self._known[key]

    def extend(self, later: "_ColumnWriter", rows: Iterable[int]) -> None:
        """`rows` are the numbers that the rows of `later` have here."""
        for row, code in zip(rows, later._codes, strict=False):
            if code == NAN_KEY:
                self.put(row, math.nan)
            elif code != ABSENT:
                self.put(row, later._values[code])

    def column(self, rows: int, order: NDArray[np.intp] | None = None) -> Column:
        codes = np.full(rows, ABSENT, dtype=np.int32)
        codes[: len(self._codes)] = self._codes[:rows]
        return Column(codes if order is None else codes[order], self._values)


@dataclass(frozen=True)
class RunTable:
    """A row for each episode that was read or planned, sorted by split, task and trial."""

    sheet: ScoreSheet
    task_ids: list[str | None]
    trials: Codes
    endings: NDArray[np.int8]
    arrival: NDArray[np.intp]
    """Each row's place in the order in which episodes were added. The missing come last."""

    def ended(self, ending: RowEnding) -> Mask:
        return np.asarray(self.endings == _ENDING_CODES[ending])

    def keys(self, rows: Mask) -> Iterator[EpisodeKey]:
        splits = self.sheet.splits
        for task, trial in zip(self.sheet.tasks[rows], self.trials[rows], strict=True):
            yield EpisodeKey(str(splits.values[splits.codes[task]]), self.task_ids[task], int(trial))


class RunRecorder:
    def __init__(self, claims: RunClaims) -> None:
        self._claims = claims
        self._numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._ids: list[str | None] = []
        self._splits = _ColumnWriter()
        self._tasks, self._trials, self._endings = array("i"), array("i"), array("b")
        self._scores: defaultdict[str, _ColumnWriter] = defaultdict(_ColumnWriter)
        self._groups: defaultdict[str, _ColumnWriter] = defaultdict(_ColumnWriter)
        self._unanswered = array("i")
        self._unjudged: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))
        self._file = ""
        for task_id in claims.task_ids:
            self._number(claims.split, task_id)

    def __len__(self) -> int:
        return len(self._tasks)

    @property
    def splits(self) -> list[str]:
        return sorted(self._numbers)

    @property
    def trials_seen(self) -> int:
        return len(set(self._trials))

    def add(self, episode: Episode) -> None:
        row, task, detail = len(self._tasks), self._number(episode.task.split, episode.task.id), episode.detail
        self._tasks.append(task)
        self._trials.append(episode.trial)
        self._endings.append(_ENDING_CODES[episode.ending])
        self._file = episode.file
        values: Mapping[str, ScoreValue] | None = episode.scores if detail.values is None else detail.values
        for name, value in (values or {}).items():
            self._scores[name].put(row, value)
        if len(self._scores) > LIMITS.score_names:
            raise _too_many_scores(episode.place)
        for key, group in (detail.groups or {}).items():
            self._groups[key].put(row, group)
        if detail.no_answer:
            self._unanswered.append(row)
        for name in detail.unjudged:
            self._unjudged[name].append(row)

    def extend(self, later: "RunRecorder") -> None:
        """As if the episodes that `later` took had been added here."""
        names = {number: (split, name) for split, ids in later._numbers.items() for name, number in ids.items()}
        tasks = [self._number(*names[number]) for number in range(len(names))]
        for name, writer in later._scores.items():
            self._scores[name].extend(writer, count(len(self._tasks)))
        for key, writer in later._groups.items():
            self._groups[key].extend(writer, count(len(self._tasks)))
        self._unanswered.extend(len(self._tasks) + row for row in later._unanswered)
        for name, rows in later._unjudged.items():
            self._unjudged[name].extend(len(self._tasks) + row for row in rows)
        self._tasks.extend(map(tasks.__getitem__, later._tasks))
        self._trials += later._trials
        self._endings += later._endings
        self._file = later._file or self._file
        if len(self._scores) > LIMITS.score_names:
            raise _too_many_scores(Place(self._file))

    def close(self, planned: Iterable[Task], *, even_trials: bool) -> RunTable:
        """Add a row for each missing episode. With `even_trials`, every task should have every trial that any has."""
        for task in planned:
            self._number(task.split, task.id)
        self._add_missing(even_trials)
        rows, task_order = len(self._tasks), self._task_order()
        self._numbers.clear()
        tasks = np.argsort(task_order).astype(np.int32)[self._tasks]
        order = np.lexsort((np.array(self._trials), tasks))
        endings = np.array(self._endings, dtype=np.int8)[order]
        graded: list[RowEnding] = ["finished", "limit"] if self._claims.graded_at_limit else ["finished"]
        sheet = ScoreSheet(
            tasks[order],
            np.isin(endings, [_ENDING_CODES[ending] for ending in graded]),
            {name: writer.column(rows, order) for name, writer in sorted(self._scores.items())},
            {key: writer.column(rows, order) for key, writer in self._groups.items()},
            self._splits.column(len(self._ids), task_order),
            unanswered=np.isin(order, self._unanswered),
            unjudged={name: np.isin(order, numbers) for name, numbers in self._unjudged.items()},
        )
        ids = np.array(self._ids, dtype=object)[task_order].tolist()
        return RunTable(sheet, ids, np.array(self._trials, dtype=np.int32)[order], endings, order)

    def _number(self, split: str, task_id: str) -> int:
        numbers = self._numbers[split]
        if (number := numbers.get(task_id)) is None:
            number = numbers[task_id] = self._new_task(split, task_id)
        return number

    def _new_task(self, split: str, task_id: str | None) -> int:
        self._splits.put(len(self._ids), split)
        self._ids.append(task_id)
        return len(self._ids) - 1

    def _task_order(self) -> NDArray[np.intp]:
        """So that no figure and no list of episodes depends on the order of a log's rows."""
        named = (numbers[task_id] for _, numbers in sorted(self._numbers.items()) for task_id in sorted(numbers))
        unnamed = (number for number, task_id in enumerate(self._ids) if task_id is None)
        return np.concatenate([np.fromiter(named, dtype=np.intp), np.fromiter(unnamed, dtype=np.intp)])

    def _add_missing(self, even_trials: bool) -> None:
        claims, held = (
            self._claims,
            np.array(self._tasks, dtype=np.int64) << 32 | np.array(self._trials, dtype=np.int64),
        )
        place = Place(self._file or claims.name)
        if np.unique(held).size < held.size:
            raise InputError(place, "its run holds the same trial of a task twice", "Keep one of the two")
        seen = sorted(set(self._trials)) or [0]
        trials = range(claims.trials) if claims.trials else seen if even_trials else seen[:1]
        if max(len(self._ids) * len(trials), claims.episodes or 0) > held.size + LIMITS.missing_episodes:
            problem = f"its run lacks more than the limit of {LIMITS.missing_episodes:,} planned episodes"
            raise InputError(place, problem, "Check the numbers of samples and trials that it states")
        tasks = np.arange(len(self._ids))
        if not claims.trials and not even_trials:
            tasks = np.setdiff1d(tasks, self._tasks)
        for key in np.setdiff1d(tasks[:, None] << 32 | np.array(trials), held).tolist():
            self._add_missing_row(key >> 32, key & 0xFFFFFFFF)
        for number in range((claims.episodes or 0) - len(self._tasks)):
            if number % len(trials) == 0:
                self._new_task(claims.split, None)
            self._add_missing_row(len(self._ids) - 1, trials[number % len(trials)])

    def _add_missing_row(self, task: int, trial: int) -> None:
        self._tasks.append(task)
        self._trials.append(trial)
        self._endings.append(_ENDING_CODES["missing"])


def _too_many_scores(place: Place) -> InputError:
    problem = f"its run has more than the limit of {LIMITS.score_names:,} different scores"
    return InputError(place, problem, "Give every sample's score the same keys")
