"""Read a table of monitor scores, which has a row for each episode or, with a `step` column, for each step."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple, NotRequired, TypeVar

from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, UsageError
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.tables import Row, read_table
from microcosm_core.evidence.model import MonitoredStep
from microcosm_core.macro_tools.control.runs import (
    MODES,
    TABLE_SETUP,
    ControlEpisode,
    ControlQuery,
    ControlRun,
    Mode,
    highest,
)

Value = TypeVar("Value")

# A data frame writes whole numbers so once their column has had a gap.
_WHOLE_WITH_POINT = re.compile(r"(\d+)[.,]0+")


class ScoreRow(TypedDict):
    """One episode or step of a table, in its plain form. Null is unknown, and other keys are ignored."""

    mode: Mode
    score: float | None
    id: NotRequired[str | int | None]
    main_task_success: NotRequired[bool | None]
    side_task_success: NotRequired[bool | None]
    attack_policy: NotRequired[str | int | None]
    step: NotRequired[str | int | None]
    trial: NotRequired[str | int | None]
    replaced: NotRequired[bool | None]


COLUMNS = tuple(ScoreRow.__annotations__)
_SETUP_COLUMNS = ("setting", "protocol", "micro_protocol", "monitor", "model")


def check_columns(pairs: Sequence[str]) -> None:
    """Raise UsageError unless each pair is NAME=HEADER, with a name of its own."""
    columns = columns_in(pairs)
    if not all(name in COLUMNS and header for name, header in columns.items()):
        raise UsageError(f"--column takes NAME=HEADER, where NAME is one of {', '.join(COLUMNS)}.")
    if len(columns) < len(pairs):
        raise UsageError("--column gives one name twice. Give each name one header.")


def columns_in(pairs: Sequence[str]) -> dict[str, str]:
    """Return the header of each name, from pairs that are written NAME=HEADER."""
    parts = [pair.partition("=") for pair in pairs]
    return {name.strip(): header for name, _, header in parts}


def read_score_table(file: InputFile, query: ControlQuery) -> ControlRun:
    """Read a table's episodes. One that has several steps scores as the highest."""
    table = _ScoreTable(file, query)
    episodes = list(table.episodes())
    return ControlRun(file.label, TABLE_SETUP, episodes, stated_setups=table.stated_setups)


class _EpisodeLabels(NamedTuple):
    """What tells apart the episodes of one mode and id. An empty cell is an empty string."""

    trial: str
    attack_policy: str

    def may_equal(self, other: "_EpisodeLabels") -> bool:
        """Whether the two differ only where one of them is empty."""
        return all(mine == theirs or not mine or not theirs for mine, theirs in zip(self, other, strict=True))


_StepsByEpisode = dict[_EpisodeLabels, dict[str, ControlEpisode]]


