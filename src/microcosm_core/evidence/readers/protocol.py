"""What a reader of one log format provides."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from microcosm_core.evidence.files import InputFile
from microcosm_core.evidence.model import Episode, Task


class Head(NamedTuple):
    """The first 32 KiB or more of a file, from which its format is told."""

    text: bytes
    record: Mapping[str, Any]
    """As much of the first JSON object as lies within `text`; empty if there is none."""
    in_list: bool
    """Whether that object is the first of a JSON list."""


class Reader:
    """Reads one format. It runs no code from the log and opens no other file."""

    format: str

    def recognises(self, head: Head) -> bool:
        raise NotImplementedError

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        """Yield the file's episodes. `tasks` is the tasks file, for formats that carry none."""
        raise NotImplementedError

    def planned_tasks(self, seen: Collection[Task]) -> Iterable[Task] | None:
        """The tasks that a whole run has, given those seen in any log; None if the format has no plan."""
        return None
