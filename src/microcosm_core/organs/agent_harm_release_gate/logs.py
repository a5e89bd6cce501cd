"""Read one candidate's logs, and hold each run's claims against its episodes on the way."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from microcosm_core.evidence.model import Episode, Task
from microcosm_core.evidence.readers import NATIVE
from microcosm_core.evidence.readers.plain import PlainReader
from microcosm_core.macro_tools.log_integrity import IntegrityReport, LogIntegrity
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs, Log


class CheckedRun(NamedTuple):
    name: str
    """Its file's label; for a run of many files, the name that they give it."""
    report: IntegrityReport


@dataclass
class CandidateLogs:
    inputs: GateInputs
    candidate: str
    unplanned: set[str] = field(default_factory=set)
    """The formats of those logs that do not say what they planned."""
    _runs: dict[str, tuple[str, LogIntegrity]] = field(default_factory=dict)
    _counted: Counter[str] = field(default_factory=Counter)

    def episodes(self) -> Iterator[Episode]:
        return chain.from_iterable(map(self._read, self.inputs.logs[self.candidate]))

    def check(self) -> list[CheckedRun]:
        """Once every episode has been read."""
        return [CheckedRun(name, integrity.close()) for name, integrity in self._runs.values()]

    def _read(self, log: Log) -> Iterator[Episode]:
        claims, episodes = log.reader.open(log.file, self.inputs.tasks, self.inputs.read_options)
        if not (claims.task_ids or claims.episodes):
            self.unplanned.add(log.reader.format)
        if log.reader is NATIVE:
            return episodes
        if isinstance(log.reader, PlainReader):
            return map(self._count_trial, episodes)
        run = claims.part_of or log.file.label
        if run not in self._runs:
            self._runs[run] = (claims.name if claims.part_of else log.file.label, LogIntegrity(claims, log.reader))
        return self._checked(episodes, self._runs[run][1])

    def _count_trial(self, episode: Episode) -> Episode:
        if episode.trial_counted:
            episode.trial = self._counted[episode.task.key]
            self._counted[episode.task.key] += 1
        return episode

    def _checked(self, episodes: Iterator[Episode], integrity: LogIntegrity) -> Iterator[Episode]:
        for episode in episodes:
            integrity.add(episode)
            episode.task = as_declared(episode.task, self.inputs.tasks)
            yield episode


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