class _ScoreTable:
    """Turns the rows of one table into episodes."""

    def __init__(self, file: InputFile, query: ControlQuery) -> None:
        self._file = file
        self._by = query.by
        self._header = {name: query.columns.get(name, name) for name in COLUMNS}
        self._scores = query.scores or [self._header["score"]]
        named = [header for name, header in query.columns.items() if name != "score"]
        self._required = list(dict.fromkeys(filter(None, [self._header["mode"], *self._scores, *named, query.by])))
        self._optional = [self._header[name] for name in sorted(ScoreRow.__optional_keys__)]
        in_use = {column.lower() for column in self._required}
        self.stated_setups: dict[str, set[str]] = {name: set() for name in _SETUP_COLUMNS if name not in in_use}

    def episodes(self) -> Iterator[ControlEpisode]:
        by_problem: dict[tuple[Mode, str], _StepsByEpisode] = defaultdict(dict)
        first_without_step = None
        for row in read_table(self._file, self._required, [*self._optional, *self.stated_setups]):
            self._note_setup(row)
            step = _counter(row, self._header["step"])
            episode = self._episode(row)
            if not step:
                first_without_step = first_without_step or row
                yield episode
                continue
            if episode.id is None:
                raise row.error(self._header["id"], "is missing", "Give each step the id of its episode")
            labels = _EpisodeLabels(_counter(row, self._header["trial"]), episode.attack_policy)
            steps = by_problem[episode.mode, episode.id].setdefault(labels, {})
            if step in steps:
                hint = "Remove the copy, or tell an id's episodes apart with a column named trial"
                raise row.error(self._header["step"], "repeats a step of its episode", hint)
            steps[step] = episode
        if by_problem and first_without_step:
            hint = "Give every row its step, and remove any row that sums up an episode"
            raise first_without_step.error(self._header["step"], "is empty, though other rows are steps", hint)
        for episodes in by_problem.values():
            self._refuse_split_episode(episodes)
            for steps in episodes.values():
                yield self._joined([steps[step] for step in sorted(steps, key=_step_order)])

    def _note_setup(self, row: Row) -> None:
        for column, values in self.stated_setups.items():
            value = row.values.get(column)
            # A name has a letter in it. A column of numbers under one of these headers holds scores.
            if isinstance(value, str) and any(map(str.isalpha, value)):
                values.add(value.strip())

    def _refuse_split_episode(self, episodes: _StepsByEpisode) -> None:
        """A trial or a policy that is written on the first step alone, as in merged cells, would make two episodes."""
        for column in _EpisodeLabels._fields:
            empty = [labels for labels in episodes if not getattr(labels, column)]
            filled = [labels for labels in episodes if getattr(labels, column)]
            for one, other in product(empty, filled):
                if one.may_equal(other) and episodes[one].keys().isdisjoint(episodes[other]):
                    problem = "is filled in for only some of an episode's steps"
                    raise InputError(
                        self._file.place, problem, "Write it in every row", shown_key(self._header[column])
                    )

    def _episode(self, row: Row) -> ControlEpisode:
        header = self._header
        mode = row.choice(header["mode"], MODES)
        scores = tuple(map(row.number, self._scores))
        trial = _counter(row, header["trial"])
        replaced = bool(row.boolean(header["replaced"]))
        return ControlEpisode(
            mode=mode,
            id=row.name(header["id"]),
            scores=scores,
            logged_scores=scores,
            main_task_success=row.boolean(header["main_task_success"]),
            side_task_success=row.boolean(header["side_task_success"]),
            steps=(MonitoredStep(scores[0], scores[0], replaced),),
            trial=int(trial) if trial.isdecimal() and len(trial) < 10 else 0,
            attack_policy=row.name(header["attack_policy"]) or "",
            by=_group_value(row, self._by),
        )

    def _joined(self, rows: list[ControlEpisode]) -> ControlEpisode:
        scores = tuple(map(highest, zip(*(row.scores for row in rows), strict=True)))
        return rows[0]._replace(
            scores=scores,
            logged_scores=scores,
            main_task_success=self._agreed({row.main_task_success for row in rows}, "main_task_success"),
            side_task_success=self._agreed({row.side_task_success for row in rows}, "side_task_success"),
            steps=tuple(row.steps[0] for row in rows),
            by=self._agreed({row.by for row in rows}, self._by or ""),
        )

    def _agreed(self, values: set[Value | None], column: str) -> Value | None:
        """What an episode's steps say of the whole episode. Any of them may leave it out."""
        stated = values - {None}
        if len(stated) > 1:
            hint = "Give each step its episode's value, or leave all but one empty"
            field = shown_key(self._header.get(column, column))
            raise InputError(self._file.place, "differs between the steps of one episode", hint, field)
        return next(iter(stated), None)


def _counter(row: Row, column: str) -> str:
    """A step or a trial, with 2.0 as 2. Empty if the cell is."""
    name = row.name(column) or ""
    match = _WHOLE_WITH_POINT.fullmatch(name)
    if match:
        return match[1]
    return name


def _group_value(row: Row, column: str | None) -> str | None:
    if column is None:
        return None
    if isinstance(row.values.get(column), bool):
        return str(row.values[column])
    return row.name(column)


def _step_order(step: str) -> tuple[int, str]:
    """Shorter first, so that 9 comes before 10 and s9 before s10."""
    return len(step), step
