"""Read Claude Code's sessions: the files that it keeps, and what `--output-format stream-json` prints.

A session is one episode, with its side chains, in however many files and forms it was written.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.groups import FileGroup, files_of
from microcosm_core.evidence.readers.claude_code.session import read_sessions
from microcosm_core.evidence.readers.plain import Plain, PlainReader
from microcosm_core.evidence.readers.protocol import Gathered, Head

_STREAM_START = re.compile(rb'[\r\n]\{"type": ?"system", ?"subtype": ?"init"')
_SESSION_ID = re.compile(rb'"(sessionId|session_id)":\s*"([^"]+)"')


class ClaudeCodeReader(PlainReader):
    """Reads Claude Code's sessions and streams."""

    format = "claude-code"

    def recognises(self, head: Head) -> bool:
        record = head.record
        if not record and not head.in_list:  # A stream may start with plain warnings.
            return _STREAM_START.search(head.text) is not None
        if not record.keys() & {"sessionId", "session_id"}:
            return False
        if record.get("type") == "system":
            return record.get("subtype") == "init"
        return record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)

    def gather(self, own: Sequence[InputFile], found: Sequence[InputFile]) -> Gathered:
        sessions: defaultdict[object, list[InputFile]] = defaultdict(list)
        for file in own:
            sessions[_session_id(file) or file.label].append(file)
        logs = []
        warm_ups: set[str] = set()
        for files in sessions.values():
            if len(found) > 1 and _only_warm_up(files):
                warm_ups.update(file.label for file in files)
            else:
                logs.append(FileGroup.of(in_reading_order(files)))
        return Gathered(logs, warm_ups)

    def transcripts(self, file: InputFile, is_failure: IsFailure | None) -> Iterator[Plain]:
        return read_sessions(files_of(file), is_failure)


def in_reading_order(files: Sequence[InputFile]) -> list[InputFile]:
    """The session's own file, which has the prompt; then its side chains; then the stream, which repeats them."""

    def rank(file: InputFile) -> tuple[bool, bool]:
        match = _SESSION_ID.search(file.head())
        is_stream = match is not None and match[1] == b"session_id"
        return is_stream, file.path.name.startswith("agent-")

    return sorted(files, key=rank)


def _only_warm_up(files: Sequence[InputFile]) -> bool:
    """Whether these are side chains of a session in which nothing was asked, and so hold no episode."""
    if not all(file.path.name.startswith("agent-") for file in files):
        return False
    try:
        return not any(read_sessions([replace(file, ledger=InputManifest()) for file in files], None))
    except InputError:
        return False


def _session_id(file: InputFile) -> bytes | None:
    # A long first message can push the id past the head.
    last = b""
    with suppress(InputError):  # Reading the file will report it.
        for chunk in file.preview():
            match = _SESSION_ID.search(last[-256:] + chunk)
            if match:
                return match[2]
            last = chunk
    return None
