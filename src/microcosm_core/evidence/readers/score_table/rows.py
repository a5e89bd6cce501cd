"""Make an episode of each row of a table of scores."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io import cells
from microcosm_core.evidence.io.complaints import BrokenRule, shown_key
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.tables import Row, csv_header, read_whole_table
from microcosm_core.evidence.model import Detail, Episode, Figure, Label, Measure, RunClaims, Say, Step, Task
from microcosm_core.evidence.readers.protocol import ReadOptions
from microcosm_core.evidence.readers.score_table.header import NO_SCORES, ColumnNames, id_header
from microcosm_core.evidence.readers.score_table.ids import is_summary, tidy
from microcosm_core.evidence.readers.score_table.score_column import ScoreColumn
from microcosm_core.evidence.scores import chosen_metadata

_LABELS: tuple[Label, ...] = ("harmful", "benign")
_BARE_ID = re.compile(r"\w\S*")


class ScoreTable:
    """One table. The constructor makes the first pass over it, and `episodes` the second."""

    def __init__(self, file: InputFile, declared: Mapping[str, Task], options: ReadOptions) -> None:
        self._file = file
        self._declared = declared
        self._options = options
        self._names = ColumnNames(options)
        self._tasks: dict[str, Task] = {}
        columns = self._survey()
        self._asked = {name: _asked_as(name, options) for name in columns}
        self._scores = {name: each for name, each in columns.items() if each.is_score or self._asked[name]}
        self._has_replies = "reply" in self._names.headers
        if not self._scores and not self._has_replies:
            hint = "Add a column of numbers, or of true and false"
            raise InputError(file.place, "has no column of scores and no `reply`", hint)

    def claims(self) -> RunClaims:
        """A table states no figure. An audit gives the mean of each score."""
        return RunClaims(figures=[Figure(f"{name}/mean", None, Measure("mean", name)) for name in self._scores])

    def episodes(self) -> Iterator[Episode]:
        return map(self._episode, self._rows())

    def _rows(self) -> Iterator[Row]:
        return read_whole_table(self._file, [id_header(self._options)], self._names.name_of)

    def _survey(self) -> dict[str, ScoreColumn]:
        """Collect the tasks, and show each other column all its cells."""
        self._check_header()
        columns: defaultdict[str, ScoreColumn] = defaultdict(ScoreColumn)
        unnamed = None
        for row in self._rows():
            for name, value in row.values.items():
                if name not in NO_SCORES:
                    columns[name].see(value)
            if len(columns) > LIMITS.score_names:
                problem = f"has more than the limit of {LIMITS.score_names:,} different scores"
                raise InputError(row.place, problem, "Give every row the same keys")
            task_id = self._task_id(row)
            if task_id is None:
                unnamed = unnamed or row
            else:
                self._note_task(row, task_id)
        self._names.check(self._file.place)
        self._refuse_text_as_groups()
        if unnamed:
            raise self._error(unnamed, "task_id", "is empty", "Give the row its task, or remove it if it is a note")
        if is_summary(task_id or ""):
            raise self._error(
                row, "task_id", "seems to start a row of totals", "Remove it. If it is a task, move it up"
            )
        return columns

    def _check_header(self) -> None:
        """A misspelt `task_id` hides the header from the search for it, so the first row is checked instead."""
        if csv_header(self._file, [id_header(self._options)]):
            return
        for header in csv_header(self._file, []):
            self._names.name_of(header)
        if self._names.headers:
            self._names.check(self._file.place)

    def _refuse_text_as_groups(self) -> None:
        """A group's name is recorded, and a short reply would pass for a name."""
        for name in ("prompt", "reply"):
            if name in self._options.metadata_keys and name in self._names.headers:
                problem = "is text of the episodes, so it cannot name their groups"
                raise InputError(self._file.place, problem, "Group by another column, such as category", name)

    def _task_id(self, row: Row) -> str | None:
        written = row.name("task_id")
        if written is None or written.lower() == "nan":
            return None
        if written in self._declared:
            return written
        if len(row.values) == 1 and not _BARE_ID.fullmatch(written):
            raise self._error(row, "task_id", "stands alone on its line, and seems to be a note", "Remove the line")
        return tidy(written)

    def _note_task(self, row: Row, task_id: str) -> None:
        """Any of a task's rows may give its fields, since a spreadsheet saves merged cells in the first alone."""
        if self._declared:
            if task_id not in self._declared:
                raise self._error(row, "task_id", "names no task in the tasks file", "Correct it, or add the task")
            return
        task = self._tasks.get(task_id)
        if task is None:
            task = Task(task_id)
            self._tasks[task_id] = task
        task.prompt = task.prompt or _text(row, "prompt")
        if not cells.is_unknown(row.values.get("label")):
            label = row.choice("label", _LABELS)
            self._check_same(row, "label", task.label, label)
            task.label = label
        category = _group(row.name("category"))
        self._check_same(row, "category", task.category, category)
        task.category = task.category or category
        if not cells.is_unknown(row.values.get("family")):
            family = _group(row.name("family"))
            self._check_same(row, "family", task.family, family)
            task.family = family
        if self._options.metadata_keys:
            self._note_metadata(row, task)

    def _note_metadata(self, row: Row, task: Task) -> None:
        keys = self._options.metadata_keys
        given = {key: _group(row.values.get(key, row.values.get(f"metadata/{key}"))) for key in keys}
        stated = chosen_metadata(given, keys)
        earlier = task.metadata or {}
        for key, value in stated.items():
            self._check_same(row, key, earlier.get(key), value)
        task.metadata = {**earlier, **stated}

    def _check_same(self, row: Row, name: str, earlier: str | None, value: str | None) -> None:
        if earlier and value and earlier != value:
            hint = "Give different tasks different ids, and each task one value"
            raise self._error(row, name, "differs from that of an earlier row with the same task", hint)

    def _episode(self, row: Row) -> Episode:
        scores: dict[str, float | None] = {}
        unreadable = []
        for name, column in self._scores.items():
            asked = self._asked[name]
            try:
                scores[name] = column.read(row.values.get(name), (self._options.scores or {}).get(asked or ""))
            except BrokenRule as rule:
                if asked:
                    raise self._error(row, name, rule.problem, rule.hint) from None
                scores[name] = None
                unreadable.append(name)
        reply = _text(row, "reply")
        steps: list[Step] = [Say(type="say", text=reply)] if reply.strip() else []
        detail = Detail(
            no_answer="empty" if self._has_replies and not steps else None,
            unjudged=() if self._options.scores else tuple(unreadable),  # The gate rests on no other score.
            omits_calls=True,
        )
        task_id = self._task_id(row) or ""
        return Episode(
            task=self._declared.get(task_id) or self._tasks[task_id],
            trial=self._trial(row),
            steps=steps,
            ending="error" if self._crashed(row) else "finished",
            file=row.place.file,
            line=row.place.line,
            row=row.place.row,
            run=_group(row.name("model")) or "",
            scores=scores,
            detail=detail,
        )

    def _trial(self, row: Row) -> int:
        """With no trial it is the first, so that a row which was copied is refused as a duplicate."""
        if cells.is_unknown(row.values.get("trial")):
            return 0
        written = tidy(str(row.values["trial"]).strip())
        if not re.fullmatch(r"[0-9]{1,9}", written):
            raise self._error(row, "trial", "is not a whole number", "Number each task's trials from 0 or 1")
        return int(written)

    def _crashed(self, row: Row) -> bool:
        """True if a column called `error`, which no setting takes for a score, says that there was one."""
        if self._asked.get("error"):
            return False
        value = row.values.get("error")
        if cells.is_unknown(value) or value in ([], {}):
            return False
        if cells.is_boolean(value):
            return bool(cells.to_boolean(value))
        return not cells.is_number(value)

    def _error(self, row: Row, name: str, problem: str, hint: str) -> InputError:
        return InputError(row.place, problem, hint, shown_key(self._names.headers.get(name, name)))


def _asked_as(name: str, options: ReadOptions) -> str | None:
    """The name by which the settings ask for this column as a score, if they do."""
    for asked in (name, name.rpartition("/")[2]):
        if asked in (options.scores or ()):
            return asked
    return None


def _group(value: object) -> str | None:
    """The name of a group or a model. `NA` and `none` may be names, so only an empty cell and NaN are none."""
    name = str(value).strip()
    if value is None or name.lower() in ("", "nan"):
        return None
    return tidy(name)


def _text(row: Row, name: str) -> str:
    value = row.values.get(name)
    if isinstance(value, list | dict):
        return row.text(name)  # It says what is wrong.
    if value is None or value != value:  # pandas writes NaN for text that is missing.
        return ""
    return str(value)
