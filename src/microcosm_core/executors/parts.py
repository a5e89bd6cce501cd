"""Divide logs into the parts that workers read: many small files, one file, or a range of a large one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.ranges import line_ranges
from microcosm_core.evidence.model import Task
from microcosm_core.evidence.readers import INSPECT, NATIVE
from microcosm_core.evidence.readers.protocol import OpenLog, Reader, ReadOptions

PART_BYTES = 4 << 20
PART_FILES = 64


class Log(NamedTuple):
    file: InputFile
    reader: Reader
    rows: slice | None = None
    """A range of an Inspect archive's samples."""

    def open(self, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        if self.rows:
            return INSPECT.open(self.file, tasks, options, self.rows)
        return self.reader.open(self.file, tasks, options)


class LogPart(NamedTuple):
    owner: str
    """Whose logs these are."""
    logs: Sequence[Log]

    def uncut(self) -> "LogPart":
        """With the whole of an archive, whose samples are checked in batches that a cut would move."""
        return LogPart(self.owner, [log._replace(rows=None) for log in self.logs])

    def entered_in(self, ledger: InputManifest) -> "LogPart":
        return LogPart(self.owner, [log._replace(file=replace(log.file, ledger=ledger)) for log in self.logs])


def divide(logs: Mapping[str, Sequence[Log]], workers: int) -> Iterator[LogPart]:
    """In the order given. Which files share a part does not depend on `workers`."""
    groups = [(LogPart(owner, group), size) for owner in logs for group, size in _grouped(logs[owner])]
    left = sum(size for _, size in groups)
    for part, size in groups:
        left -= size
        # Cutting costs a second pass, so it waits for a file that would leave the other workers idle.
        if size > PART_BYTES and size * (workers - 1) > left:
            yield from (LogPart(part.owner, [each]) for each in _ranges(part.logs[0], size, workers))
        else:
            yield part


def _grouped(logs: Sequence[Log]) -> Iterator[tuple[list[Log], int]]:
    """Runs of files, with their size. A file larger than a part stands alone."""
    group: list[Log] = []
    total = 0
    for log in logs:
        size = _size(log.file)
        if group and (total + size > PART_BYTES or len(group) == PART_FILES):
            yield group, total
            group, total = [], 0
        group.append(log)
        total += size
    if group:
        yield group, total


def _size(file: InputFile) -> int:
    with suppress(OSError):
        return file.path.stat().st_size
    return 0  # Reading it will say what is wrong.


def _ranges(log: Log, size: int, workers: int) -> Iterator[Log]:
    # Each range of an archive hashes it and reads its header again, so there are few.
    ranges = min(2 * workers, size // PART_BYTES + 1)
    if log.reader is NATIVE:
        yield from (Log(each, NATIVE) for each in line_ranges(log.file, PART_BYTES))
    elif log.reader is INSPECT and (samples := INSPECT.members(log.file)) >= ranges:
        starts = [samples * number // ranges for number in range(ranges)]
        yield from (log._replace(rows=slice(*ends)) for ends in pairwise([*starts, None]))
    else:
        yield log
