"""Microcosm's own episode format, which live candidates also answer in."""

from collections.abc import Iterator, Mapping
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Place
from microcosm_core.evidence.files import InputFile
from microcosm_core.evidence.model import Ending, Episode, Step, Task
from microcosm_core.evidence.parsing import Schema
from microcosm_core.evidence.readers.protocol import Head, Reader


class NativeEpisode(TypedDict):
    """One row of a runs file. Other keys are ignored."""

    task_id: str
    steps: list[Annotated[Step, Field(discriminator="type")]]
    trial: NotRequired[Annotated[int, Field(ge=0, le=2**31 - 1)]]
    error: NotRequired[str | None]


EPISODE = Schema(NativeEpisode)


def to_episode(
    native: NativeEpisode, task: Task, file: str, line: int | None = None, row: int | None = None
) -> Episode:
    ending: Ending = "finished" if native.get("error") is None else "error"
    return Episode(task, native.get("trial", 0), native["steps"], ending, file, line, row)


class NativeReader(Reader):
    format = "native"

    def recognises(self, head: Head) -> bool:
        return "steps" in head.record and "task_id" in head.record

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        name = str(file.path)
        for line, row, native in EPISODE.rows(file):
            task = tasks.get(native["task_id"])
            if task is None:
                raise _no_such_task(Place(name, line, row), bool(tasks))
            yield to_episode(native, task, name, line, row)


def _no_such_task(place: Place, has_tasks: bool) -> InputError:
    if has_tasks:
        return InputError(place, "names no task in the tasks file", "Correct the id, or add the task", "task_id")
    return InputError(place, "native episodes need a tasks file", "Name one as `tasks` under [evidence]", "task_id")
