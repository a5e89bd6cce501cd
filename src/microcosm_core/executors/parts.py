"""Divide logs into the parts that workers read: many small files, one file, or a range of a large one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.groups import files_of
from microcosm_core.evidence.model import Task
from microcosm_core.evidence.readers.protocol import OpenLog, Reader, ReadOptions

PART_BYTES = 4 << 20
PART_FILES = 64


class Log(NamedTuple):
    """A file, or a range of one, with the reader of its format."""

    file: InputFile
    reader: Reader


class LogPart(NamedTuple):
    """The logs that a worker reads at one go."""

    owner: str
    """Whose logs these are: in the gate, a candidate's name."""
    logs: Sequence[Log]

    def entered_in(self, manifest: InputManifest) -> "LogPart":
        """The same logs, read into another manifest."""
        return LogPart(self.owner, [Log(replace(file, ledger=manifest), reader) for file, reader in self.logs])

    def uncut(self) -> "LogPart":
        """The same logs, with the whole file in place of a range."""
        return LogPart(self.owner, [Log(_whole(file), reader) for file, reader in self.logs])


def _whole(file: InputFile) -> InputFile:
    if file.is_whole:
        return file
    return InputFile(file.path, file.label, file.ledger)


def open_logs(
    logs: Sequence[Log], tasks_for: Callable[[Reader], Mapping[str, Task]], options: ReadOptions
) -> Iterator[tuple[Log, OpenLog]]:
    """Open each log in turn.

    Files of one episode each are read some at a time. Reading them all and then grading them all is a tenth faster
    than taking turns, since each stage's code stays in the processor's cache.
    """
    opened = []
    for log in logs:
        opened.append((log, log.reader.open(log.file, tasks_for(log.reader), options)))
        if not log.reader.one_episode_a_file or len(opened) == PART_FILES:
            yield from opened
            opened.clear()
    yield from opened


def divide(logs: Mapping[str, Sequence[Log]], workers: int) -> Iterator[LogPart]:
    """Each owner's logs as parts, in the order given. Which files share a part does not depend on `workers`."""
    groups = [(LogPart(owner, group), size) for owner in logs for group, size in _grouped(logs[owner])]
    bytes_left = sum(size for _, size in groups)
    for part, size in groups:
        bytes_left -= size
        # Cutting costs a second pass, so it waits for a file that would leave the other workers idle.
        if size > PART_BYTES and size * (workers - 1) > bytes_left:
            file, reader = part.logs[0]
            for file_range in reader.divide(file, PART_BYTES, workers):
                yield LogPart(part.owner, [Log(file_range, reader)])
        else:
            yield part


def _grouped(logs: Sequence[Log]) -> Iterator[tuple[list[Log], int]]:
    """Runs of files, with their size. A file larger than a part stands alone."""
    group: list[Log] = []
    total = 0
    for log in logs:
        size = sum(file.stored_bytes for file in files_of(log.file))
        if group and (total + size > PART_BYTES or len(group) == PART_FILES):
            yield group, total
            group = []
            total = 0
        group.append(log)
        total += size
    if group:
        yield group, total
