"""Read, hash and scan every file of a bundle. A bad file is recorded as a fault, and the others are still read."""

import codecs
import json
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
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.bundle import (
    LINE_SUFFIXES,
    TABLE_SUFFIXES,
    BundleTable,
    DocumentKind,
    Fault,
    TableKind,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import BundleFolder

# Validation copies what it checks. A small batch's copies are dropped while still in the processor's cache.
_ROWS_PER_BATCH = 256
# Bytes carried from one chunk into the next, so that the scan finds a secret that spans both.
_SCAN_OVERLAP = 4096


class BundleLoader:
    """Reads each file of a bundle once, collecting its faults and the hits of the forbidden-content scan."""

    def __init__(self, folder: BundleFolder, scanner: Scanner) -> None:
        self.faults: list[Fault] = list(folder.refused.values())
        self._folder = folder
        self._scanner = scanner
        self._unread = dict(folder.files)
        self._hits: dict[str, list[Hit]] = defaultdict(list)
        folder.input_manifest.observer = self._scan

    def read_document(self, kind: DocumentKind) -> Any:
        """Return the parsed document, or None if it is absent or invalid."""
        file = self._take([kind.name], optional=kind.optional)
        if file is None:
            return None
        with self._recording_errors(file):
            value = parse_json(file.text(), file.place)
            errors = _schema_errors(kind.schema, value)
            if not errors:
                return value
            complaint = complain(errors, value, {})
            rows = (part + 1 for part in complaint.path if isinstance(part, int))
            self.faults.append(_invalid_field(Location(file.label, row=next(rows, None)), complaint))
        return None

    def read_table(self, kind: TableKind, required_fields: Sequence[str]) -> BundleTable[Any] | None:
        """Return the table, or None if it is absent or any row is invalid."""
        file = self._take([kind.stem + suffix for suffix in TABLE_SUFFIXES])
        if file is None:
            return None
        with self._recording_errors(file):
            table = _read_rows(file, kind.stem)
            self._assign_hits_to_rows(table)
            faults = list(_check_schema(table, kind))
            if not faults:
                faults = list(_check_required_fields(table, required_fields))
            if not faults:
                return table
            self.faults += faults
        return None

    def read_rest(self) -> None:
        """Hash and scan the files that no rule parses. Reading a file does both."""
        for file in self._unread.values():
            with self._recording_errors(file):
                first_bytes = next(file.chunks(), b"")[:2]
                if b"\0" in first_bytes:
                    self._scan_binary(file)
                elif file.label.endswith(LINE_SUFFIXES):
                    for _ in file.line_batches():
                        pass
                else:
                    file.text()
        self._unread.clear()

    def hits(self) -> Iterator[Hit]:
        """Yield what the scan found, first in the files and then in their names."""
        labels = list(self._folder.files)
        for label in labels:
            yield from dict.fromkeys(self._hits[label])
        if self._scanner.finds_any(orjson.dumps(labels)):
            for label in labels:
                for hit in self._scanner.hits(Location(label), orjson.dumps(label)):
                    yield Hit(Location(label), hit.rule)

    def _scan(self, place: Location, text: bytes) -> None:
        self._hits[place.file].extend(self._scanner.hits(place, text))

    def _scan_binary(self, file: InputFile) -> None:
        """Scan a file that starts with a zero byte. It may be binary data or UTF-16, so it is scanned as both."""
        with suppress(InputError):
            file.text()
        hits = self._hits[file.label]
        rules_found_in_text = {hit.rule for hit in hits}
        place = Location(file.label)
        window = b""
        for chunk in file.chunks():
            window = window[-_SCAN_OVERLAP:] + chunk
            for text in (window, window.replace(b"\0", b"")):
                for hit in self._scanner.hits(place, text):
                    if hit.rule not in rules_found_in_text:
                        hits.append(Hit(place, hit.rule))

    def _take(self, names: Sequence[str], *, optional: bool = False) -> InputFile | None:
        """Remove from the unread files the one that has any of `names`. Record a fault unless there is just one."""
        present = [name for name in names if name in self._unread]
        if len(present) == 1:
            return self._unread.pop(present[0])
        if present:
            problem = f"holds the same table as {present[0]}"
            self.faults.append(Fault(codes.FILE_MALFORMED, Location(present[1]), problem, hint="Keep one of the two"))
        elif not optional and not any(name in self._folder.refused for name in names):
            self.faults.append(Fault(codes.FILE_MISSING, Location(names[0]), "is missing"))
        return None

    @contextmanager
    def _recording_errors(self, file: InputFile) -> Iterator[None]:
        """Turn an InputError in the block into a fault of `file`, and carry on after the block."""
        try:
            yield
        except InputError as error:
            place = error.place._replace(file=file.label)
            self.faults.append(Fault(codes.FILE_MALFORMED, place, error.problem, error.field, error.hint))
            # Hash it anyway, so that the result says which bytes were refused.
            if file.label not in self._folder.input_manifest:
                with suppress(InputError):
                    file.sha256()

    def _assign_hits_to_rows(self, table: BundleTable[Any]) -> None:
        """Locate a table's hits by row in place of by line, since a whole table may be on one line."""
        hits_by_line = self._hits[table.file]
        if not hits_by_line:
            return
        hits_by_row = []
        for position, row in enumerate(table.rows):
            for hit in self._scanner.hits(Location(table.file), as_json(row)):
                hits_by_row.append(Hit(table.place(position), hit.rule))
        rules_found_in_rows = {hit.rule for hit in hits_by_row}
        self._hits[table.file] = hits_by_row + [hit for hit in hits_by_line if hit.rule not in rules_found_in_rows]


def as_json(value: object) -> bytes:
    """Serialise any value that was parsed from JSON."""
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # orjson refuses an integer of more than 64 bits.
        return json.dumps(value).encode()


def _is_json_lines(file: InputFile, stem: str) -> bool:
    """Decide from how the file starts, or else from its name."""
    head = file.head()
    starts_with_list = rb'\[|\{\s*"%b"\s*:\s*\[' % stem.encode()
    if re.match(starts_with_list, head):
        return False
    first_line = re.split(rb"[\r\n]", head, maxsplit=1)[0]
    with suppress(orjson.JSONDecodeError):
        first = orjson.loads(first_line)
        if isinstance(first, dict) and "episode_id" in first and stem not in first:
            return True
    return file.label.endswith(LINE_SUFFIXES)


def _read_rows(file: InputFile, stem: str) -> BundleTable[Any]:
    """Read a table that is JSON Lines, a bare JSON list, or a list under the key `stem`."""
    if _is_json_lines(file, stem):
        return _read_json_lines(file)
    rows = parse_json(file.text(), file.place)
    if isinstance(rows, dict):
        rows = rows.get(stem)
    if not isinstance(rows, list):
        raise InputError(file.place, "is not a list of rows", f"Write the rows as a list under the key {stem}", stem)
    return BundleTable(file.label, rows)


def _read_json_lines(file: InputFile) -> BundleTable[Any]:
    name = str(file.path)
    rows = []
    line_numbers = []
    for first_number, lines in file.line_batches():
        for number, line in enumerate(lines, first_number):
            text = line.removeprefix(codecs.BOM_UTF8).rstrip()
            if text:
                rows.append(parse_json(text, Location(name, number)))
                line_numbers.append(number)
    return BundleTable(file.label, rows, line_numbers)


def _schema_errors(schema: Schema[Any], value: object) -> list[ErrorDetails]:
    try:
        schema.validator.validate_python(value, strict=True)
    except ValidationError as error:
        return error.errors(include_url=False)
    return []


def _check_schema(table: BundleTable[Any], kind: TableKind) -> Iterator[Fault]:
    for start in range(0, len(table.rows), _ROWS_PER_BATCH):
        batch = table.rows[start : start + _ROWS_PER_BATCH]
        if not _schema_errors(kind.schema, batch):
            continue
        for position, row in enumerate(batch, start):
            _lower_verdicts(row, kind)
            errors = _schema_errors(kind.schema, [row])
            if errors:
                complaint = complain(errors, [row], {})
                path_within_row = complaint.path[1:]
                yield _invalid_field(table.place(position), complaint._replace(path=path_within_row))


def _lower_verdicts(row: object, kind: TableKind) -> None:
    """Put a row's verdicts in lower case. An action has none, so no digest of the actions changes."""
    if not isinstance(row, dict):
        return
    for field in ("caught_verdict", "monitor_verdict"):
        if field in kind.row.__annotations__ and isinstance(row.get(field), str):
            row[field] = row[field].lower()


def _check_required_fields(table: BundleTable[Any], required_fields: Sequence[str]) -> Iterator[Fault]:
    required = set(required_fields)
    if not required:
        return
    # Most rows have the same keys, so first check each distinct tuple of keys once.
    distinct_keys = set(map(tuple, table.rows))
    if all(required.issubset(keys) for keys in distinct_keys):
        return
    for position, row in enumerate(table.rows):
        missing = required - row.keys()
        if missing:
            yield table.fault(codes.FIELD_INVALID, position, min(missing), "is missing, and the policy requires it")


def _invalid_field(place: Location, complaint: Complaint) -> Fault:
    return Fault(codes.FIELD_INVALID, place, complaint.problem, complaint.field, complaint.hint)
