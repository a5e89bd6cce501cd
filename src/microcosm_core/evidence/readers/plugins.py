"""Readers that other packages provide, under the entry point group `microcosm.readers`."""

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
    from importlib.metadata import entry_points  # Slow to import, and most runs never need it.

    readers = []
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        title = f"The reader {shown_key(entry.name)} ({entry.value})"
        with _blamed(title, "could not be loaded"):
            loaded = entry.load()
            reader = loaded() if isinstance(loaded, type) else loaded
        if not isinstance(reader, Reader) or not isinstance(getattr(reader, "format", None), str):
            raise UsageError(f"{title} is not a Reader with a `format`. Mend or uninstall its package.")
        readers.append(_Guarded(reader, title))
    return tuple(readers)


def _installed(title: str) -> Reader:
    for reader in plugin_readers():
        if isinstance(reader, _Guarded) and reader._title == title:
            return reader
    raise UsageError(f"{title} is not installed on a worker. Install its package there.")


@contextmanager
def _blamed(title: str, fault: str) -> Iterator[None]:
    """Only the kind of the exception is passed on, since its text may quote a transcript."""
    try:
        yield
    except MicrocosmError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"{title} {fault} ({type(error).__name__}). Mend or uninstall its package.") from None


class _Guarded(Reader):
    """Turns each fault of another package's reader into an error that names it."""

    def __init__(self, reader: Reader, title: str) -> None:
        self.format, self._reader, self._title = reader.format, reader, title

    def __reduce__(self) -> tuple[object, ...]:
        return _installed, (self._title,)  # A worker loads its own, so the reader itself need not pickle.

    def recognises(self, head: Head) -> bool:
        with _blamed(self._title, "failed to tell a file's format"):
            return bool(self._reader.recognises(head))

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        return self.open(file, tasks, ReadOptions()).episodes

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        with _blamed(self._title, f"failed on {file.path}"):
            claims, episodes = self._reader.open(file, tasks, options)
        return OpenLog(claims, self._checked(episodes, file))

    def usual_figures(self, splits: Collection[str], trials: int) -> Sequence[Figure]:
        with _blamed(self._title, "failed to list its figures"):
            return list(self._reader.usual_figures(splits, trials))

    def planned_tasks(self, seen: Collection[Task]) -> Iterable[Task] | None:
        with _blamed(self._title, "failed to list the planned tasks"):
            planned = self._reader.planned_tasks(seen)
            return None if planned is None else list(planned)

    def _checked(self, episodes: Iterable[object], file: InputFile) -> Iterator[Episode]:
        with _blamed(self._title, f"failed on {file.path}"):
            for episode in episodes:
                if not isinstance(episode, Episode) or not isinstance(episode.task, Task):
                    raise TypeError
                row = {"task_id": episode.task.id, "trial": episode.trial, "steps": list(episode.steps)}
                EPISODE.adapter.validate_python(row, strict=True)
                yield episode
        if file.label not in file.ledger:
            # It read the file in its own way, and the records still need the digest.
            file.sha256()
