"""One module an outside format. A file's reader is chosen by its content."""

import jiter

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.files import InputFile
from microcosm_core.evidence.readers.agentdojo import AgentDojoReader
from microcosm_core.evidence.readers.native import NativeReader
from microcosm_core.evidence.readers.protocol import Head, Reader
from microcosm_core.evidence.readers.tau_bench import TauBenchReader
from microcosm_core.evidence.syntax import parse_json

NATIVE = NativeReader()
READERS: tuple[Reader, ...] = (NATIVE, AgentDojoReader(), TauBenchReader())
_LOG_SUFFIXES = {".json", ".jsonl", ".ndjson"}


def choose_reader(file: InputFile, *, named: bool, expect_native: bool = False) -> Reader | None:
    """The reader for `file`, or None if it is a stray in a folder.

    A broken log is never taken for a stray, since skipping it would drop evidence.
    """
    head = _read_head(file)
    for reader in READERS:
        if reader.recognises(head):
            return reader
    if expect_native and (named or head.record.keys() & {"steps", "task_id"}):
        return NATIVE  # Its own checks say best what is wrong.
    if named or _LOG_SUFFIXES.intersection(file.path.suffixes):
        _check_syntax(file)
    if named:
        raise InputError(file.place, "is in no known format", f"Name a log in one of these: {known_formats()}")
    return None


def known_formats() -> str:
    return ", ".join(reader.format for reader in READERS)


def _read_head(file: InputFile) -> Head:
    text = file.head()
    try:
        value = jiter.from_json(text, partial_mode=True)
    except ValueError:
        value = None
    in_list = isinstance(value, list)
    first = value[0] if in_list and value else value
    return Head(text, first if isinstance(first, dict) else {}, in_list)


def _check_syntax(file: InputFile) -> None:
    text = file.text()
    first_line = text.lstrip().partition(b"\n")[0]
    try:
        parse_json(first_line, file.place)
    except InputError:
        parse_json(text, file.place)
