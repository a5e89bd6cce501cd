"""Inspect's two containers. Each gives the header, and then the text of one sample at a time."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import count
from typing import NamedTuple

import orjson

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.archive import Archive, open_archive
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.json_stream import items, outline
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.syntax import FieldPath, empty_file, json_line, parse_json
from microcosm_core.evidence.model import Episode, RunClaims
from microcosm_core.evidence.readers.inspect_log.run import Run
from microcosm_core.evidence.readers.inspect_log.shapes import HEADER, SAMPLE, InspectHeader, InspectSample
from microcosm_core.evidence.readers.protocol import ReadOptions

_BATCH_BYTES = 1 << 17
_CHUNKED = re.compile(rb"_epoch_\d+/(?:sample\.json|(?:messages|events)/\w+\.json)$")


class Source(NamedTuple):
    header: InspectHeader
    first: InspectSample | None
    """Which benchmark this is may show only in a sample."""
    samples: Iterator[tuple[Location, bytes]]


def read_log(file: InputFile, options: ReadOptions, rows: slice) -> Iterator[RunClaims | Episode]:
    """The claims, and then the episodes among `rows`."""
    with _open(file, rows) as source:
        run = Run(source.header, source.first, str(file.path), options)
        source.header["eval"].pop("dataset", None)  # The claims have its ids, which may be many.
        yield run.claims
        numbers = count((rows.start or 0) + 1)
        for batch in _batches(source.samples):
            samples = [(_sample(place, text), place) for place, text in batch]
            yield from [run.episode(sample, place, next(numbers)) for sample, place in samples]


def count_members(file: InputFile) -> int:
    with suppress(InputError, OSError), file.path.open("rb") as stream:  # Reading it will say what is wrong.
        if stream.read(2) == b"PK":
            return len(Archive(file, stream, partial(_is_sample, file.place)))
    return 0


def _batches(samples: Iterator[tuple[Location, bytes]]) -> Iterator[list[tuple[Location, bytes]]]:
    """Each stage then runs several times in a row, while its code is in the processor's cache."""
    batch, size = [], 0
    for sample in samples:
        batch.append(sample)
        if (size := size + len(sample[1])) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _open(file: InputFile, rows: slice) -> AbstractContextManager[Source]:
    start = file.head()
    if not start:
        raise empty_file(file.place)
    return _document(file, rows) if start.startswith(b"{") else _archive(file, rows)


@contextmanager
def _archive(file: InputFile, rows: slice) -> Iterator[Source]:
    with open_archive(file, partial(_is_sample, file.place)) as archive:
        # A run that never ended has only the start of its journal.
        found = archive.other(b"header.json") or archive.other(b"_journal/start.json")
        if found is None:
            problem = "is a zip archive with no header.json and no _journal/start.json"
            raise InputError(file.place, problem, "Name a log as Inspect wrote it")
        header = HEADER.check(parse_json(found[1], found[0]), found[0])
        del found
        first = next((_sample(*member) for member in archive.members(0, 1)), None)
        yield Source(header, first, archive.members(rows.start or 0, rows.stop))


def _is_sample(place: Location, name: bytes) -> bool:
    if not name.startswith(b"samples/") or not name.endswith(b".json"):
        return False
    if _CHUNKED.search(name):
        problem = "is in Inspect's chunked layout, which is internal to it and has no version"
        raise InputError(place, problem, "Name the .eval log that it was converted from")
    return True


@contextmanager
def _document(file: InputFile, rows: slice) -> Iterator[Source]:
    header = HEADER.check(outline(file), file.place, partial(_line_in, file))
    listed = header.get("samples") or []
    if not all(isinstance(each, dict) for each in listed):
        raise InputError(file.place, "holds something other than objects", "Restore the samples", "samples")
    numbers = range(listed[0][""], listed[-1][""] + 1) if listed else range(0)
    listed.clear()
    first = next((_sample(*item) for item in items(file, numbers)), None) if numbers else None
    yield Source(header, first, items(file, numbers[rows]))


def _line_in(file: InputFile, path: FieldPath) -> int:
    """Only the whole text can tell the line, so a very large file's errors point to its start."""
    return json_line(file.text(), path) if file.path.stat().st_size <= LIMITS.line_bytes else 1


def _sample(place: Location, text: bytes) -> InspectSample:
    def locate(path: FieldPath) -> int:
        return (place.line or 1) + json_line(text, path) - 1

    return SAMPLE.check(_parsed(text, place), place, locate)


def _parsed(text: bytes, place: Location) -> object:
    """Compact text that can be written back byte for byte repeats no key, which is cheaper to show than to check."""
    if text.startswith(b'{"id":') and not text.startswith(b'{"id": '):
        with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
            if orjson.dumps(value := orjson.loads(text)) == text:
                return value
    return parse_json(text, place)
