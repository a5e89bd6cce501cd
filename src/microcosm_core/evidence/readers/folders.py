"""Sort the files that were found into logs, strays and broken files. A log may span several files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.decoding import LfsPointer
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.groups import files_of
from microcosm_core.evidence.io.tables import holds_json
from microcosm_core.evidence.readers import NATIVE, READERS, SCORE_TABLE, choose_reader, no_log_in
from microcosm_core.evidence.readers.protocol import Reader, ReadOptions
from microcosm_core.evidence.readers.score_table.recognition import has_asked_score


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


def sort_files(
    files: Sequence[InputFile],
    *,
    named: bool,
    expect_native: bool = False,
    options: ReadOptions | None = None,
    keep_tables: bool = False,
) -> SortedFiles:
    """Choose a reader for each file, and let each reader join its own. A file that the user `named` must be a log.

    A table beside other logs is most likely an export of them. Without `keep_tables`, it is a log only if it has one
    of `options.scores`.
    """
    options = options or ReadOptions()
    by_reader, errors = _recognise(files, options, named=named, expect_native=expect_native)
    if SCORE_TABLE in by_reader and len(by_reader) > 1 and not keep_tables:
        _drop_exports(by_reader, options, expect_native=expect_native)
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
    files: Sequence[InputFile], options: ReadOptions, *, named: bool, expect_native: bool
) -> tuple[dict[Reader, list[InputFile]], dict[str, InputError]]:
    """The files of each reader, and by label the errors of those that are too broken to tell."""
    by_reader: defaultdict[Reader, list[InputFile]] = defaultdict(list)
    errors = {}
    for file in files:
        try:
            reader = choose_reader(file, named=named, expect_native=expect_native, options=options)
        except InputError as error:
            if named or isinstance(error, LfsPointer):  # A pointer means that the logs were never fetched.
                raise
            errors[file.label] = error
            continue
        if reader:
            by_reader[reader].append(file)
    return by_reader, errors


def _drop_exports(by_reader: dict[Reader, list[InputFile]], options: ReadOptions, *, expect_native: bool) -> None:
    for file in by_reader.pop(SCORE_TABLE):
        if has_asked_score(file, options):
            by_reader.setdefault(SCORE_TABLE, []).append(file)
        elif expect_native and holds_json(file):
            by_reader.setdefault(NATIVE, []).append(file)  # It may be native episodes that lack their steps.


def _precedence(reader: Reader) -> int:
    return READERS.index(reader) if reader in READERS else len(READERS)
