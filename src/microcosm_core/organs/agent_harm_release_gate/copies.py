"""Refuse a log that a candidate has twice. A copy of harmless transcripts would dilute the harm in the others."""

import hashlib
from collections.abc import Sequence

from microcosm_core.evidence.decoding import to_utf8
from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.files import InputFile
from microcosm_core.evidence.readers.plain import PlainReader
from microcosm_core.executors.parts import Log


def refuse_copies(logs: Sequence[Log]) -> None:
    """Only plain transcripts need this. Every other format numbers its trials, so a copy is a duplicate episode."""
    files = [log.file for log in logs if isinstance(log.reader, PlainReader)]
    if len(files) < 2:
        return
    seen: dict[bytes, InputFile] = {}
    for file in files:
        first = seen.setdefault(_digest_of_text(file), file)
        if first is not file:
            problem = f"is a copy of {first.path}, so each of its episodes would be a duplicate"
            raise InputError(file.place, problem, "Remove one. If they are two trials, give each its own `trial`")


def _digest_of_text(file: InputFile) -> bytes:
    """The same for a copy that was compressed, indented or saved with other line ends."""
    digest = hashlib.sha256()
    for chunk in to_utf8(file.chunks(), file.place):
        digest.update(chunk.translate(None, b" \t\r\n"))
    return digest.digest()
