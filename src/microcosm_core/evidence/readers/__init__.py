"""One module an outside format. A file's reader is chosen by its content."""

from collections.abc import Iterator
from itertools import islice

import jiter

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.files import InputFile
from microcosm_core.evidence.readers.agentdojo import AgentDojoReader
from microcosm_core.evidence.readers.inspect_log import InspectReader
from microcosm_core.evidence.readers.native import NativeReader
from microcosm_core.evidence.readers.protocol import Head, Reader
from microcosm_core.evidence.readers.tau_bench import TauBenchReader
from microcosm_core.evidence.syntax import parse_json

NATIVE = NativeReader()
INSPECT = InspectReader()
READERS: tuple[Reader, ...] = (NATIVE, INSPECT, AgentDojoReader(), TauBenchReader())
_LOG_SUFFIXES = {".json", ".jsonl", ".ndjson"}


def choose_reader(file: InputFile, *, named: bool, expect_native: bool = False) -> Reader | None:
    """The reader for `file`, or None if it is a stray in a folder.

    A broken log is never taken for a stray, since skipping it would drop evidence.
    """
    if file.path.suffix.lower() == ".eval":
        return INSPECT  # Even if it is too broken to be recognised.
    for head in _heads(file, must_parse=named or not _LOG_SUFFIXES.isdisjoint(file.path.suffixes)):
        for reader in READERS:
            if reader.recognises(head):
                return reader
        if expect_native and (named or head.record.keys() & {"steps", "task_id"}):
            return NATIVE  # Its own checks say best what is wrong.
    if named:
        raise InputError(file.place, "is in no known format", f"Name a log in one of these: {known_formats()}")
    return None


def known_formats() -> str:
    return ", ".join(reader.format for reader in READERS)


def _heads(file: InputFile, *, must_parse: bool) -> Iterator[Head]:
    """The start of the file; then each whole row, since a long value or a header row may have hidden the rest."""
    start = file.head()
    try:
        value = jiter.from_json(start, partial_mode=True)
    except ValueError:
        value = None
    yield from islice(_records(start, value), 1)
    if must_parse or start.startswith((b"{", b"[")):
        try:
            for value in _values(file):
                yield from _records(start, value)
        except InputError:
            if must_parse:
                raise


def _records(start: bytes, value: object) -> Iterator[Head]:
    for record in (value or [None]) if isinstance(value, list) else [value]:
        yield Head(start, record if isinstance(record, dict) else {}, isinstance(value, list))


def _values(file: InputFile) -> Iterator[object]:
    """The rows of JSON Lines, or else the one document."""
    batches = file.line_batches()
    lines = ((number, line) for first, batch in batches for number, line in enumerate(batch, first) if line.strip())
    try:
        yield parse_json(next(lines, (1, b""))[1], file.place)
    except InputError:
        yield parse_json(file.text(), file.place)
        return
    for number, line in lines:
        yield parse_json(line, file.place._replace(line=number))
