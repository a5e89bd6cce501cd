"""The one store of episodes, for the gate and the audit: a row for each, with its keys, its ending and named columns.

It holds no transcript text, so memory follows the number of episodes. Each run has an `EpisodeTable`, which grows as
its logs stream by. Workers' tables are joined by `merge_tables`. `EpisodeTable.lay_out` then sorts the rows and adds
one for each planned episode that is missing.
"""

import math
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.model import Ending, Episode, RunClaims, Task
from microcosm_core.evidence.readers.protocol import Reader
from microcosm_core.macro_tools.stats.rates import Integers, Mask
from microcosm_core.macro_tools.stats.score_sheet import ABSENT, NAN_KEY, UNSCORED, Codes, Column, ScoreSheet

RowEnding = Ending | Literal["missing"]
ENDINGS: tuple[RowEnding, ...] = ("finished", "error", "limit", "missing")
_ENDING_CODES = {ending: code for code, ending in enumerate(ENDINGS)}


class RunKey(NamedTuple):
    """Logs with the same key are one run."""

    format: str
    part_of: str | None = None
    file: str | None = None


class EpisodeKey(NamedTuple):
    """Which episode a row stands for."""

    split: str
    task_id: str | None
    """None for a missing episode of which the log gives only the count."""
    trial: int


class GrowingColumn:
    """A column that is still being filled. Values repeat, so each row holds only the number of its value."""

    def __init__(self) -> None:
        self.values: list[Any] = [None]
        self._codes = array("i")
        self._code_of: dict[Hashable, int] = {None: UNSCORED}

    def put(self, row: int, value: Hashable) -> None:
        """Give a value to a row that lies after all those that have one."""
        key = value
        if type(value) in (int, bool):
            key = (type(value), value)  # 1, 1.0 and True are equal in Python, and differ in a log.
        code = self._code_of.get(key)
        if code is None:
            code = self._add_value(key, value)
        if row > len(self._codes):
            self._codes.extend([ABSENT] * (row - len(self._codes)))
        self._codes.append(code)

    def items(self) -> Iterator[tuple[int, Any]]:
        """Each row that has a value, with that value."""
        for row in np.flatnonzero(np.array(self._codes) > UNSCORED).tolist():
            yield row, self.values[self._codes[row]]

    def change(self, rows: Iterable[int], changed: Callable[[Any], tuple[Any, ...] | str]) -> None:
        """Give each of the rows what `changed` makes of its value, which is None if it has none."""
        for row in rows:
            self._codes.extend([ABSENT] * (row + 1 - len(self._codes)))
            value = changed(self.values[max(self._codes[row], UNSCORED)])
            self._codes[row] = self._add_value(value, value)

    def _add_value(self, key: Hashable, value: Hashable) -> int:
        if isinstance(value, float) and math.isnan(value):
            return NAN_KEY
        if key not in self._code_of:
            self._code_of[key] = len(self.values)
            self.values.append(value)
        return self._code_of[key]

    def extend(self, later: "GrowingColumn", first_row: int) -> None:
        recoded = [self._add_value(key, later.values[code]) for key, code in later._code_of.items()]
        # The two codes below zero index from the end, and so stay as they are.
        lookup = np.array([*recoded, NAN_KEY, ABSENT], dtype=np.int32)
        self._codes.extend([ABSENT] * (first_row - len(self._codes)))
        self._codes.frombytes(lookup[np.frombuffer(later._codes, np.int32)].tobytes())

    def finished(self, rows: int, order: NDArray[np.intp] | slice = slice(None)) -> Column:
        codes = np.full(rows, ABSENT, dtype=np.int32)
        codes[: len(self._codes)] = self._codes
        return Column(codes[order], self.values)


