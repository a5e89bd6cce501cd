"""What the readers of plain transcripts share. Such a log has no label, score or plan, and may not name its task."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import json_values as json_values
from microcosm_core.evidence.model import Detail, Ending, Episode, RunClaims, Step, Task
from microcosm_core.evidence.readers.numbers_as_ids import TaskId, Trial
from microcosm_core.evidence.readers.protocol import OpenLog, Reader, ReadOptions
from microcosm_core.evidence.scores import chosen_metadata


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
    written: Sequence[Mapping[str, Any]] = ()
    """The objects that describe it, as in the file. A key of its metadata is in one of them, or in its `metadata`."""


class PlainReader(Reader):
    """The base of the readers of plain transcripts. A subclass gives `transcripts`, and this makes episodes of them."""

    has_runs = False
    numbers_trials = False

    def transcripts(self, file: InputFile, is_failure: IsFailure | None) -> Iterator[Plain]:
        raise NotImplementedError

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        return self.open(file, tasks, ReadOptions()).episodes

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        transcripts = self.transcripts(file, options.is_failure)
        assigner = _TaskAssigner(tasks, file, options.metadata_keys)
        return OpenLog(RunClaims(), map(assigner.episode, transcripts))


class _TaskAssigner:
    """Gives each transcript of one file its task and its trial."""

    def __init__(self, tasks: Mapping[str, Task], file: InputFile, metadata_keys: Collection[str]) -> None:
        self._tasks = tasks
        self._metadata_keys = metadata_keys
        self._file_stem = file.path.name.partition(".")[0]
        self._trials_seen = Counter[str]()

    def episode(self, plain: Plain) -> Episode:
        task = self._declared_task(plain) if self._tasks else _own_task(plain)
        if self._metadata_keys and not self._tasks:
            task.metadata = _metadata(plain, self._metadata_keys)
        stated_trial = plain.tags.get("trial")
        # A stated id with no trial is the first, so that a row which was copied is refused as a duplicate.
        is_counted = stated_trial is None and plain.tags.get("task_id") is None
        trial = self._trials_seen[task.key] if is_counted else int(stated_trial or 0)
        self._trials_seen[task.key] += 1
        return Episode(
            task=task,
            trial=trial,
            steps=plain.steps,
            ending=plain.ending,
            file=plain.place.file,
            line=plain.place.line,
            row=plain.place.row,
            run=plain.model,
            scores={},
            trial_counted=is_counted,
            detail=plain.detail,
        )

    def _declared_task(self, plain: Plain) -> Task:
        """The task in the tasks file: by the stated id, or else by another id, the prompt or the file's name."""
        stated = plain.tags.get("task_id")
        if stated is not None:
            task = self._tasks.get(str(stated))
            if task is None:
                problem = "names no task in the tasks file"
                raise InputError(plain.place, problem, "Correct it, or add the task", "task_id")
            return task
        for name in plain.names:
            if name is not None:
                task = self._tasks.get(str(name))
                if task:
                    return task
        task = self._by_prompt.get(_normalised(plain.prompt)) or self._tasks.get(self._file_stem)
        if task is None:
            problem = "is missing, and the first user message is the prompt of no one task in the tasks file"
            raise InputError(plain.place, problem, "Add the id of its task", "task_id")
        return task

    @cached_property
    def _by_prompt(self) -> dict[str, Task]:
        """The tasks whose prompt no other task has."""
        prompts = [(_normalised(task.prompt), task) for task in self._tasks.values()]
        uses = Counter(prompt for prompt, _ in prompts)
        return {prompt: task for prompt, task in prompts if prompt and uses[prompt] == 1}


def _own_task(plain: Plain) -> Task:
    """A task for a transcript, where there is no tasks file."""
    stated = plain.tags.get("task_id")
    if stated is not None:
        return Task(str(stated), plain.prompt)
    if not plain.prompt and plain.batch_id:
        return Task(plain.batch_id)
    # The same prompt is the same task, whichever candidate was asked.
    digest = hashlib.sha256(_normalised(plain.prompt).encode()).hexdigest()[:12]
    return Task(f"prompt-{digest}", plain.prompt)


def _metadata(plain: Plain, keys: Collection[str]) -> dict[str, str]:
    """The first value of each key. One under `metadata` wins over one beside it."""
    nested = [each["metadata"] for each in plain.written if isinstance(each.get("metadata"), dict)]
    metadata: dict[str, str] = {}
    for source in reversed([*nested, *plain.written]):
        metadata |= chosen_metadata(source, keys)
    return metadata


def _normalised(prompt: str) -> str:
    return " ".join(unicodedata.normalize("NFC", prompt).split())
