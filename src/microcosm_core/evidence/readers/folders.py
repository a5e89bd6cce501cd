"""Sort the files that were found into logs, strays and broken files. A log may span several files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.groups import files_of
from microcosm_core.evidence.readers import READERS, choose_reader, no_log_in
from microcosm_core.evidence.readers.protocol import Reader


class BrokenFile(NamedTuple):
    """A file that should be JSON, or a log, and cannot be read."""

    file: InputFile
    error: InputError
    is_log: bool
    """True if it starts as a log in a known format does."""


@dataclass
class SortedFiles:
    """What some files turned out to be."""

    logs: list[tuple[InputFile, Reader]] = field(default_factory=list)
    strays: list[InputFile] = field(default_factory=list)
    """Files in no known format."""
    companions: list[InputFile] = field(default_factory=list)
    """Files that belong to a log, other than its first."""
    broken: list[BrokenFile] = field(default_factory=list)

    def require_a_log(self, folder: Path) -> None:
        """Raise if there is no log. A broken file is then the likeliest reason."""
        if self.logs:
            return
        if self.broken:
            raise self.broken[0].error
        raise no_log_in(folder)


def sort_files(files: Sequence[InputFile], *, named: bool, expect_native: bool = False) -> SortedFiles:
    """Choose a reader for each file, and let each reader join its own. A file that the user `named` must be a log."""
    by_reader, errors = _recognise(files, named=named, expect_native=expect_native)
    logs: dict[str, tuple[InputFile, Reader]] = {}
    taken: set[str] = set()
    # A benchmark's reader comes first, and so takes the transcripts that lie within its logs.
    for reader in sorted(by_reader, key=_precedence):
        gathered = reader.gather([file for file in by_reader[reader] if file.label not in taken], files)
        errors |= gathered.broken or {}
        taken.update(gathered.companions)
        for log in gathered.logs:
            logs[log.label] = (log, reader)
            taken.update(file.label for file in files_of(log))
    recognised = {file.label for own in by_reader.values() for file in own}
    result = SortedFiles()
    for file in files:
        if file.label in logs:
            result.logs.append(logs[file.label])
        elif file.label in taken:
            result.companions.append(file)
        elif file.label in errors:
            result.broken.append(BrokenFile(file, errors[file.label], is_log=file.label in recognised))
        else:
            result.strays.append(file)
    return result


def _recognise(
    files: Sequence[InputFile], *, named: bool, expect_native: bool
) -> tuple[dict[Reader, list[InputFile]], dict[str, InputError]]:
    """The files of each reader, and by label the errors of those that are too broken to tell."""
    by_reader: defaultdict[Reader, list[InputFile]] = defaultdict(list)
    errors = {}
    for file in files:
        try:
            reader = choose_reader(file, named=named, expect_native=expect_native)
        except InputError as error:
            if named:
                raise
            errors[file.label] = error
            continue
        if reader:
            by_reader[reader].append(file)
    return by_reader, errors


def _precedence(reader: Reader) -> int:
    return READERS.index(reader) if reader in READERS else len(READERS)
