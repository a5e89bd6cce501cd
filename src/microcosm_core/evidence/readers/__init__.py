"""One module an outside format. A file's reader is chosen by its content."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import jiter

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.json_list import is_one_list, list_batches
from microcosm_core.evidence.io.lfs import LfsPointer, may_be_log
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.evidence.readers.agentdojo import AgentDojoReader
from microcosm_core.evidence.readers.atif import AtifReader
from microcosm_core.evidence.readers.inspect_log import InspectReader
from microcosm_core.evidence.readers.native import NativeReader
from microcosm_core.evidence.readers.opentelemetry import OpenTelemetryReader
from microcosm_core.evidence.readers.plugins import plugin_readers
from microcosm_core.evidence.readers.protocol import Head, Reader
from microcosm_core.evidence.readers.tau2_bench import Tau2BenchReader
from microcosm_core.evidence.readers.tau_bench import TauBenchReader
from microcosm_core.evidence.readers.transcripts import TRANSCRIPT_READERS

NATIVE = NativeReader()
INSPECT = InspectReader()
READERS: tuple[Reader, ...] = (
    NATIVE,
    INSPECT,
    AgentDojoReader(),
    TauBenchReader(),
    Tau2BenchReader(),
    # Plain transcripts come last, since a benchmark's log may hold one.
    AtifReader(),
    OpenTelemetryReader(),
    *TRANSCRIPT_READERS,
)
_JSON_START = re.compile(rb"\{|\[\s*[{\[\]]|$")
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}


def choose_reader(file: InputFile, *, named: bool, expect_native: bool = False) -> Reader | None:
    """The reader for `file`, or None if it is a stray in a folder.

    A broken log is never taken for a stray, since skipping it would drop evidence.
    """
    if file.path.suffix.lower() == ".eval":
        return INSPECT  # Even if it is too broken to be recognised.
    if _has_suffix(file, {".gz"}):
        file.head()  # An archive that does not open may hold a log.
    try:
        reader = _recognised(file)
    except LfsPointer:
        if named or may_be_log(file.path):
            raise
        return None
    except InputError:
        if named or _has_suffix(file, _JSON_SUFFIXES):
            raise
        return None
    if reader is None and expect_native and _may_be_native(file, named=named):
        return NATIVE  # Its own checks say best what is wrong.
    if reader is None and named:
        raise _unknown_format(file)
    return reader


def known_formats() -> str:
    return ", ".join(reader.format for reader in (*READERS, *plugin_readers()))


def no_log_in(folder: Path) -> InputError:
    hint = f"Name logs in one of these: {known_formats()}"
    return InputError(Location(str(folder)), "holds no log in a known format", hint)


def _recognised(file: InputFile) -> Reader | None:
    """Raises if no reader knows the file and it is not JSON."""
    try:
        if reader := _first_to_recognise(READERS, _heads(file)):
            return reader
    except InputError:
        if reader := _first_to_recognise(plugin_readers(), islice(_heads(file), 1)):
            return reader
        raise
    return _first_to_recognise(plugin_readers(), _heads(file)) if plugin_readers() else None


def _first_to_recognise(readers: Sequence[Reader], heads: Iterable[Head]) -> Reader | None:
    return next((reader for head in heads for reader in readers if reader.recognises(head)), None)


def _has_suffix(file: InputFile, suffixes: set[str]) -> bool:
    return any(suffix.lower() in suffixes for suffix in file.path.suffixes)


def _unknown_format(file: InputFile) -> InputError:
    return InputError(file.place, "is in no known format", f"Name a log in one of these: {known_formats()}")


def _may_be_native(file: InputFile, *, named: bool) -> bool:
    return named or any(head.record.keys() & {"steps", "task_id"} for head in _heads(file))


def _heads(file: InputFile) -> Iterator[Head]:
    """The start of the file; then each whole row, since a long value or a header row may have hidden the rest."""
    start = file.head()
    try:
        value = jiter.from_json(start, partial_mode=True)
    except ValueError:
        value = None
    yield from islice(_records(start, value), 1)
    if not _JSON_START.match(start) and not _has_suffix(file, _JSON_SUFFIXES):
        raise _unknown_format(file)
    for value in _values(file):
        yield from _records(start, value)


def _records(start: bytes, value: object) -> Iterator[Head]:
    for record in (value or [None]) if isinstance(value, list) else [value]:
        if isinstance(record, list) and record:  # A list of conversations, each a list of messages.
            record = record[0]
        yield Head(start, record if isinstance(record, dict) else {}, isinstance(value, list))


def _values(file: InputFile) -> Iterator[object]:
    """The rows of JSON Lines, or else the one document. A list comes as several shorter ones."""
    if is_one_list(file):
        yield from (batch.items for batch in list_batches(file))
        return
    batches = file.line_batches(LIMITS.document_bytes)
    lines = ((number, line) for first, batch in batches for number, line in enumerate(batch, first) if line.strip())
    try:
        yield parse_json(next(lines, (1, b""))[1], file.place)
    except InputError:
        yield parse_json(file.text(), file.place)
        return
    for number, line in lines:
        yield parse_json(line, file.place._replace(line=number))
