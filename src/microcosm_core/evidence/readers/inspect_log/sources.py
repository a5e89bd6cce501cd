"""Inspect's two containers, `.eval` and `.json`. Each gives the header, and then the text of one sample at a time.

`open_log` parses each sample, checks its shape (`shapes`), and has `run.Run` turn it into an `Episode`.
"""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from itertools import pairwise
from typing import NamedTuple
from zipfile import ZipInfo

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.archive import Archive, open_archive
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.json_stream import items, outline
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.ranges import MemberRange
from microcosm_core.evidence.io.syntax import FieldPath, empty_file, json_line, parse_json
from microcosm_core.evidence.model import Episode
from microcosm_core.evidence.readers.inspect_log.run import Run
from microcosm_core.evidence.readers.inspect_log.shapes import HEADER, SAMPLE, InspectHeader, InspectSample
from microcosm_core.evidence.readers.protocol import OpenLog, ReadOptions

_CHUNKED = re.compile(r"_epoch_\d+/(?:sample\.json|(?:messages|events)/\w+\.json)$")


class Source(NamedTuple):
    """An open Inspect log of either kind."""

    header: InspectHeader
    first: InspectSample | None
    """The log's first sample, since only a sample may show which benchmark this is."""
    samples: Iterator[tuple[Location, bytes]]
    first_number: int = 1
    """The place in the whole log of the first of `samples`."""


def open_log(file: InputFile, options: ReadOptions) -> OpenLog:
    """What the log claims, and its episodes. The file stays open until the last has been read."""
    with ExitStack() as opened:
        source = opened.enter_context(_open(file))
        run = Run(source.header, source.first, str(file.path), options)
        source.header["eval"].pop("dataset", None)  # The claims have its ids, which may be many.
        return OpenLog(run.claims, _episodes(run, source, opened.pop_all()))


def sample_ranges(file: InputFile, count: int) -> list[InputFile]:
    """This many ranges of an archive's samples. Any other log stays whole, as does one with too few samples."""
    samples = 0
    with suppress(InputError), file.opened() as stream:  # Reading it will say what is wrong.
        if stream.read(2) == b"PK":
            samples = len(_sample_members(Archive(file, stream)))
    if samples < count:
        return [file]
    starts = [samples * number // count for number in range(count)]
    return [MemberRange(file.path, file.label, file.ledger, slice(*ends)) for ends in pairwise([*starts, None])]


def _episodes(run: Run, source: Source, opened: ExitStack) -> Iterator[Episode]:
    with opened:
        for number, (place, text) in enumerate(source.samples, source.first_number):
            yield run.episode(_sample(place, text), place, number)


def _open(file: InputFile) -> AbstractContextManager[Source]:
    start = file.head()
    if not start:
        raise empty_file(file.place)
    if start.startswith(b"{"):
        return _open_json(file)
    return _open_eval(file)


@contextmanager
def _open_eval(file: InputFile) -> Iterator[Source]:
    with open_archive(file) as archive:
        samples = _sample_members(archive)
        header = _header_of(archive)
        first = _sample(*archive.read(samples[0])) if samples else None
        wanted = file.members if isinstance(file, MemberRange) else slice(0, None)
        yield Source(header, first, map(archive.read, samples[wanted]), first_number=wanted.start + 1)


def _header_of(archive: Archive) -> InspectHeader:
    # A run that never ended has only the start of its journal.
    member = archive.members.get("header.json") or archive.members.get("_journal/start.json")
    if member is None:
        problem = "is a zip archive with no header.json and no _journal/start.json"
        raise InputError(archive.file.place, problem, "Name a log as Inspect wrote it")
    place, text = archive.read(member)
    return HEADER.check(parse_json(text, place), place)


def _sample_members(archive: Archive) -> list[ZipInfo]:
    """In the order in which they lie."""
    names = [name for name in archive.members if name.startswith("samples/") and name.endswith(".json")]
    if any(map(_CHUNKED.search, names)):
        problem = "is in Inspect's chunked layout, which is internal to it and has no version"
        raise InputError(archive.file.place, problem, "Name the .eval log that it was converted from")
    return sorted((archive.members[name] for name in names), key=lambda member: member.header_offset)


@contextmanager
def _open_json(file: InputFile) -> Iterator[Source]:
    header = HEADER.check(outline(file), file.place, partial(_line_in, file))
    listed = header.get("samples") or []
    if not all(isinstance(each, dict) for each in listed):
        raise InputError(file.place, "holds something other than objects", "Restore the samples", "samples")
    numbers = range(0)
    first = None
    if listed:
        numbers = range(listed[0][""], listed[-1][""] + 1)
        listed.clear()
        first = _sample(*next(items(file, numbers)))
    yield Source(header, first, items(file, numbers))


def _line_in(file: InputFile, path: FieldPath) -> int:
    """Only the whole text can tell the line, so a very large file's errors point to its start."""
    if file.stored_bytes > LIMITS.line_bytes:
        return 1
    return json_line(file.text(), path)


def _sample(place: Location, text: bytes) -> InspectSample:
    def locate(path: FieldPath) -> int:
        return (place.line or 1) + json_line(text, path) - 1

    return SAMPLE.check(parse_json(text, place), place, locate)
