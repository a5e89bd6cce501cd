"""What the readers of plain transcripts share. Such a log has no label, score or plan, and may not name its task."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import json_values as json_values
from microcosm_core.evidence.model import Detail, Ending, Episode, RunClaims, Step, Task
from microcosm_core.evidence.readers.numbers_as_ids import TaskId, Trial
from microcosm_core.evidence.readers.protocol import OpenLog, Reader, ReadOptions


class Tags(TypedDict, total=False):
    """The keys by which a transcript can name its task."""

    task_id: TaskId | None
    trial: Trial | Annotated[str, Field(pattern=r"^[0-9]{1,9}$")] | None


class Plain(NamedTuple):
    """One transcript, before it is given its task and its trial."""

    place: Location
    prompt: str
    steps: Sequence[Step]
    ending: Ending
    tags: Tags
    names: Sequence[object] = ()
    """Its other ids, of which one may be a task's."""
    detail: Detail = Detail()
    model: str = ""
    batch_id: str | None = None
    """A batch's output has no prompt, so its `custom_id` is all that tells tasks apart."""


class PlainReader(Reader):
    has_runs = False
    numbers_trials = False

    def transcripts(self, file: InputFile, is_failure: IsFailure | None) -> Iterator[Plain]:
        raise NotImplementedError

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        return self.open(file, tasks, ReadOptions()).episodes

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        transcripts = self.transcripts(file, options.is_failure)
        return OpenLog(RunClaims(), map(_Assigner(tasks, file).episode, transcripts))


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
        episode.detail = plain.detail
        episode.run = plain.model
        return episode

    def _task(self, plain: Plain) -> Task:
        stated = plain.tags.get("task_id")
        if not self._tasks:
            if stated is None and not plain.prompt and plain.batch_id:
                stated = plain.batch_id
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
