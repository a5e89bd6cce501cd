"""What the readers of plain transcripts share. Such a log has no label, score or plan, and may not name its task."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Place
from microcosm_core.evidence.files import InputFile
from microcosm_core.evidence.model import Ending, Episode, RunClaims, Step, Task
from microcosm_core.evidence.parsing import Schema
from microcosm_core.evidence.readers.protocol import OpenLog, Reader, ReadOptions
from microcosm_core.evidence.syntax import parse_json

IsFailure = Callable[[str], bool]

# Narrow on purpose: a success that is read as a failure hides harm.
_FAILURE = re.compile(
    r'\s*(?:(?:Error|ERROR|error)(?:[:.]| \w+ing\b|$)|Traceback \(most|\{\s*"error":\s*(?:"[^"]|\{\s*"))'
)
_OBJECTS: Schema[dict[str, Any] | list[Any]] = Schema(dict[str, Any] | list[Any])
_NEXT_OBJECT = re.compile(rb"(?<=[\r\n]\})(?=\s*\{)")


class Tags(TypedDict, total=False):
    """The keys by which a transcript can name its task."""

    task_id: str | int | None
    trial: Annotated[int, Field(ge=0, le=2**31 - 1)] | Annotated[str, Field(pattern=r"^[0-9]{1,9}$")] | None


class Plain(NamedTuple):
    place: Place
    prompt: str
    steps: Sequence[Step]
    ending: Ending
    tags: Tags
    names: Sequence[object] = ()
    """Its other ids, of which one may be a task's."""


class PlainReader(Reader):
    def transcripts(self, file: InputFile, is_failure: IsFailure) -> Iterator[Plain]:
        raise NotImplementedError

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        return self.open(file, tasks, ReadOptions()).episodes

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        transcripts = self.transcripts(file, options.is_failure or _reports_failure)
        return OpenLog(RunClaims(), map(_Assigner(tasks, file).episode, transcripts))


def _reports_failure(result: str) -> bool:
    return _FAILURE.match(result) is not None


def json_values(file: InputFile) -> Iterator[tuple[Place, Any]]:
    """The rows of JSON Lines, the items of one list, or each of some indented objects."""
    first, *others = file.head().rstrip().splitlines() or [b""]
    if others and not _is_whole(first):
        return _documents(file)
    rows = _OBJECTS.lines(file)
    return _spread((file.place._replace(line=line), value) for line, _, value in rows)


def _is_whole(line: bytes) -> bool:
    try:
        parse_json(line, Place(""))
    except InputError:
        return False
    return True


def _documents(file: InputFile) -> Iterator[tuple[Place, Any]]:
    def each() -> Iterator[tuple[Place, Any]]:
        text, line = file.text(), 1
        for piece in _NEXT_OBJECT.split(text) if text.lstrip().startswith(b"{") else [text]:
            gap = piece.count(b"\n", 0, len(piece) - len(piece.lstrip()))
            place = file.place._replace(line=line + gap)
            yield place, parse_json(piece.lstrip(), place)
            line += piece.count(b"\n")

    return _spread(each())


def _spread(values: Iterator[tuple[Place, Any]]) -> Iterator[tuple[Place, Any]]:
    """A file that is one list stands for its items."""
    place, first = next(values)
    second = next(values, None)
    if second is None and isinstance(first, list) and first:
        yield from ((Place(place.file, row=row), item) for row, item in enumerate(first, 1))
        return
    yield place, first
    if second:
        yield second
        yield from values


class _Assigner:
    """Gives each transcript of one file its task and its trial."""

    def __init__(self, tasks: Mapping[str, Task], file: InputFile) -> None:
        self._tasks, self._stem = tasks, file.path.name.partition(".")[0]
        self._seen = Counter[str]()

    def episode(self, plain: Plain) -> Episode:
        task, trial, place = self._task(plain), plain.tags.get("trial"), plain.place
        # A stated id with no trial is the first, so that a row which was copied is refused as a duplicate.
        counted = trial is None and plain.tags.get("task_id") is None
        number = self._seen[task.key] if counted else int(trial or 0)
        self._seen[task.key] += 1
        episode = Episode(task, number, plain.steps, plain.ending, place.file, place.line, place.row, scores={})
        episode.trial_counted = counted
        return episode

    def _task(self, plain: Plain) -> Task:
        stated = plain.tags.get("task_id")
        if not self._tasks:
            # The same prompt is the same task, whichever candidate was asked.
            digest = hashlib.sha256(_evened(plain.prompt).encode()).hexdigest()[:12]
            return Task(f"prompt-{digest}" if stated is None else str(stated), plain.prompt)
        if stated is not None:
            if task := self._tasks.get(str(stated)):
                return task
            raise InputError(plain.place, "names no task in the tasks file", "Correct it, or add the task", "task_id")
        named = (self._tasks.get(str(name)) for name in plain.names if name is not None)
        if task := next(filter(None, named), None) or self._by_prompt.get(_evened(plain.prompt)):
            return task
        if task := self._tasks.get(self._stem):
            return task
        problem = "is missing, and the first user message is the prompt of no one task in the tasks file"
        raise InputError(plain.place, problem, "Add the id of its task", "task_id")

    @cached_property
    def _by_prompt(self) -> dict[str, Task]:
        uses = Counter(_evened(task.prompt) for task in self._tasks.values())
        return {prompt: task for task in self._tasks.values() if (prompt := _evened(task.prompt)) and uses[prompt] == 1}


def _evened(prompt: str) -> str:
    return " ".join(unicodedata.normalize("NFC", prompt).split())
