"""Read, hash and scan every file of a bundle. What is wrong with a file is noted, and the rest is still read."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import orjson
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.complaints import Complaint, complain
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.macro_tools.content_scan import Hit, Scanner
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.bundle import BundleTable
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.faults import Fault
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import BundleFolder
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import (
    LINE_SUFFIXES,
    TABLE_SUFFIXES,
    DocumentKind,
    TableKind,
)


class Loader:
    def __init__(self, folder: BundleFolder, scanner: Scanner) -> None:
        self.faults: list[Fault] = list(folder.refused.values())
        self._folder, self._scanner = folder, scanner
        self._unread = dict(folder.files)
        self._hits: dict[str, list[Hit]] = defaultdict(list)
        folder.ledger.observer = lambda place, text: self._hits[place.file].extend(scanner.hits(place, text))

    def document(self, kind: DocumentKind) -> Any:
        """The document, or None if it is absent or spoiled."""
        if file := self._take([kind.name], optional=kind.optional):
            with self._reading(file):
                value = parse_json(file.text(), file.place)
                if errors := _errors(kind.schema, value):
                    complaint = complain(errors, value, {})
                    row = next((part + 1 for part in complaint.path if isinstance(part, int)), None)
                    self.faults.append(_invalid(Location(file.label, row=row), complaint))
                    return None
                return value
        return None

    def table(self, kind: TableKind, required: Sequence[str]) -> BundleTable[Any] | None:
        """The table, or None if it is absent or any row has the wrong shape."""
        if file := self._take([kind.stem + suffix for suffix in TABLE_SUFFIXES]):
            with self._reading(file):
                table = _line_rows(file) if _has_a_row_a_line(file, kind.stem) else _listed_rows(file, kind.stem)
                self._place_hits(table)
                faults = list(_misshapen(table, kind)) or list(_incomplete(table, required))
                self.faults += faults
                return None if faults else table
        return None

    def read_rest(self) -> None:
        """Hash and scan the files that no rule parses."""
        while self._unread:
            file = self._unread.pop(next(iter(self._unread)))
            with self._reading(file):
                if b"\0" in next(file.chunks(), b"")[:2]:
                    self._scan_bytes(file)
                else:
                    for _ in file.line_batches() if file.label.endswith(LINE_SUFFIXES) else [file.text()]:
                        pass

    def hits(self) -> Iterator[Hit]:
        """What the scan found, in the files and in their names."""
        for label in self._folder.files:
            yield from dict.fromkeys(self._hits[label])
        if self._scanner.trips(orjson.dumps(list(self._folder.files))):
            for label in self._folder.files:
                yield from (
                    Hit(Location(label), hit.rule) for hit in self._scanner.hits(Location(label), orjson.dumps(label))
                )

    def _scan_bytes(self, file: InputFile, overlap: int = 4096) -> None:
        """For a file that starts with a zero byte, as both binary data and UTF-16 may. It is scanned as each."""
        with suppress(InputError):
            file.text()
        hits, place, window = self._hits[file.label], Location(file.label), b""
        placed = {hit.rule for hit in hits}
        for chunk in file.chunks():
            window = window[-overlap:] + chunk
            for text in (window, window.replace(b"\0", b"")):
                hits += [Hit(place, hit.rule) for hit in self._scanner.hits(place, text) if hit.rule not in placed]

    def _take(self, names: Sequence[str], *, optional: bool = False) -> InputFile | None:
        present = [name for name in names if name in self._unread]
        if len(present) == 1:
            return self._unread.pop(present[0])
        if present:
            problem = f"holds the same table as {present[0]}"
            self.faults.append(Fault(codes.FILE_MALFORMED, Location(present[1]), problem, hint="Keep one of the two"))
        elif not optional and self._folder.refused.keys().isdisjoint(names):
            self.faults.append(Fault(codes.FILE_MISSING, Location(names[0]), "is missing"))
        return None

    @contextmanager
    def _reading(self, file: InputFile) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            place = error.place._replace(file=file.label)
            self.faults.append(Fault(codes.FILE_MALFORMED, place, error.problem, error.field, error.hint))
            if file.label not in self._folder.ledger:  # The result still says which bytes were refused.
                with suppress(InputError):
                    file.sha256()

    def _place_hits(self, table: BundleTable[Any]) -> None:
        """Name the row of each hit, since a whole table may stand on one line."""
        if by_line := self._hits[table.file]:
            by_row = [
                Hit(table.place(index), hit.rule)
                for index, row in enumerate(table.rows)
                for hit in self._scanner.hits(Location(table.file), as_json(row))
            ]
            placed = {hit.rule for hit in by_row}
            self._hits[table.file] = by_row + [hit for hit in by_line if hit.rule not in placed]


def as_json(value: object) -> bytes:
    """Any parsed value as JSON again."""
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # An integer past 64 bits.
        import json

        return json.dumps(value).encode()


def _has_a_row_a_line(file: InputFile, stem: str) -> bool:
    """By how the file starts, and by its name where that does not show."""
    head = file.head()
    if re.match(rb'\[|\{\s*"%b"\s*:\s*\[' % stem.encode(), head):
        return False
    with suppress(orjson.JSONDecodeError):
        first = orjson.loads(re.split(rb"[\r\n]", head, maxsplit=1)[0])
        if isinstance(first, dict) and "episode_id" in first and stem not in first:
            return True
    return file.label.endswith(LINE_SUFFIXES)


def _listed_rows(file: InputFile, stem: str) -> BundleTable[Any]:
    value = parse_json(file.text(), file.place)
    rows = value.get(stem) if isinstance(value, dict) else value
    if not isinstance(rows, list):
        raise InputError(file.place, "is not a list of rows", f"Write the rows as a list under the key {stem}", stem)
    return BundleTable(file.label, rows)


def _line_rows(file: InputFile) -> BundleTable[Any]:
    rows, numbers, name = [], [], str(file.path)
    for first, lines in file.line_batches():
        for number, line in enumerate(lines, first):
            if text := line.removeprefix(codecs.BOM_UTF8).rstrip():
                rows.append(parse_json(text, Location(name, number)))
                numbers.append(number)
    return BundleTable(file.label, rows, numbers)


def _errors(schema: Schema[Any], value: object) -> list[ErrorDetails]:
    try:
        schema.validator.validate_python(value, strict=True)
    except ValidationError as error:
        return error.errors(include_url=False)
    return []


def _misshapen(table: BundleTable[Any], kind: TableKind, batch: int = 256) -> Iterator[Fault]:
    # Validation copies what it checks. A small batch's copies are dropped while still in the processor's cache.
    for start in range(0, len(table.rows), batch):
        rows = table.rows[start : start + batch]
        for index, row in enumerate(rows if _errors(kind.rows, rows) else (), start):
            if errors := _errors(kind.rows, [row]):
                complaint = complain(errors, [row], {})
                yield _invalid(table.place(index), complaint._replace(path=complaint.path[1:]))


def _incomplete(table: BundleTable[Any], required: Sequence[str]) -> Iterator[Fault]:
    # Rows mostly have the same keys, so each layout is checked once.
    wanted = set(required)
    if wanted and not all(map(wanted.issubset, set(map(tuple, table.rows)))):
        for index, row in enumerate(table.rows):
            if missing := wanted - row.keys():
                yield table.fault(codes.FIELD_INVALID, index, min(missing), "is missing, and the policy requires it")


def _invalid(place: Location, complaint: Complaint) -> Fault:
    return Fault(codes.FIELD_INVALID, place, complaint.problem, complaint.field, complaint.hint)
