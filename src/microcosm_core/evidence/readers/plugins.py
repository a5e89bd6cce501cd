"""Load the readers that other packages provide under the entry point group `microcosm.readers`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

from microcosm_core.evidence.errors import MicrocosmError, UsageError
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.model import Episode, Figure, Task
from microcosm_core.evidence.readers.native import EPISODE
from microcosm_core.evidence.readers.protocol import Head, OpenLog, Reader, ReadOptions

GROUP = "microcosm.readers"


@cache
def plugin_readers() -> tuple[Reader, ...]:
    """Load every installed plug-in reader, in the order of their entry points' names."""
    from importlib.metadata import entry_points  # Slow to import, and most runs never need it.

    readers = []
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        title = f"The reader {shown_key(entry.name)} ({entry.value})"
        with _as_usage_error(title, "could not be loaded"):
            reader = entry.load()
            if isinstance(reader, type):
                reader = reader()
        if not isinstance(reader, Reader) or not isinstance(getattr(reader, "format", None), str):
            raise UsageError(f"{title} is not a Reader with a `format`. Mend or uninstall its package.")
        readers.append(_GuardedReader(reader, title))
    return tuple(readers)


def _load_on_worker(title: str) -> Reader:
    for reader in plugin_readers():
        if isinstance(reader, _GuardedReader) and reader._title == title:
            return reader
    raise UsageError(f"{title} is not installed on a worker. Install its package there.")


@contextmanager
def _as_usage_error(title: str, what_failed: str) -> Iterator[None]:
    """Report a plug-in's exception by its type alone, since its message may quote a transcript."""
    try:
        yield
    except MicrocosmError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"{title} {what_failed} ({type(error).__name__}). Mend or uninstall its package.") from None


class _GuardedReader(Reader):
    """Wraps a plug-in reader, to validate its episodes and to turn its exceptions into errors that name it."""

    def __init__(self, reader: Reader, title: str) -> None:
        self._reader = reader
        self._title = title
        for declaration in Reader.__annotations__:  # `format`, `has_runs` and the like.
            setattr(self, declaration, getattr(reader, declaration))

    def __reduce__(self) -> tuple[object, ...]:
        # A worker loads its own copy, so the plug-in itself need not pickle.
        return _load_on_worker, (self._title,)

    def recognises(self, head: Head) -> bool:
        with _as_usage_error(self._title, "failed to tell a file's format"):
            return bool(self._reader.recognises(head))

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        return self.open(file, tasks, ReadOptions()).episodes

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        with _as_usage_error(self._title, f"failed on {file.path}"):
            claims, episodes = self._reader.open(file, tasks, options)
        return OpenLog(claims, self._validated(episodes, file))

    def usual_figures(self, splits: Collection[str], trials: int) -> Sequence[Figure]:
        with _as_usage_error(self._title, "failed to list its figures"):
            return list(self._reader.usual_figures(splits, trials))

    def planned_tasks(self, seen: Collection[Task]) -> Iterable[Task] | None:
        with _as_usage_error(self._title, "failed to list the planned tasks"):
            planned = self._reader.planned_tasks(seen)
            if planned is None:
                return None
            return list(planned)

    def _validated(self, episodes: Iterable[object], file: InputFile) -> Iterator[Episode]:
        with _as_usage_error(self._title, f"failed on {file.path}"):
            for episode in episodes:
                if not isinstance(episode, Episode) or not isinstance(episode.task, Task):
                    raise TypeError
                row = {"task_id": episode.task.id, "trial": episode.trial, "steps": list(episode.steps)}
                EPISODE.adapter.validate_python(row, strict=True)
                yield episode
        if file.label not in file.ledger:
            # The plug-in opened the path itself, and the records still need the file's digest.
            file.sha256()