@dataclass(frozen=True)
class RunTable:
    """One run with a row for each episode that was read or planned, sorted by split, task and trial."""

    sheet: ScoreSheet
    task_ids: list[str | None]
    trials: Codes
    endings: NDArray[np.int8]
    columns: Mapping[str, Column]

    def ended(self, ending: RowEnding) -> Mask:
        return np.asarray(self.endings == _ENDING_CODES[ending])

    def holding(self, column: str, item: Hashable) -> Mask:
        """The rows whose value in a column of lists includes `item`."""
        return _holding(self.columns.get(column), item, len(self.trials))

    def keys(self, rows: Mask) -> Iterator[EpisodeKey]:
        splits = self.sheet.splits
        for task, trial in zip(self.sheet.tasks[rows], self.trials[rows], strict=True):
            yield EpisodeKey(str(splits.values[splits.codes[task]]), self.task_ids[task], int(trial))


class EpisodeTable:
    """The episodes of one run, in the order in which they were read.

    With `counts_trials`, an episode whose log names no trial becomes the next trial of its task, across files.
    """

    def __init__(self, claims: RunClaims, reader: Reader, *, counts_trials: bool = False) -> None:
        self.claims = claims
        self.reader = reader
        self.files: list[str] = []
        """The labels of its logs."""
        self.auxiliary = 0
        """How many episodes the benchmark ran for its own checks. They have no row."""
        self.task_numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)
        """For each split, the number of each task id."""
        self.task_count = 0
        self.tasks = array("i")
        self.trials = array("i")
        self.columns: defaultdict[str, GrowingColumn] = defaultdict(GrowingColumn)
        """What an organ notes of each episode, such as its grade."""
        self._endings = array("b")
        self._scores: defaultdict[str, GrowingColumn] = defaultdict(GrowingColumn)
        self._groups: defaultdict[str, GrowingColumn] = defaultdict(GrowingColumn)
        self._positions = array("i")
        """A line, or the negative of a row."""
        self._file_starts: list[tuple[int, str]] = [(0, "")]
        self._counts_trials = counts_trials
        self._counted = Counter[int]()
        self._counted_rows = array("i")
        self._has_plan = reader.planned_tasks(()) is not None
        self._tasks_seen: dict[str, Task] = {}
        for task_id in claims.task_ids:
            self._number(claims.split, task_id)

    def __len__(self) -> int:
        return len(self.tasks)

    def add(self, episode: Episode) -> int | None:
        """Add a row, and return its number. An auxiliary episode gets none."""
        task = episode.task
        if self._has_plan:
            self._tasks_seen[task.key] = task
        if task.auxiliary:
            self.auxiliary += 1
            return None
        row = len(self.tasks)
        number = self._number(task.split, task.id)
        if episode.trial_counted and self._counts_trials:
            episode.trial = self._counted[number]
            self._counted[number] += 1
            self._counted_rows.append(row)
        self.tasks.append(number)
        self.trials.append(episode.trial)
        self._endings.append(_ENDING_CODES[episode.ending])
        self._positions.append(episode.line or -(episode.row or 0))
        if episode.file != self._file_starts[-1][1]:
            self._file_starts.append((row, episode.file))
        if episode.scores is not None or episode.detail.no_answer:
            self._add_details(row, episode)
        return row

    def _add_details(self, row: int, episode: Episode) -> None:
        detail = episode.detail
        values = detail.values
        if values is None:
            values = episode.scores or {}
        for name, value in values.items():
            self._scores[name].put(row, value)
        self._check_score_names(episode.place)
        for key, group in (detail.groups or {}).items():
            self._groups[key].put(row, group)
        if episode.run:
            self.columns["model"].put(row, episode.run)
        if detail.no_answer:
            self.columns["no_answer"].put(row, detail.no_answer)
        if detail.unjudged:
            self.columns["unjudged"].put(row, tuple(detail.unjudged))

    def extend(self, later: "EpisodeTable") -> None:
        """Take over a later part of the same run, as if its episodes had been added here."""
        first_row = len(self)
        numbers = np.zeros(later.task_count, dtype=np.int32)
        for split, task_id, number in later.numbered_tasks():
            numbers[number] = self._number(split, task_id)
        self.tasks.frombytes(numbers[np.frombuffer(later.tasks, np.int32)].tobytes())
        self.trials += later.trials
        for row in later._counted_rows:
            task = self.tasks[first_row + row]
            self.trials[first_row + row] = self._counted[task]
            self._counted[task] += 1
        self._endings += later._endings
        self._positions += later._positions
        self._file_starts += [(first_row + start, file) for start, file in later._file_starts[1:]]
        pairs = ((self.columns, later.columns), (self._scores, later._scores), (self._groups, later._groups))
        for own, others in pairs:
            for name, column in others.items():
                own[name].extend(column, first_row)
        self.files += [label for label in later.files if [label] != self.files[-1:]]
        self.auxiliary += later.auxiliary
        self._tasks_seen |= later._tasks_seen
        self._check_score_names(Location(self._file_starts[-1][1]))

    def numbered_tasks(self) -> Iterator[tuple[str, str, int]]:
        """The split, id and number of each task that was read or that the log names in its plan."""
        for split, numbers in self.task_numbers.items():
            for task_id, number in numbers.items():
                yield split, task_id, number

    def distinct(self, column: str) -> list[Any]:
        """The values that occur in a named column."""
        if column not in self.columns:
            return []
        return self.columns[column].values[1:]

    def location(self, row: int) -> Location:
        _, file = self._file_starts[bisect_right(self._file_starts, row, key=lambda start: start[0]) - 1]
        position = self._positions[row]
        if position > 0:
            return Location(file, line=position)
        return Location(file, row=-position or None)

    def lay_out(self, *, even_trials: bool) -> RunTable:
        """Sort the rows, and add one for each missing episode.

        With `even_trials`, every task should have every trial that any has.
        """
        if self._tasks_seen:
            for task in self.reader.planned_tasks(self._tasks_seen.values()) or ():
                self._number(task.split, task.id)
        missing_tasks, missing_trials = self._missing(even_trials)
        rows = len(self) + len(missing_tasks)
        splits, task_ids, rank = self._sorted_tasks(int(missing_tasks.max(initial=-1)) + 1)
        tasks = rank[np.concatenate([np.frombuffer(self.tasks, np.int32), missing_tasks])]
        trials = np.concatenate([np.frombuffer(self.trials, np.int32), missing_trials])
        order = np.lexsort((trials, tasks))
        endings = np.full(rows, _ENDING_CODES["missing"], dtype=np.int8)
        endings[: len(self)] = self._endings
        endings = endings[order]
        is_graded = endings == _ENDING_CODES["finished"]
        if self.claims.graded_at_limit:
            is_graded |= endings == _ENDING_CODES["limit"]
        columns = {name: column.finished(rows, order) for name, column in self.columns.items()}
        sheet = ScoreSheet(
            tasks=tasks[order],
            verdicts=is_graded,
            scores={name: column.finished(rows, order) for name, column in sorted(self._scores.items())},
            groups={key: column.finished(rows, order) for key, column in self._groups.items()},
            splits=splits,
            unanswered=columns["no_answer"].codes > UNSCORED if "no_answer" in columns else None,
            unjudged=self._without_verdict(columns, rows),
        )
        return RunTable(sheet, task_ids, trials[order], endings, columns)

    def _without_verdict(self, columns: Mapping[str, Column], rows: int) -> dict[str, Mask]:
        """For each score, the rows where its judge failed, or where an organ has listed it under `voided`."""
        masks: dict[str, Mask] = {}
        for name in ("unjudged", "voided"):
            for score in {score for scores in self.distinct(name) for score in scores}:
                masks[score] = _holding(columns[name], score, rows) | masks.get(score, False)
        return masks

    @property
    def score_names(self) -> tuple[str, ...]:
        return tuple(sorted(self._scores))

    def _number(self, split: str, task_id: str) -> int:
        numbers = self.task_numbers[split]
        number = numbers.get(task_id)
        if number is None:
            number = numbers[task_id] = self.task_count
            self.task_count += 1
        return number

    def _sorted_tasks(self, planned: int) -> tuple[Column, list[str | None], Codes]:
        """The splits and ids in sorted order, and each task's place in it. Tasks that the log only counts come last."""
        splits = GrowingColumn()
        task_ids: list[str | None] = []
        rank = np.arange(max(planned, self.task_count), dtype=np.int32)
        for split, numbers in sorted(self.task_numbers.items()):
            for task_id in sorted(numbers):
                rank[numbers[task_id]] = len(task_ids)
                splits.put(len(task_ids), split)
                task_ids.append(task_id)
        while len(task_ids) < planned:
            splits.put(len(task_ids), self.claims.split)
            task_ids.append(None)
        return splits.finished(len(task_ids)), task_ids, rank

    def _missing(self, even_trials: bool) -> tuple[Codes, Codes]:
        """The task and the trial of each planned episode that was not read."""
        claims = self.claims
        held = episode_numbers(self.tasks, self.trials)
        location = Location(self._file_starts[-1][1] or claims.name)
        if np.unique(held).size < held.size:
            raise InputError(location, "its run holds the same trial of a task twice", "Keep one of the two")
        trials: range | list[int] = sorted(set(self.trials)) or [0]
        if claims.trials:
            trials = range(claims.trials)
        elif not even_trials:
            trials = trials[:1]
        if max(self.task_count * len(trials), claims.episodes or 0) > held.size + LIMITS.missing_episodes:
            problem = f"its run lacks more than the limit of {LIMITS.missing_episodes:,} planned episodes"
            raise InputError(location, problem, "Check the numbers of samples and trials that it states")
        tasks = np.arange(self.task_count)
        if not claims.trials and not even_trials:
            tasks = np.setdiff1d(tasks, self.tasks)
        named = np.setdiff1d(episode_numbers(tasks[:, None], trials), held)
        unnamed = np.arange((claims.episodes or 0) - held.size - named.size)
        counted = episode_numbers(self.task_count + unnamed // len(trials), np.array(trials)[unnamed % len(trials)])
        return tasks_and_trials(np.concatenate([named, counted]))

    def _check_score_names(self, location: Location) -> None:
        if len(self._scores) > LIMITS.score_names:
            problem = f"its run has more than the limit of {LIMITS.score_names:,} different scores"
            raise InputError(location, problem, "Give every sample's score the same keys")


def table_for(tables: dict[RunKey, EpisodeTable], label: str, claims: RunClaims, reader: Reader) -> EpisodeTable:
    """The table of the run that the log with this label belongs to. It is added to `tables` if it is new."""
    key = RunKey(reader.format, part_of=claims.part_of)
    if claims.part_of is None:
        key = RunKey(reader.format, file=label)
    if key not in tables:
        tables[key] = EpisodeTable(claims, reader)
    tables[key].files.append(label)
    return tables[key]


def merge_tables(tables: dict[RunKey, EpisodeTable], later: Mapping[RunKey, EpisodeTable]) -> None:
    """Add the tables of a later part of the logs."""
    for key, table in later.items():
        if key in tables:
            tables[key].extend(table)
        else:
            tables[key] = table


def episode_numbers(tasks: Iterable[int], trials: Iterable[int]) -> Integers:
    """One number for each pair of a task and a trial, which sorts as the pairs do."""
    return np.asarray(np.asarray(tasks, dtype=np.int64) << 32 | np.asarray(trials, dtype=np.int64))


def tasks_and_trials(numbers: Integers) -> tuple[Codes, Codes]:
    """Undo `episode_numbers`."""
    return (numbers >> 32).astype(np.int32), (numbers & 0xFFFFFFFF).astype(np.int32)


def _holding(column: Column | None, item: Hashable, rows: int) -> Mask:
    if column is None:
        return np.zeros(rows, dtype=bool)
    holds = np.array([isinstance(value, tuple) and item in value for value in column.values])
    return np.asarray(holds[np.maximum(column.codes, UNSCORED)])
