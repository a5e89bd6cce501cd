"""Several files that are one log, such as a job and its trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from microcosm_core.evidence.io.files import InputFile


@dataclass(frozen=True)
class FileGroup(InputFile):
    """The first file of a log, with the others that were found beside it. No file's content ever names a member."""

    others: tuple[InputFile, ...]

    @classmethod
    def of(cls, files: Sequence[InputFile]) -> Self:
        first, *others = files
        return cls(first.path, first.label, first.ledger, tuple(others), size_when_found=first.size_when_found)


def files_of(log: InputFile) -> list[InputFile]:
    """Each file of a log. All are read into the log's manifest, which in a worker is not the one that found them."""
    if not isinstance(log, FileGroup):
        return [log]
    first = InputFile(log.path, log.label, log.ledger, size_when_found=log.size_when_found)
    return [first, *(replace(file, ledger=log.ledger) for file in log.others)]
