"""The interface of a reader, which turns the files of one log format into episodes."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.model import Episode, Figure, RunClaims, Task


class Head(NamedTuple):
    """The start of a file, by which a reader recognises its format."""

    text: bytes
    """The first 32 KiB or more, as UTF-8."""
    record: Mapping[str, Any]
    """As much of the first JSON object as lies within `text`; empty if there is none."""
    in_list: bool
    """True if that object is the first item of a JSON list."""


class ReadOptions(NamedTuple):
    """The user's settings that affect how a log is read."""

    is_failure: Callable[[str], bool] | None = None
    """Tests whether the text of a tool's result reports a failure that the format itself does not mark."""
    metadata_keys: Collection[str] = ()
    """The keys of a task's metadata that go into `Task.metadata`."""
    columns: Mapping[str, str] | None = None
    """For a table, its own header for each of our column names."""
    scores: Mapping[str, float | None] | None = None
    """The scores that a verdict rests on, each with the top of its scale if that is known."""
    for_labellers: bool = False
    """If false, a reader may leave out `Detail.told`."""


class OpenLog(NamedTuple):
    """A log that is being read: what it claims about its run, and a stream of its episodes."""

    claims: RunClaims
    episodes: Iterator[Episode]
    """Read lazily. The file's digest may not be in the input manifest until the last one has been read."""


class Gathered(NamedTuple):
    """The logs that a reader makes of a folder's files."""

    logs: Sequence[InputFile]
    companions: Collection[str] = ()
    """The labels of other files that belong to these logs, and so are neither logs of their own nor strays."""
    broken: Mapping[str, InputError] | None = None
    """The files that had to be left out, by label."""


class Reader:
    """Reads one log format. It runs no code from the log, and opens only the files that it is given.

    A subclass sets `format`, and implements `recognises` and either `read` or `open`. The other attributes declare
    what the format can do. Callers consult those, and never ask which reader they have.
    """

    format: str
    """The format's name, as records and messages show it."""
    has_runs: bool = True
    """False if a file is only some episodes, with no plan or figure. The gate then pools a candidate's files."""
    numbers_trials: bool = True
    """False if an episode may have no trial number, so that a copy of a file would pass for further trials."""
    needs_tasks: bool = False
    """True if the log holds only its tasks' ids, and the tasks are in a file of their own."""

    one_episode_a_file: bool = False
    """True if a file is one episode, which `open` reads whole. Several such files are then opened at a time."""
    usual_start: re.Pattern[bytes] | None = None
    """How the format's own writer starts a file. One that starts so is taken for this format without being parsed."""

    def recognises(self, head: Head) -> bool:
        """Return True if a file that starts with `head` is in this format."""
        raise NotImplementedError

    def gather(self, own: Sequence[InputFile], found: Sequence[InputFile]) -> Gathered:
        """Join the files of a log that spans several. It recognised `own`, which are among all those `found`."""
        return Gathered(own)

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        """Yield the file's episodes. `tasks` is the user's tasks file by id, for formats that hold no tasks."""
        raise NotImplementedError

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        """Return the file's claims and episodes. Override this if the format claims anything, or takes options."""
        return OpenLog(RunClaims(), self.read(file, tasks))

    def divide(self, file: InputFile, part_bytes: int, workers: int) -> Iterable[InputFile]:
        """Ranges of a large file that workers can `open` apart. By default the file stays whole."""
        return [file]

    def usual_figures(self, splits: Collection[str], trials: int) -> Sequence[Figure]:
        """Return the figures that the benchmark publishes, but its logs do not state, for a run of this shape."""
        return ()

    def planned_tasks(self, seen: Collection[Task]) -> Iterable[Task] | None:
        """Return the tasks of a complete run, given those seen in any log; None if the format has no plan."""
        return None
