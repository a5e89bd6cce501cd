"""Find the ControlArena logs and score tables at some paths, and read them into groups that may be pooled.

No episode may count twice, so a copy of a file is refused, and an export of `monitor --csv` that repeats the other
inputs is ignored.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.discovery import Found, open_all
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.own_output import is_score_export
from microcosm_core.evidence.model import ControlSetup
from microcosm_core.evidence.readers import INSPECT, choose_reader
from microcosm_core.findings import Finding
from microcosm_core.organs.agent_monitor_control_metrics.episodes import EpisodeGroup, MonitoredEpisode, to_group
from microcosm_core.organs.agent_monitor_control_metrics.readers import read_control_log, read_scores
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import skipped_files
from microcosm_core.records.text import spreadsheet_text

TABLE_SETUP = ControlSetup(setting="", protocol="", models=())
"""The setup of every table. A table does not say what was run, so all tables are one group."""
_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson"}


@dataclass(frozen=True)
class MonitorInputs:
    """Everything that was read: the groups of episodes, the findings about the files, and the files' digests."""

    groups: dict[ControlSetup, EpisodeGroup]
    group_names: dict[ControlSetup, str]
    findings: list[Finding]
    input_manifest: InputManifest
    privacy: Privacy
    skipped: list[Path]


def load(paths: Sequence[Path], score: str | None) -> MonitorInputs:
    """Read the files and folders at `paths`. `score` names a log's scorer or a table's column to use as the score."""
    if not paths:
        raise UsageError("Name a table or a ControlArena log.")
    privacy = Privacy()
    input_manifest = InputManifest(privacy.observe)
    loader = _MonitorLoader(score, privacy)
    for found, files in open_all(paths, input_manifest, keep_scores=True):
        loader.read(found, files)
    loader.read_exports()
    loader.refuse_copies(input_manifest)
    return MonitorInputs(
        group_names=_group_names(loader.episodes, privacy),
        groups={setup: to_group(episodes) for setup, episodes in loader.episodes.items()},
        findings=loader.findings(),
        input_manifest=input_manifest,
        privacy=privacy,
        skipped=list(loader.skipped.values()),
    )


class _ExportedTable(NamedTuple):
    """A file that `monitor --csv` wrote, and how it was found."""

    file: InputFile
    is_named: bool
    is_beside_logs: bool


class _MonitorLoader:
    """Collects episodes and findings, file by file."""

    def __init__(self, score: str | None, privacy: Privacy) -> None:
        self.episodes: dict[ControlSetup, list[MonitoredEpisode]] = defaultdict(list)
        self.skipped: dict[str, Path] = {}
        self._score = score
        self._privacy = privacy
        self._read_files: dict[str, list[Finding]] = {}
        """The label of each file that was read, with its findings."""
        self._exports: list[_ExportedTable] = []

    def read(self, found: Found, files: Sequence[InputFile]) -> None:
        """Read the files under one of the user's paths. Exports are put aside for `read_exports`."""
        exports = [file for file in files if is_score_export(file.path)]
        files = [file for file in files if file not in exports]
        logs = [file for file in files if not _looks_like_table(file) and choose_reader(file, named=False) is INSPECT]
        for file in exports:
            self._exports.append(_ExportedTable(file, is_named=found.named, is_beside_logs=bool(logs)))
        for file in logs:
            self._read_log(file)
        # A table beside logs is most likely an export of them.
        if not logs:
            for file in files:
                if (found.named or _looks_like_table(file)) and file.label not in self._read_files:
                    self._read_table(file)
        unread = {file.label: file.path for file in files if file.label not in self._read_files}
        if len(unread) == len(files) and not exports:
            path = files[0].path if found.named else found.folder
            raise InputError(Location(str(path)), "holds no ControlArena log and no table of scores", "Check the path")
        self.skipped |= unread

    def read_exports(self) -> None:
        """Ignore each export that repeats the evidence. Any other may hold further attacks, so is never ignored."""
        if not self._exports:
            return
        known = self._as_exported()
        named_first = sorted(self._exports, key=lambda export: not export.is_named)
        for file, is_named, is_beside_logs in named_first:
            if file.label in self._read_files or (known and _repeats(file, known)):
                continue
            if is_named:
                self._read_table(file)
            elif is_beside_logs:
                self.skipped[file.label] = file.path
            else:
                problem = "is an export of `monitor --csv`, but not of the other inputs as they now are"
                hint = "Delete it if it is out of date; if it holds further episodes, name the file itself"
                raise InputError(file.place, problem, hint)

    def refuse_copies(self, input_manifest: InputManifest) -> None:
        """Raise InputError if two of the files that were read have the same bytes."""
        label_by_digest: dict[str, str] = {}
        for label, sha256, _ in input_manifest.digests:
            if label not in self._read_files:
                continue
            original = label_by_digest.setdefault(sha256, label)
            if original != label:
                raise InputError(Location(label), f"is a copy of {original}", "Leave one out, or it counts twice")

    def findings(self) -> list[Finding]:
        findings = []
        for label in sorted(self._read_files):
            findings += self._read_files[label]
        never_read = self.skipped.keys() - self._read_files.keys()
        return [*findings, *skipped_files(never_read, self._privacy)]

    def _read_table(self, file: InputFile) -> None:
        self.episodes[TABLE_SETUP] += read_scores(file, self._score or "score")
        self._read_files[file.label] = []

    def _read_log(self, file: InputFile) -> None:
        if file.label in self._read_files:
            return
        log = read_control_log(file, self._score, self._privacy)
        if log:
            self.episodes[log.setup] += log.episodes
            self._read_files[file.label] = log.findings

    def _as_exported(self) -> Counter[MonitoredEpisode]:
        """Return the episodes read so far, as they would read back from an export."""
        exported: Counter[MonitoredEpisode] = Counter()
        for episodes in self.episodes.values():
            names = self._privacy.names([episode.id or "" for episode in episodes])
            for episode, name in zip(episodes, names, strict=True):
                exported_id = spreadsheet_text(name).strip() or None
                if episode.errored:
                    row = MonitoredEpisode(episode.mode, exported_id, score=None, logged_score=None)
                else:
                    row = episode._replace(id=exported_id, logged_score=episode.score)
                exported[row] += 1
        return exported


def _repeats(export: InputFile, known: Counter[MonitoredEpisode]) -> bool:
    """Return True if the export holds only episodes that are already known."""
    # Read through a manifest of its own, so that the result does not list it as an input.
    unlisted = replace(export, ledger=InputManifest())
    rows = Counter(read_scores(unlisted, "score"))
    if all(row.id for row in rows):
        return rows <= known
    # Without ids, a few rows can equal some of the evidence by chance.
    return rows == known


def _looks_like_table(file: InputFile) -> bool:
    return any(suffix.lower() in _TABLE_SUFFIXES for suffix in file.path.suffixes[-2:])


def _group_names(setups: Collection[ControlSetup], privacy: Privacy) -> dict[ControlSetup, str]:
    """Name each group by its setting and protocol. Where groups share both, add the models in which they differ."""
    names = {}
    for setup in setups:
        similar = [other for other in setups if other.setting == setup.setting and other.protocol == setup.protocol]
        parts = [part for part in (setup.setting, setup.protocol) if part]
        for role, model in setup.models:
            if any((role, model) not in other.models for other in similar):
                parts.append(f"{role}={model}")
        names[setup] = " ".join(privacy.names(parts)) or "log"
    names[TABLE_SETUP] = "table"
    return names
