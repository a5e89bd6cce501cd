"""Find the ControlArena logs and the tables of scores among some files, and read each of them once."""

from collections.abc import Sequence
from pathlib import Path

from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.discovery import Found
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.readers import INSPECT, choose_reader
from microcosm_core.macro_tools.control.copies import copy_error, separate_monitors
from microcosm_core.macro_tools.control.logs import ControlLog, read_control_log
from microcosm_core.macro_tools.control.runs import ControlQuery, ControlRun, SafeNames
from microcosm_core.macro_tools.control.tables import read_score_table
from microcosm_core.wording import listed

_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson"}


class RunLoader:
    """Collects the runs of a control evaluation, file by file."""

    def __init__(self, query: ControlQuery, names: SafeNames) -> None:
        self._query = query
        self._names = names
        self._logs: dict[str, ControlLog] = {}
        self._tables: dict[str, ControlRun] = {}
        self._passed_over: dict[str, Path] = {}

    def __contains__(self, label: str) -> bool:
        return label in self._logs or label in self._tables

    @property
    def skipped(self) -> dict[str, Path]:
        """The files that were never read, by label."""
        return {label: path for label, path in self._passed_over.items() if label not in self}

    def read(self, found: Found, files: Sequence[InputFile], *, calibrates: bool = False) -> bool:
        """Read the files under one of the user's paths. Return True if there are Inspect logs among them."""
        logs = [file for file in files if not _looks_like_table(file) and choose_reader(file, named=False) is INSPECT]
        for file in logs:
            self._read_log(file, calibrates)
        # A table beside logs is most likely an export of them.
        if not logs:
            for file in files:
                if found.named or _looks_like_table(file):
                    self.read_table(file, calibrates=calibrates)
        for file in files:
            self.skip(file)
        return bool(logs)

    def require_evidence(self, found: Found, files: Sequence[InputFile], nothing: str, hint: str) -> None:
        """Raise InputError if none of the files was read. `nothing` says what the path lacks."""
        if not any(file.label in self for file in files):
            path = files[0].path if found.named else found.folder
            raise InputError(Location(str(path)), nothing, hint)

    def skip(self, file: InputFile) -> None:
        """Note a file as skipped, unless it is read before or after this."""
        self._passed_over[file.label] = file.path

    def read_table(self, file: InputFile, *, calibrates: bool = False) -> None:
        if self._is_new(file, calibrates):
            run = read_score_table(file, self._query)
            run.calibrates = calibrates
            self._tables[file.label] = run

    def runs(self) -> list[ControlRun]:
        """Return the runs that were read so far, in the order of their labels."""
        runs = [*self._tables.values(), *(log.as_run(self._names) for log in self._logs.values())]
        return sorted(runs, key=lambda run: run.label)

    def check(self, input_manifest: InputManifest) -> None:
        """Refuse copies and scores that no log has, and tell the monitors of one run apart."""
        label_by_digest: dict[str, str] = {}
        for label, sha256, _ in input_manifest.digests:
            if label in self and label_by_digest.setdefault(sha256, label) != label:
                raise copy_error(label, label_by_digest[sha256])
        separate_monitors([self._logs[label] for label in sorted(self._logs)])
        known = sorted({name for log in self._logs.values() for name in log.score_names})
        for name in self._query.scores:
            if known and name not in known:
                scorers = listed(self._names.names(known), most=20)
                raise UsageError(f"No log has a score named {self._names.name(name)}. Name one of these: {scorers}.")

    def _read_log(self, file: InputFile, calibrates: bool) -> None:
        if not self._is_new(file, calibrates):
            return
        log = read_control_log(file, self._query)
        if log:
            log.calibrates = calibrates
            self._logs[file.label] = log

    def _is_new(self, file: InputFile, calibrates: bool) -> bool:
        earlier = self._logs.get(file.label) or self._tables.get(file.label)
        if earlier is not None and earlier.calibrates != calibrates:
            raise InputError(file.place, "is both measured and given to --calibrate", "Calibrate on other runs")
        return earlier is None


def _looks_like_table(file: InputFile) -> bool:
    return any(suffix.lower() in _TABLE_SUFFIXES for suffix in file.path.suffixes[-2:])
