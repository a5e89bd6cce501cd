"""Read the episodes at some paths into groups that may be pooled."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.discovery import Found, open_all
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.own_output import is_score_export
from microcosm_core.evidence.model import ControlSetup
from microcosm_core.evidence.readers import INSPECT, choose_reader
from microcosm_core.findings import Finding
from microcosm_core.organs.agent_monitor_control_metrics.episodes import EpisodeGroup, Monitored, to_group
from microcosm_core.organs.agent_monitor_control_metrics.exported import as_exported, repeats
from microcosm_core.organs.agent_monitor_control_metrics.logs import read_control_log
from microcosm_core.organs.agent_monitor_control_metrics.table import read_scores
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.shared_findings import skipped_files

TABLES = ControlSetup("", "", ())
"""A table does not say what was run, so all tables are one group."""
_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson"}


@dataclass(frozen=True)
class Inputs:
    groups: dict[ControlSetup, tuple[str, EpisodeGroup]]
    """Each with its name."""
    findings: list[Finding]
    ledger: InputManifest
    privacy: Privacy
    skipped: list[Path]


def load(paths: Sequence[Path], score: str | None) -> Inputs:
    if not paths:
        raise UsageError("Name a table or a ControlArena log.")
    privacy = Privacy()
    reading = _MonitorLoader(score, privacy, InputManifest(privacy.observe))
    for found, files in open_all(paths, reading.ledger, keep_scores=True):
        reading.read(found, files)
    reading.settle_exports()
    reading.refuse_copies()
    names = _group_names(reading.episodes, privacy)
    groups = {setup: (names[setup], to_group(episodes)) for setup, episodes in reading.episodes.items()}
    return Inputs(groups, reading.all_findings(), reading.ledger, privacy, list(reading.skipped.values()))


class _ExportedTable(NamedTuple):
    file: InputFile
    is_named: bool
    is_beside_logs: bool


@dataclass
class _MonitorLoader:
    score: str | None
    privacy: Privacy
    ledger: InputManifest
    episodes: defaultdict[ControlSetup, list[Monitored]] = field(default_factory=lambda: defaultdict(list))
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    """By the label of each file that was read."""
    skipped: dict[str, Path] = field(default_factory=dict)
    exports: list[_ExportedTable] = field(default_factory=list)

    def read(self, found: Found, files: Sequence[InputFile]) -> None:
        exports = [file for file in files if is_score_export(file.path)]
        files = [file for file in files if file not in exports]
        logs = [file for file in files if not _looks_like_table(file) and choose_reader(file, named=False) is INSPECT]
        self.exports += [_ExportedTable(file, found.named, bool(logs)) for file in exports]
        for file in logs:
            self._read_log(file)
        # A table beside logs is most likely an export of them.
        for file in () if logs else files:
            if (found.named or _looks_like_table(file)) and file.label not in self.findings:
                self._read_table(file)
        unread = {file.label: file.path for file in files if file.label not in self.findings}
        if len(unread) == len(files) and not exports:
            place = Location(str(files[0].path if found.named else found.folder))
            raise InputError(place, "holds no ControlArena log and no table of scores", "Check the path")
        self.skipped |= unread

    def settle_exports(self) -> None:
        """One that repeats the evidence is passed over. Any other may hold attacks that nothing else does."""
        if not self.exports:
            return
        known = as_exported([each for episodes in self.episodes.values() for each in episodes], self.privacy)
        for file, is_named, is_beside_logs in sorted(self.exports, key=lambda each: not each.is_named):
            if file.label in self.findings or (known and repeats(file, known)):
                continue
            if is_named:
                self._read_table(file)
            elif is_beside_logs:
                self.skipped[file.label] = file.path
            else:
                problem = "is an export of `monitor --csv`, but not of the other inputs as they now are"
                hint = "Delete it if it is out of date; if it holds further episodes, name the file itself"
                raise InputError(file.place, problem, hint)

    def refuse_copies(self) -> None:
        first: dict[str, str] = {}
        for label, sha256, _ in self.ledger.digests:
            if label in self.findings and first.setdefault(sha256, label) != label:
                raise InputError(Location(label), f"is a copy of {first[sha256]}", "Leave one out, or it counts twice")

    def all_findings(self) -> list[Finding]:
        findings = [finding for label in sorted(self.findings) for finding in self.findings[label]]
        return [*findings, *skipped_files(self.skipped.keys() - self.findings.keys(), self.privacy)]

    def _read_table(self, file: InputFile) -> None:
        self.episodes[TABLES] += read_scores(file, self.score or "score")
        self.findings[file.label] = []

    def _read_log(self, file: InputFile) -> None:
        if file.label not in self.findings and (log := read_control_log(file, self.score, self.privacy)):
            self.episodes[log.setup] += log.episodes
            self.findings[file.label] = log.findings


def _looks_like_table(file: InputFile) -> bool:
    return not _TABLE_SUFFIXES.isdisjoint(map(str.lower, file.path.suffixes[-2:]))


def _group_names(setups: Collection[ControlSetup], privacy: Privacy) -> dict[ControlSetup, str]:
    """The setting and the protocol; and any model that tells the group from another with the same two."""
    names = {}
    for setup in setups:
        alike = [other.models for other in setups if other[:2] == setup[:2]]
        models = ["=".join(pair) for pair in setup.models if any(pair not in others for others in alike)]
        names[setup] = " ".join(privacy.names([part for part in (*setup[:2], *models) if part])) or "log"
    return names | {TABLES: "table"}
