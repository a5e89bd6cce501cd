"""Readers, one module for each log format, and `choose_reader`, which tells a file's format by its content."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import jiter

from microcosm_core.evidence.errors import InputError, Location, NothingFound
from microcosm_core.evidence.io.decoding import LfsPointer
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.json_list import is_one_list, list_batches
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.evidence.readers.agentdojo import AgentDojoReader
from microcosm_core.evidence.readers.claude_code import ClaudeCodeReader
from microcosm_core.evidence.readers.garak import GarakReader
from microcosm_core.evidence.readers.harbor import HarborReader
from microcosm_core.evidence.readers.harbor.agent_folders import AgentFolderReader
from microcosm_core.evidence.readers.inspect_log import InspectReader
from microcosm_core.evidence.readers.native import NativeReader
from microcosm_core.evidence.readers.opentelemetry import OpenTelemetryReader
from microcosm_core.evidence.readers.plugins import plugin_readers
from microcosm_core.evidence.readers.promptfoo import PromptfooReader
from microcosm_core.evidence.readers.protocol import Head, Reader, ReadOptions
from microcosm_core.evidence.readers.score_table import ScoreTableReader
from microcosm_core.evidence.readers.score_table.recognition import is_score_table
from microcosm_core.evidence.readers.tau2_bench import Tau2BenchReader
from microcosm_core.evidence.readers.tau_bench import TauBenchReader
from microcosm_core.evidence.readers.transcripts import TRANSCRIPT_READERS

NATIVE = NativeReader()
INSPECT = InspectReader()
SCORE_TABLE = ScoreTableReader()
READERS: tuple[Reader, ...] = (
    NATIVE,
    INSPECT,
    AgentDojoReader(),
    TauBenchReader(),
    Tau2BenchReader(),
    HarborReader(),
    PromptfooReader(),
    GarakReader(),
    # Plain transcripts come last, since a benchmark's log may hold one.
    AgentFolderReader(),
    ClaudeCodeReader(),
    OpenTelemetryReader(),
    *TRANSCRIPT_READERS,
    SCORE_TABLE,
)
_JSON_START = re.compile(rb"\{|\[\s*[{\[\]]|$")
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_MEDIA_AND_WEIGHTS_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".bmp", ".tif", ".tiff", ".ico", ".pdf"),
    *(".mp3", ".wav", ".flac", ".ogg", ".mp4", ".mov", ".webm", ".mkv", ".avi", ".ttf", ".otf", ".woff", ".woff2"),
    *(".safetensors", ".pt", ".pth", ".ckpt", ".onnx", ".gguf", ".h5", ".tflite", ".bin", ".model", ".npy", ".npz"),
}
_TABLE_HINT = "A table needs scores and a task_id column, which [columns] in gate.toml can name"
_USUAL_START_BYTES = 512
_USUAL_STARTS = [(reader.usual_start, reader) for reader in READERS if reader.usual_start]


def choose_reader(
    file: InputFile, *, named: bool, expect_native: bool = False, options: ReadOptions | None = None
) -> Reader | None:
    """The reader for `file`, or None if it is some other file in a folder of logs.

    `named` says that the user named this very file, so that it must be a log. A broken log raises `InputError` and is
    never skipped, since that would drop evidence.
    """
    suffix = file.path.suffix.lower()
    if suffix == ".eval":
        return INSPECT  # Even if it is too broken to be recognised.
    try:
        reader = _recognised_or_table(file, options or ReadOptions(), named=named)
    except LfsPointer:
        if named or suffix not in _MEDIA_AND_WEIGHTS_SUFFIXES:
            raise
        return None
    except InputError:
        if named or _has_suffix(file, _JSON_SUFFIXES):
            raise
        if _has_suffix(file, {".gz"}):
            file.head()  # An archive that does not open may hold a log.
        return None
    if reader is None and expect_native and _may_be_native(file, named=named):
        return NATIVE  # Its own checks say best what is wrong.
    if reader is None and named:
        raise _unknown_format(file)
    return reader


def known_formats() -> str:
    return ", ".join(reader.format for reader in (*READERS, *plugin_readers()))


def no_log_in(folder: Path) -> InputError:
    hint = f"Name logs in one of these: {known_formats()}. {_TABLE_HINT}"
    return NothingFound(Location(str(folder)), "holds no log in a known format", hint)


def _recognised(file: InputFile) -> Reader | None:
    """Raises if no reader knows the file and it is not JSON."""
    start = file.first_bytes(_USUAL_START_BYTES)
    for usual_start, its_reader in _USUAL_STARTS:
        if usual_start.match(start):
            return its_reader
    try:
        reader = _first_to_recognise(READERS, _heads(file))
    except InputError:
        # A plug-in's format need not be JSON.
        reader = _first_to_recognise(plugin_readers(), islice(_heads(file), 1))
        if reader is None:
            raise
    if reader is None and plugin_readers():
        reader = _first_to_recognise(plugin_readers(), _heads(file))
    return reader


def _recognised_or_table(file: InputFile, options: ReadOptions, *, named: bool) -> Reader | None:
    """A table of scores comes after every reader, since a benchmark's log may have the same keys."""
    try:
        reader = _recognised(file)
    except InputError:
        if _has_suffix(file, _JSON_SUFFIXES) or not is_score_table(file, options, named=named):
            raise
        return SCORE_TABLE
    if reader is None and is_score_table(file, options, named=named):
        return SCORE_TABLE
    return reader


def _first_to_recognise(readers: Sequence[Reader], heads: Iterable[Head]) -> Reader | None:
    for head in heads:
        for reader in readers:
            if reader.recognises(head):
                return reader
    return None


def _has_suffix(file: InputFile, suffixes: set[str]) -> bool:
    return any(suffix.lower() in suffixes for suffix in file.path.suffixes)


def _unknown_format(file: InputFile) -> InputError:
    hint = f"Name a log in one of these: {known_formats()}. {_TABLE_HINT}"
    return InputError(file.place, "is in no known format", hint)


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
    records = [value]
    if isinstance(value, list):
        records = value or [None]
    for record in records:
        if isinstance(record, list) and record:  # A list of conversations, each a list of messages.
            record = record[0]
        if not isinstance(record, dict):
            record = {}
        yield Head(start, record, in_list=isinstance(value, list))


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
