"""Find the episodes of some tasks, reading as few of a candidate's logs as it can."""

import glob
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from microcosm_core.evidence.model import Episode, RunClaims, Task
from microcosm_core.executors.parts import Log
from microcosm_core.organs.agent_harm_release_gate.grading.parts import logged_episodes
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import as_declared
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs
from microcosm_core.records.privacy import digest


@dataclass(frozen=True)
class TaskChoice:
    """The tasks that a user asks for: by id or `split/id`, by a glob on either, or by a record's digest."""

    wanted: str
    reads_all: bool = False
    """True if no log is passed over for its path or its plan."""

    def is_exactly(self, task: Task) -> bool:
        return self.wanted in _names_of(task)

    def names(self, task: Task) -> bool:
        if self.is_exactly(task):
            return True
        if self.wanted.startswith("sha256:"):
            return self.wanted in map(digest, _names_of(task))
        return any(fnmatchcase(name, self.wanted) for name in _names_of(task))

    def episodes(self, inputs: GateInputs, candidate: str) -> list[Episode]:
        """The chosen episodes of one candidate, each with its task as the tasks file has it."""
        logs = list(filter(self._is_likely, inputs.logs[candidate]))
        found = []
        for episode in logged_episodes(inputs, logs, self._is_planned):
            task = as_declared(episode.task, inputs.tasks)
            if self.names(episode.task) or (task is not episode.task and self.names(task)):
                found.append(replace(episode, task=task))
        return found

    def _is_planned(self, claims: RunClaims) -> bool:
        """False if a log lists its tasks, and none is chosen. Its episodes are then not parsed."""
        if self.reads_all or not claims.task_ids:
            return True
        return any(self.names(Task(each, split=claims.split)) for each in claims.task_ids)

    def _is_likely(self, log: Log) -> bool:
        """Where each episode has a file, its path names its task."""
        if self.reads_all or not log.reader.one_episode_a_file:
            return True
        path = str(log.file.path)
        return all(part in path for part in self.wanted.split("/") if not glob.has_magic(part))


def _names_of(task: Task) -> tuple[str, ...]:
    if task.split:
        return task.id, f"{task.split}/{task.id}"
    return (task.id,)
