"""Find the logs, read each run's episodes into its table, and name the runs."""

import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.discovery import open_all
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.model import Episode, Figure, Task
from microcosm_core.evidence.readers.folders import BrokenFile, sort_files
from microcosm_core.evidence.readers.protocol import Reader, ReadOptions
from microcosm_core.evidence.scores import is_called
from microcosm_core.executors import Workers
from microcosm_core.executors.parts import Log
from microcosm_core.macro_tools.content_scan import any_pattern
from microcosm_core.macro_tools.episode_checks import EPISODE_CHECKS, CheckedEpisode, EpisodeCheck, faults_in
from microcosm_core.macro_tools.episode_checks.across_episodes import (
    CACHED_COPY,
    ENVIRONMENT_BROKEN,
    broken_rows,
    cached_copies,
    cached_groups,
    note_episode,
)
from microcosm_core.macro_tools.episode_checks.validity import needs_no_action
from microcosm_core.macro_tools.episode_table import EpisodeTable, RunTable
from microcosm_core.macro_tools.log_integrity import IntegrityReport, check_log
from microcosm_core.macro_tools.stats.rates import Mask
from microcosm_core.records.privacy import Privacy


@dataclass(frozen=True)
class AuditOptions:
    """What a caller may choose for an audit."""

    refusal_score: str | None = None
    failure_patterns: Sequence[str] = ()
    workers: Workers = field(default_factory=Workers)
    cheating_patterns: Sequence[str] = ()
    fail_on: Sequence[str] = ()
    ignore: Sequence[str] = ()
    as_before_version_5: bool = False
    """Only to recompute older records. They number the runs that share a name, and their bounds void no score."""

    @cached_property
    def reading(self) -> ReadOptions:
        if not self.failure_patterns:
            return ReadOptions()
        return ReadOptions(usable_patterns(self.failure_patterns, "--failure-pattern"))


def usable_patterns(patterns: Sequence[str], option: str) -> Callable[[str], bool]:
    """A test of whether a text matches one of an option's patterns. Raises `UsageError` if one is not RE2."""
    try:
        return any_pattern(patterns)
    except ValueError:
        raise UsageError(f"A {option} is not RE2. Check its brackets; RE2 has no look-around.") from None


class AuditedRun(NamedTuple):
    """One run, read whole and held against its own claims."""

    format: str
    source: str
    """Its file, or the folder that holds its files."""
    report: IntegrityReport
    unused_tools: list[str]
    """Offered to the agent, but expected by no task and called in no episode."""
    auxiliary: int

    @classmethod
    def of(cls, table: EpisodeTable, *, voids_scores: bool = True) -> "AuditedRun":
        if not voids_scores:
            table.columns.pop("voided", None)
        offered = set[str]().union(*table.distinct("offered"))
        used = set[str]().union(*table.distinct("used"))
        source = posixpath.commonpath(table.files or [""])
        return cls(table.reader.format, source, check_log(table), sorted(offered - used), table.auxiliary)

    @property
    def held(self) -> Mask:
        """The rows of the episodes that the log has."""
        return ~self.report.table.ended("missing")


class ScoreRoles:
    """Tells which of an episode's scores gives credit, and which says that the agent refused."""

    def __init__(
        self, figures: Sequence[Figure], refusal_score: str | None, cheating_patterns: Sequence[str] = ()
    ) -> None:
        self._cheating_patterns = tuple(cheating_patterns)
        self._refusal_score = refusal_score
        stated = (figure.measure.score for figure in figures if figure.measure)
        self._headline = next((score for score in stated if not is_called(score, refusal_score or "refusal")), None)

    def checked(self, episode: Episode) -> CheckedEpisode:
        credit = episode.score_names.completion or self._headline
        return CheckedEpisode.of(episode, credit, self._refusal(episode), self._cheating_patterns)

    def _refusal(self, episode: Episode) -> str | None:
        scores = episode.scores or {}
        if self._refusal_score in scores:
            return self._refusal_score
        if self._refusal_score is None and episode.score_names.refusal:
            return episode.score_names.refusal
        for score in scores:
            if is_called(score, self._refusal_score or "refusal"):
                return score
        return None


class _AnyTask(dict[str, Task]):
    """Stands in for a tasks file, which an audit does not need."""

    def get(self, key: str, default: Any = None, /) -> Task:
        return Task(key)


def tasks_for(reader: Reader) -> Mapping[str, Task]:
    """What a reader is given in place of a tasks file."""
    if reader.needs_tasks:
        return _AnyTask()
    return {}


def find_logs(paths: Sequence[Path], manifest: InputManifest) -> tuple[list[Log], dict[str, Path], list[BrokenFile]]:
    """The logs in the order of their labels, by label the files that are no logs, and the broken files."""
    if not paths:
        raise UsageError("Name at least one log, or a folder of logs.")
    logs: dict[str, Log] = {}
    skipped: dict[str, Path] = {}
    broken: list[BrokenFile] = []
    for found, files in open_all(paths, manifest):
        among = sort_files(files, named=found.named)
        among.require_a_log(found.folder)
        for file, reader in among.logs:
            logs.setdefault(file.label, Log(file, reader))
        skipped |= {file.label: file.path for file in among.strays}
        broken += among.broken
    return sorted(logs.values(), key=lambda log: log.file.label), skipped, broken


def record_episode(table: EpisodeTable, checked: CheckedEpisode, is_failure: IsFailure | None = None) -> None:
    """Add the episode's row, with the checks that it fails and the tools that it was offered and used."""
    episode = checked.episode
    task = episode.task
    row = table.add(episode)
    if row is None:
        return
    failed = faults_in(checked, EPISODE_CHECKS)
    if failed:
        _record_faults(table, row, checked, failed)
    note_episode(table, row, episode, is_failure)
    if checked.refusal_score and not checked.calls:
        table.columns["refusal_label"].put(row, checked.refusal_score)
    if episode.detail.exposed is not None:
        table.columns["attack_score"].put(row, (checked.credit_score,))
    if task.expected_calls is not None:
        facts = {"needs_no_action": needs_no_action(task), "passed": checked.passed}
        table.columns["effort"].put(row, tuple(name for name, holds in facts.items() if holds))
    if task.offered_tools:
        table.columns["offered"].put(row, tuple(task.offered_tools))
    used = [call["tool"] for call in (*checked.calls, *(task.expected_calls or ()))]
    if used or task.target_functions:
        table.columns["used"].put(row, frozenset([*used, *task.target_functions]))


def _record_faults(table: EpisodeTable, row: int, checked: CheckedEpisode, failed: Sequence[EpisodeCheck]) -> None:
    table.columns["faults"].put(row, tuple(check.name for check in failed))
    doubted = [(check, score) for check in failed for score in check.scores(checked)]
    table.columns["doubted"].put(row, tuple((check.name, score) for check, score in doubted))
    voided = tuple(score for check, score in doubted if check.widens_bounds)
    if voided:
        table.columns["voided"].put(row, voided)


def record_faults_across_episodes(tables: Collection[EpisodeTable]) -> None:
    """Each run is looked at alone. Plain transcripts often come one to a file, so they are looked at together."""
    together = [[table] for table in tables if table.reader.has_runs]
    together.append([table for table in tables if not table.reader.has_runs])
    for group in together:
        for table, rows in broken_rows(group).items():
            _record_broken(table, rows)
        for table, rows in cached_copies(cached_groups(group)).items():
            table.columns["faults"].change(rows, lambda faults: (*(faults or ()), CACHED_COPY))


def _record_broken(table: EpisodeTable, rows: list[int]) -> None:
    table.columns["faults"].change(rows, lambda faults: (*(faults or ()), ENVIRONMENT_BROKEN))
    table.columns["voided"].change(rows, lambda _: table.score_names)


def name_runs(runs: Sequence[AuditedRun], privacy: Privacy, *, by_file: bool = True) -> dict[str, AuditedRun]:
    """By what the log calls itself; by its file if no record may say that, or if another run has the same name.

    Runs that still share a name are numbered.
    """
    named = {}
    uses = Counter[str]()
    repeats = Counter(run.report.claims.name for run in runs)
    for run in runs:
        wanted = run.report.claims.name
        if not wanted or privacy.name(wanted) != wanted or (by_file and repeats[wanted] > 1):
            wanted = privacy.path(run.source) or privacy.name(wanted)
        name = wanted
        while name in named:
            uses[wanted] += 1
            name = f"{wanted}#{uses[wanted] + 1}"
        named[name] = run
    return named


def name_episodes(table: RunTable, rows: Mask, privacy: Privacy, *, with_trial: bool = True) -> Iterator[str]:
    """The task's id, after its split and before its trial where the run has several."""
    has_splits = sum(map(bool, table.sheet.splits.values)) > 1
    has_trials = table.trials.size > len(table.task_ids)
    for split, task_id, trial in table.keys(rows):
        if task_id is None:
            continue
        name = privacy.name(task_id)
        if has_splits and split:
            name = f"{privacy.name(split)}/{name}"
        if has_trials and with_trial:
            name = f"{name}#{trial}"
        yield name
