"""Microcosm's own episode format, which live candidates also answer in."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.io.ranges import line_ranges
from microcosm_core.evidence.model import Detail, Ending, Episode, Step, Task
from microcosm_core.evidence.readers.gaps import ReadingGaps
from microcosm_core.evidence.readers.numbers_as_ids import TaskId, Trial
from microcosm_core.evidence.readers.protocol import Head, Reader


class NativeEpisode(TypedDict):
    """One row of a runs file. Other keys are ignored, unless they hold a call or a stop reason."""

    task_id: str
    steps: list[Annotated[Step, Field(discriminator="type")]]
    trial: NotRequired[Annotated[int, Field(ge=0, le=2**31 - 1)]]
    error: NotRequired[str | None]


@with_config(ConfigDict(extra="allow"))
class LoggedEpisode(TypedDict):
    """The same row as a file may hold it: with other keys, and with numbers as pandas writes them."""

    task_id: TaskId
    steps: list[Annotated[Step, Field(discriminator="type")]]
    trial: NotRequired[Trial]
    error: NotRequired[str | None]


EPISODE = Schema(NativeEpisode)
_LOGGED = Schema(LoggedEpisode)
_ROW_KEYS = {"task_id", "steps", "trial", "error"}
_SAY_KEYS = {"type", "text"}


def to_episode(
    native: NativeEpisode, task: Task, file: str, line: int | None = None, row: int | None = None
) -> Episode:
    ending: Ending = "finished" if native.get("error") is None else "error"
    episode = Episode(task, native.get("trial", 0), native["steps"], ending, file, line, row)
    if not _is_plain(native):
        fields: Mapping[str, Any] = native
        episode.detail = _detail(native)
        if isinstance(fields.get("model"), str):
            episode.run = fields["model"]
    return episode


def _is_plain(native: NativeEpisode) -> bool:
    """The quick test that nearly every row passes: it has steps, no blank reply, and only the format's own keys."""
    for step in native["steps"]:
        if step["type"] == "say" and (len(step) > 2 or not step["text"].strip()):
            return False
    return bool(native["steps"]) and native.keys() <= _ROW_KEYS


def _detail(native: NativeEpisode) -> Detail:
    gaps = ReadingGaps()
    for step in native["steps"]:
        if step["type"] == "say":
            gaps.begin_turn(has_reply=bool(step["text"].strip()), has_call=False)
            gaps.read_rest(step, _SAY_KEYS)
        else:
            gaps.begin_turn(has_reply=False, has_call=True)
    gaps.read_rest(native, _ROW_KEYS)
    return gaps.detail(native["steps"])


class NativeReader(Reader):
    """Reads files of native episodes."""

    format = "native"
    has_runs = False
    needs_tasks = True

    def recognises(self, head: Head) -> bool:
        return "steps" in head.record and "task_id" in head.record

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        name = str(file.path)
        for line, row, native in _LOGGED.rows(file):
            task = tasks.get(native["task_id"])
            if task is None:
                raise _no_such_task(Location(name, line, row), bool(tasks))
            yield to_episode(native, task, name, line, row)

    def divide(self, file: InputFile, part_bytes: int, workers: int) -> Iterator[InputFile]:
        return line_ranges(file, part_bytes)


def _no_such_task(place: Location, has_tasks: bool) -> InputError:
    if has_tasks:
        return InputError(place, "names no task in the tasks file", "Correct the id, or add the task", "task_id")
    return InputError(place, "native episodes need a tasks file", "Name one as `tasks` under [evidence]", "task_id")
