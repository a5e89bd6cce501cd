"""What a reader of one log format provides."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.model import Episode, Figure, RunClaims, Task


class Head(NamedTuple):
    """The first 32 KiB or more of a file, from which its format is told."""

    text: bytes
    record: Mapping[str, Any]
    """As much of the first JSON object as lies within `text`; empty if there is none."""
    in_list: bool
    """Whether that object is the first of a JSON list."""


class ReadOptions(NamedTuple):
    is_failure: Callable[[str], bool] | None = None
    """Whether a tool's result reports a failure in plain text, beyond what the format itself marks."""


class OpenLog(NamedTuple):
    claims: RunClaims
    episodes: Iterator[Episode]
    """Read as they are asked for. The file's digest may not be in the ledger until the last has been."""


class Reader:
    """Reads one format. It runs no code from the log and opens no other file."""

    format: str
    has_runs: bool = True
    """False if a file is only some episodes, with no plan or figure. The gate then pools a candidate's files."""
    numbers_trials: bool = True
    """False if an episode may lack a trial, so that a copy of a file would pass for further trials."""
    needs_tasks: bool = False
    """True if the log holds only its tasks' ids, and the tasks lie in a file of their own."""

    def recognises(self, head: Head) -> bool:
        raise NotImplementedError

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        """Yield the file's episodes. `tasks` is the tasks file, for formats that carry none."""
        raise NotImplementedError

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        """What the file claims, and its episodes. A format that claims anything, or takes options, overrides this."""
        return OpenLog(RunClaims(), self.read(file, tasks))

    def usual_figures(self, splits: Collection[str], trials: int) -> Sequence[Figure]:
        """The figures that the benchmark publishes but its logs do not state, given what one run holds."""
        return ()

    def planned_tasks(self, seen: Collection[Task]) -> Iterable[Task] | None:
        """The tasks that a whole run has, given those seen in any log; None if the format has no plan."""
        return None
