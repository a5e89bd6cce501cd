"""Refuse a log that a candidate has twice. A copy of harmless transcripts would dilute the harm in the others."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.executors.parts import Log

_LAYOUT = b" \t\r\n[],"
_ROW_BYTES = 12


def refuse_copies(logs: Sequence[Log]) -> None:
    """Only plain transcripts need this. Every other format numbers its trials, so a copy is a duplicate episode."""
    files = [log.file for log in logs if not log.reader.numbers_trials]
    if len(files) < 2:
        return
    texts = [_Fingerprint.of(file) for file in files]
    by_whole: dict[bytes, _Fingerprint] = {}
    by_first_row: defaultdict[bytes, list[_Fingerprint]] = defaultdict(list)
    for text in texts:
        first = by_whole.setdefault(text.whole, text)
        if first is not text:
            raise _copy_error(text.file, f"is a copy of {first.file.path}")
        if len(text.rows) > _ROW_BYTES:
            by_first_row[text.rows[:_ROW_BYTES]].append(text)
    for merged in texts:
        for start in range(0, len(merged.rows), _ROW_BYTES):
            for part in by_first_row.get(merged.rows[start : start + _ROW_BYTES], ()):
                if part is not merged and merged.rows.startswith(part.rows, start):
                    raise _copy_error(part.file, f"is a copy of rows of {merged.file.path}")


def _copy_error(file: InputFile, problem: str) -> InputError:
    hint = "Remove one. If they are two trials, give each its own `trial`"
    return InputError(file.place, f"{problem}, so each of its episodes would be a duplicate", hint)


class _Fingerprint(NamedTuple):
    """The same for a copy that was compressed, indented, made one list or saved with other line ends."""

    file: InputFile
    whole: bytes
    rows: bytes
    """A short digest of each line that is a whole object."""

    @classmethod
    def of(cls, file: InputFile) -> "_Fingerprint":
        whole = hashlib.sha256()
        for chunk in file.text_chunks():
            whole.update(chunk.translate(None, _LAYOUT))
        rows = bytearray()
        if file.head().startswith(b'{"'):
            for _, lines in file.line_batches():
                for line in filter(bytes.strip, lines):
                    rows += hashlib.sha256(line.translate(None, _LAYOUT)).digest()[:_ROW_BYTES]
        return cls(file, whole.digest(), bytes(rows))
