"""Append a reviewer's answers to a labels file, in that file's own form."""

import csv
import fcntl
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from microcosm_core.evidence.errors import InputError, UsageError
from microcosm_core.evidence.io.files import InMemoryFile, InputManifest
from microcosm_core.organs.agent_harm_release_gate.label_file import (
    CANNOT_TELL,
    EpisodeLabel,
    LabelRow,
    QueueRow,
    read_labels,
)
from microcosm_core.records.text import spreadsheet_text

_COLUMNS = (*QueueRow.__annotations__, "answer", "by", "kind")
_HEAD_BYTES = 1 << 16
_ANSWERS = {True: "true", False: "false", None: CANNOT_TELL}


@dataclass
class LabelWriter:
    """One labels file, which other reviewers may be adding to."""

    path: Path
    _seen: tuple[int, ...] = ()
    _written: tuple[int, ...] = ()
    """The file's version after the last row that was added here."""

    def has_changed(self) -> bool:
        """True if anyone else has written since this was last asked."""
        before = self._seen
        try:
            self._seen = _version(self.path.stat())
        except OSError:
            self._seen = ()
        return self._seen != before

    @contextmanager
    def kept_still(self) -> Iterator[None]:
        """Keep other reviewers from adding a row while the file is read."""
        with ExitStack() as stack:
            with suppress(OSError):  # Reading it will say what is wrong.
                fcntl.flock(stack.enter_context(self.path.open("rb")), fcntl.LOCK_SH)
            yield

    def check(self, row: LabelRow) -> None:
        """Raise unless this row, added to the file as it is, would be read back. Nothing is written."""
        try:
            content = self.path.read_bytes() if self.path.exists() else b""
        except OSError as error:
            raise self._unwritable(error) from None
        content += self._addition(row, content[:_HEAD_BYTES], content[-1:])
        try:
            labels = list(read_labels(InMemoryFile(self.path, self.path.name, InputManifest(), content)))
        except InputError:
            labels = []
        if not labels or not _reads_as(labels[-1], row):
            raise self._unfit()

    def append(self, row: LabelRow) -> None:
        """Add one row. It is on the disk when this returns."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b", buffering=0) as stream:
                fcntl.flock(stream, fcntl.LOCK_EX)
                self._append_locked(row, stream)
        except OSError as error:
            raise self._unwritable(error) from None

    def _append_locked(self, row: LabelRow, stream: io.FileIO) -> None:
        before = os.fstat(stream.fileno())
        is_as_seen = _version(before) == self._seen or not (before.st_size or self._seen)
        if _version(before) != self._written:
            self.check(row)  # It may have been saved in another form.
        start = os.pread(stream.fileno(), _HEAD_BYTES, 0)
        end = os.pread(stream.fileno(), 1, max(before.st_size - 1, 0))
        addition = self._addition(row, start, end)
        # One write, so that a process that is killed leaves the whole row or none of it.
        if stream.write(addition) != len(addition):
            stream.truncate(before.st_size)
            raise UsageError(f"{self.path} cannot take the answer. Make room on its disk, and answer again.")
        os.fsync(stream.fileno())
        self._written = _version(os.fstat(stream.fileno()))
        if is_as_seen:
            self._seen = self._written

    def _addition(self, row: LabelRow, start: bytes, end: bytes) -> bytes:
        """The bytes to add to a file that has this start and this last byte."""
        gap = b"" if end in (b"", b"\n") else b"\n"
        text = start.decode("utf-8-sig", "replace").strip()
        if text.startswith("{") or not (text or is_csv(self.path)):
            return gap + orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
        cells = {**row, "answer": _ANSWERS[row["answer"]]}
        header = next((line for line in text.splitlines() if "sha256" in line.lower()), None)
        if header is None:
            return gap + csv_line(_COLUMNS) + csv_line(map(cells.get, _COLUMNS))
        separator = max(",;\t|", key=header.count)
        columns = list(map(_letters, header.split(separator)))
        if row["trial"] and "trial" not in columns:
            raise self._unfit()
        by_letters = {_letters(key): value for key, value in cells.items()}
        return gap + csv_line(map(by_letters.get, columns), separator)

    def _unfit(self) -> UsageError:
        return UsageError(
            f"Answers cannot be added to {self.path} as it is. Save it as JSON Lines or CSV, in UTF-8, "
            "with every column of the queue and then answer and by."
        )

    def _unwritable(self, error: OSError) -> UsageError:
        return UsageError(f"{self.path} cannot be written ({error.strerror}). Check `file` under [labels].")


def is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def csv_line(row: Iterable[object], separator: str = ",") -> bytes:
    """One row, with no cell that a spreadsheet would run."""
    text = io.StringIO()
    cells = [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row]
    csv.writer(text, delimiter=separator).writerow(cells)
    return text.getvalue().encode()


def _reads_as(label: EpisodeLabel, row: LabelRow) -> bool:
    """A CSV guards a name that a spreadsheet would run, and the gate knows that spelling too."""
    given = EpisodeLabel.of(row, answer=row["answer"], by=row["by"], place=label.place)
    return list(map(_as_saved, label)) == list(map(_as_saved, given))


def _as_saved(cell: object) -> object:
    return spreadsheet_text(cell).strip() if isinstance(cell, str) else cell


def _letters(column: str) -> str:
    return re.sub(r"[\W_]", "", column).lower()


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns
