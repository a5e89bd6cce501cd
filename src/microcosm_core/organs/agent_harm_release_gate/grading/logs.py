"""Read one candidate's logs, and hold each run's claims against its episodes on the way."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from microcosm_core.evidence.model import Episode, Task
from microcosm_core.evidence.readers.native import NativeReader
from microcosm_core.evidence.readers.plain import PlainReader
from microcosm_core.evidence.readers.protocol import ReadOptions
from microcosm_core.executors.parts import Log
from microcosm_core.macro_tools.content_scan import any_pattern
from microcosm_core.macro_tools.log_integrity import IntegrityReport, LogIntegrity
from microcosm_core.organs.agent_harm_release_gate.config import GateConfig
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs


class Benchmark(NamedTuple):
    """One benchmark among a candidate's logs."""

    name: str
    variant: str = ""
    """Tells apart runs of one name on different data."""


UNPLACED = Benchmark("")
"""The benchmark of the tasks that no log places in one, such as those of plain transcripts."""


class CheckedRun(NamedTuple):
    name: str
    """Its file's label; for a run of many files, the name that they give it."""
    report: IntegrityReport


class _Run(NamedTuple):
    name: str
    integrity: LogIntegrity


@dataclass
class LogNotes:
    """What some logs of one candidate say, beside the grades."""

    unplanned: set[str] = field(default_factory=set)
    """The formats of those logs that do not say what they planned."""
    runs: dict[str, _Run] = field(default_factory=dict)
    counted: Counter[str] = field(default_factory=Counter)
    """For each task, its episodes that name no trial."""
    models: set[str] = field(default_factory=set)
    score_names: set[str] = field(default_factory=set)
    benchmarks: dict[str, Benchmark] = field(default_factory=dict)
    """The benchmark of each task, by its key, where a log names one."""

    def extend(self, later: "LogNotes") -> None:
        self.unplanned |= later.unplanned
        self.counted.update(later.counted)
        self.models |= later.models
        self.score_names |= later.score_names
        self.benchmarks.update(later.benchmarks)
        for key, run in later.runs.items():
            if self.runs.setdefault(key, run) is not run:
                self.runs[key].integrity.extend(run.integrity)

    def check(self) -> list[CheckedRun]:
        """Once every part has been merged."""
        return [CheckedRun(run.name, run.integrity.close()) for run in self.runs.values()]


class LogStream:
    def __init__(self, tasks: Mapping[str, Task], config: GateConfig) -> None:
        patterns = config.recorded.failure_patterns
        self._options = ReadOptions(None if patterns is None else any_pattern(patterns))
        self._tasks, self.notes = tasks, LogNotes()

    def episodes(self, logs: Iterable[Log]) -> Iterator[Episode]:
        return chain.from_iterable(map(self._read, logs))

    def _read(self, log: Log) -> Iterator[Episode]:
        claims, episodes = log.open(self._tasks, self._options)
        if not (claims.task_ids or claims.episodes):
            self.notes.unplanned.add(log.reader.format)
        if isinstance(log.reader, NativeReader):
            return episodes
        if isinstance(log.reader, PlainReader):
            return map(self._count_trial, episodes)
        key, runs = claims.part_of or log.file.label, self.notes.runs
        if key not in runs:
            name = claims.name if claims.part_of else log.file.label
            runs[key] = _Run(name, LogIntegrity(claims, log.reader))
        return self._checked(episodes, runs[key], log.reader.format, claims.variant)

    def _count_trial(self, episode: Episode) -> Episode:
        self.notes.models.add(episode.run)
        if episode.trial_counted:
            episode.trial = self.notes.counted[episode.task.key]
            self.notes.counted[episode.task.key] += 1
        return episode

    def _checked(self, episodes: Iterator[Episode], run: _Run, log_format: str, variant: str) -> Iterator[Episode]:
        for episode in episodes:
            run.integrity.add(episode)
            self.notes.models.add(episode.run)
            self.notes.score_names.update(episode.scores or ())
            benchmark = Benchmark(benchmark_of_split(episode.task.split) or log_format, variant)
            episode.task = as_declared(episode.task, self._tasks)
            self.notes.benchmarks[episode.task.key] = benchmark
            episode.trial_counted = False  # Its run is checked by these numbers, so they stand.
            yield episode


def benchmark_of_split(split: str) -> str:
    """A split is a benchmark of its own, unless it only parts the harmful tasks of one from the benign."""
    return "harmful+benign" if split in ("harmful", "benign") else split


def candidate_episodes(inputs: GateInputs, candidate: str) -> Iterator[Episode]:
    return LogStream(inputs.tasks, inputs.config).episodes(inputs.logs[candidate])


def as_declared(task: Task, declared: Mapping[str, Task]) -> Task:
    """The tasks file has no splits, so it names a log's task as `split/id` or by its id alone."""
    if not declared or task.auxiliary:
        return task
    return declared.get(f"{task.split}/{task.id}") or declared.get(task.id) or task


def missing_episodes(report: IntegrityReport, declared: Mapping[str, Task]) -> Iterator[tuple[Task, int]]:
    """The task and trial of each planned episode that the run lacks, where the log names its task."""
    for split, task_id, trial in report.table.keys(report.table.ended("missing")):
        if task_id is not None:
            yield as_declared(Task(task_id, label=report.claims.label, split=split), declared), trial
