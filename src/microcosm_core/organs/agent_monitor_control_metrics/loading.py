"""Read the episodes at some paths into groups that may be pooled."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from microcosm_core.evidence.discovery import find_files
from microcosm_core.evidence.errors import InputError, Place, UsageError
from microcosm_core.evidence.files import InputFile, Ledger, label_within
from microcosm_core.organs.agent_monitor_control_metrics.episodes import Group, Monitored, Setup, to_group
from microcosm_core.organs.agent_monitor_control_metrics.table import read_scores
from microcosm_core.records.codes import FILE_SKIPPED
from microcosm_core.records.findings import Finding, counted
from microcosm_core.records.privacy import Privacy

_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson"}


@dataclass(frozen=True)
class Inputs:
    groups: dict[Setup, tuple[str, Group]]
    """Each with its name."""
    findings: list[Finding]
    ledger: Ledger
    privacy: Privacy


def load(paths: Sequence[Path]) -> Inputs:
    if not paths:
        raise UsageError("Name a table or a ControlArena log.")
    privacy = Privacy()
    ledger = Ledger(privacy.observe)
    episodes: list[Monitored] = []
    skipped: list[str] = []
    for file, named in _files(paths, ledger):
        if named or not _TABLE_SUFFIXES.isdisjoint(map(str.lower, file.path.suffixes)):
            episodes += read_scores(file)
        else:
            skipped.append(privacy.path(file.label))
    if not episodes:
        raise InputError(Place(str(paths[0])), "holds no table", "Check the path")
    findings = [FILE_SKIPPED.found(f"Skipped {counted(len(skipped), 'file')}.", sorted(skipped))] if skipped else []
    return Inputs({Setup(): ("table", to_group(episodes))}, findings, ledger, privacy)


def _files(paths: Sequence[Path], ledger: Ledger) -> Iterator[tuple[InputFile, bool]]:
    """Each file once, and whether it was named. Labels say nothing of where the paths lie."""
    found = {
        path.resolve(): (number, path, each, label_within(path, each.folder) or path.name)
        for number, each in enumerate(map(find_files, paths), 1)
        for path in each.paths
    }
    uses = Counter(label for *_, label in found.values())
    for number, path, each, label in found.values():
        yield ledger.open(path, each.folder, label if uses[label] == 1 else f"{number}/{label}"), each.named
