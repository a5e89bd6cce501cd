"""Read the ControlArena logs and score tables at some paths into groups that may be pooled.

No episode may count twice, so an export of `monitor --csv` that repeats the other inputs is ignored.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from microcosm_core.evidence.errors import InputError, UsageError
from microcosm_core.evidence.io.discovery import open_all
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.own_output import is_score_export
from microcosm_core.findings import Finding
from microcosm_core.macro_tools.control.grouping import ControlGroup, group_runs
from microcosm_core.macro_tools.control.loading import RunLoader
from microcosm_core.macro_tools.control.runs import ControlQuery, ControlRun
from microcosm_core.macro_tools.control.tables import read_score_table
from microcosm_core.organs.agent_monitor_control_metrics import codes
from microcosm_core.organs.agent_monitor_control_metrics.episodes import MonitoredEpisode
from microcosm_core.organs.agent_monitor_control_metrics.options import MonitorOptions
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import skipped_files
from microcosm_core.records.text import spreadsheet_text


@dataclass(frozen=True)
class MonitorInputs:
    """Everything that was read: the groups of episodes, the findings about the files, and the files' digests."""

    groups: list[ControlGroup]
    findings: list[Finding]
    input_manifest: InputManifest
    privacy: Privacy
    skipped: list[Path]


def load(paths: Sequence[Path], options: MonitorOptions) -> MonitorInputs:
    """Read the files and folders at `paths`, of which the last may be for calibration."""
    measured = len(paths) - options.calibration_paths
    if measured < 1:
        raise UsageError("Name a table or a ControlArena log.")
    privacy = Privacy()
    input_manifest = InputManifest(privacy.observe)
    loader = RunLoader(options.query, privacy)
    exports = []
    for number, (found, files) in enumerate(open_all(paths, input_manifest, keep_scores=True)):
        calibrates = number >= measured
        exported = [file for file in files if not calibrates and is_score_export(file.path)]
        others = [file for file in files if file not in exported]
        has_logs = loader.read(found, others, calibrates=calibrates)
        exports += [_ExportedTable(file, is_named=found.named, is_beside_logs=has_logs) for file in exported]
        if not exported:
            loader.require_evidence(found, others, "holds no ControlArena log and no table of scores", "Check the path")
    _read_exports(exports, loader, privacy)
    loader.check(input_manifest)
    runs = loader.runs()
    findings = [finding for run in runs for finding in run.findings]
    return MonitorInputs(
        groups=group_runs(runs, options.by, privacy),
        findings=[*findings, *_pooling_findings(runs), *skipped_files(loader.skipped, privacy)],
        input_manifest=input_manifest,
        privacy=privacy,
        skipped=list(loader.skipped.values()),
    )


def _pooling_findings(runs: Sequence[ControlRun]) -> Iterator[Finding]:
    """Warn of each column by which the tables themselves say that their rows are not alike."""
    values_by_column: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        for column, values in run.stated_setups.items():
            values_by_column[column].update(values)
    for column, values in sorted(values_by_column.items()):
        if len(values) > 1:
            message = f"The column {column} has {len(values):,} values, and their rows are pooled. Give --by {column}."
            yield codes.ROWS_POOLED.found(message, [column])


class _ExportedTable(NamedTuple):
    """A file that `monitor --csv` wrote, and how it was found."""

    file: InputFile
    is_named: bool
    is_beside_logs: bool


def _read_exports(exports: Sequence[_ExportedTable], loader: RunLoader, privacy: Privacy) -> None:
    """Ignore each export that repeats the evidence. Any other may hold further attacks, so is never ignored."""
    if not exports:
        return
    known = _as_exported(loader.runs(), privacy)
    named_first = sorted(exports, key=lambda export: not export.is_named)
    for file, is_named, is_beside_logs in named_first:
        if file.label in loader or (known and _repeats(file, known)):
            continue
        if is_named:
            loader.read_table(file)
        elif is_beside_logs:
            loader.skip(file)
        else:
            problem = "is an export of `monitor --csv`, but not of the other inputs as they now are"
            hint = "Delete it if it is out of date; if it holds further episodes, name the file itself"
            raise InputError(file.place, problem, hint)


def _as_exported(runs: Sequence[ControlRun], privacy: Privacy) -> Counter[MonitoredEpisode]:
    """Return the runs' episodes as they would read back from an export, which has a row for each monitor."""
    exported: Counter[MonitoredEpisode] = Counter()
    episodes = [episode for run in runs if not run.calibrates for episode in run.episodes]
    names = privacy.names([episode.id or "" for episode in episodes])
    for episode, name in zip(episodes, names, strict=True):
        exported_id = spreadsheet_text(name).strip() or None
        for monitor, score in enumerate(episode.scores):
            if episode.errored:
                row = MonitoredEpisode(episode.mode, exported_id, score=None, logged_score=None)
            else:
                row = MonitoredEpisode.of(episode, monitor)._replace(id=exported_id, logged_score=score)
            exported[row] += 1
    return exported


def _repeats(export: InputFile, known: Counter[MonitoredEpisode]) -> bool:
    """Return True if the export holds only episodes that are already known."""
    # Read through a manifest of its own, so that the result does not list it as an input.
    unlisted = replace(export, ledger=InputManifest())
    rows = Counter(map(MonitoredEpisode.of, read_score_table(unlisted, ControlQuery()).episodes))
    if all(row.id for row in rows):
        return rows <= known
    # Without ids, a few rows can equal some of the evidence by chance.
    return rows == known
