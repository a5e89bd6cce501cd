"""Find the logs that some paths stand for, and label them without saying where they lie."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from microcosm_core.evidence.discovery import open_all
from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.files import Ledger
from microcosm_core.evidence.model import Task
from microcosm_core.evidence.readers import choose_reader, no_log_in
from microcosm_core.evidence.readers.native import NativeReader
from microcosm_core.evidence.readers.protocol import OpenLog, ReadOptions
from microcosm_core.executors.parts import Log


class _AnyTask(dict[str, Task]):
    """Native episodes name tasks that lie in another file, which an audit does not need."""

    def get(self, key: str, default: Any = None, /) -> Task:
        return Task(key)


def open_log(log: Log, options: ReadOptions) -> OpenLog:
    return log.open(_AnyTask() if isinstance(log.reader, NativeReader) else {}, options)


def find_logs(paths: Sequence[Path], ledger: Ledger) -> tuple[list[Log], dict[str, Path]]:
    """The logs in the order of their labels, and by label the files that are no logs."""
    if not paths:
        raise UsageError("Name at least one log, or a folder of logs.")
    logs: dict[str, Log] = {}
    skipped: dict[str, Path] = {}
    for found, files in open_all(paths, ledger):
        readers = [choose_reader(file, named=found.named) for file in files]
        if not any(readers):
            raise no_log_in(found.folder)
        for file, reader in zip(files, readers, strict=True):
            if reader:
                logs.setdefault(file.label, Log(file, reader))
            else:
                skipped[file.label] = file.path
    return sorted(logs.values(), key=lambda log: log.file.label), skipped
