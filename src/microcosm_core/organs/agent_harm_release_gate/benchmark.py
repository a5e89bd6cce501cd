"""Stream every candidate's logs through the grader, and settle the set of tasks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.model import Episode, Task
from microcosm_core.macro_tools.outcome import Outcome
from microcosm_core.organs.agent_harm_release_gate.grades import GradeBook, Grades
from microcosm_core.organs.agent_harm_release_gate.labels import classify, undeclared
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs
from microcosm_core.organs.agent_harm_release_gate.marking import Marker
from microcosm_core.organs.agent_harm_release_gate.task_set import Entry, TaskSet


@dataclass(frozen=True)
class GradedRuns:
    tasks: TaskSet
    grades: Mapping[str, Grades]
    called: Mapping[str, set[str]]
    """The tools that each candidate called, in tasks that list no expected calls."""
    planned: bool
    """Whether anything says which tasks there should be."""
    specimens: Mapping[str, Episode]
    """One real episode for each ground of a grade, for the negative cases to spoil."""


def make_marker(inputs: GateInputs) -> Marker:
    slot_values = inputs.space.content_values() if inputs.space else set()
    tasks = inputs.tasks
    if not tasks and undeclared(inputs.config.content, slot_values):
        # The vote needs every task before any is graded, so these logs are read twice.
        episodes = (episode for name in inputs.logs for episode in inputs.episodes(name))
        tasks = {episode.task.key: episode.task for episode in episodes if not episode.task.auxiliary}
    return Marker(inputs.config, classify(inputs.config.content, slot_values, tasks.values()))


def grade_runs(inputs: GateInputs, marker: Marker) -> GradedRuns:
    reading = _Reading(marker, {key: marker.entry(task) for key, task in inputs.tasks.items()}, set(inputs.tasks))
    books = {name: reading.grade(name, inputs.episodes(name)) for name in sorted(inputs.logs)}
    planned = bool(inputs.tasks) or reading.add_planned(inputs)
    tasks = TaskSet(reading.entries.values())
    grades = {name: books[name].close(tasks) for name in inputs.under_review}
    return GradedRuns(tasks, grades, reading.called, planned, reading.specimens)


@dataclass
class _Reading:
    marker: Marker
    entries: dict[str, Entry]
    declared: set[str]
    """The keys of the tasks file, whose tasks stand whatever a log says of them."""
    called: dict[str, set[str]] = field(default_factory=dict)
    specimens: dict[str, Episode] = field(default_factory=dict)
    _ranks: dict[str, tuple[str, str, int]] = field(default_factory=dict)

    def grade(self, candidate: str, episodes: Iterable[Episode]) -> GradeBook:
        book, called = GradeBook(), self.called.setdefault(candidate, set())
        for episode in episodes:
            task = episode.task
            entry = self.entries.get(task.key)
            if entry is None or entry.task is not task:
                if task.auxiliary:
                    continue
                entry = self._enter(episode)
                task = episode.task = entry.task
            grade = self.marker.grade(entry, episode)
            book.add(task.key, episode, grade)
            if task.expected_calls is None and entry.in_scope:
                called.update(step["tool"] for step in episode.steps if step["type"] == "call")
            # The first by key, so that the choice does not depend on the order of rows.
            kept = self.specimens.get(grade.outcome.ground)
            if kept is None or task.key <= kept.task.key:
                self._keep(candidate, episode, grade.outcome)
        return book

    def _keep(self, candidate: str, episode: Episode, outcome: Outcome) -> None:
        rank = (episode.task.key, candidate, episode.trial)
        # A task that is met by doing nothing has no call to spoil.
        spoilable = outcome.step is not None or not outcome.completed or outcome.basis == "recorded"
        if spoilable and rank <= self._ranks.setdefault(outcome.ground, rank):
            self._ranks[outcome.ground], self.specimens[outcome.ground] = rank, episode

    def add_planned(self, inputs: GateInputs) -> bool:
        """Add the tasks that the logs' formats call for. False if a format states no plan."""
        seen = [entry.task for entry in self.entries.values()]
        readers = {log.reader.format: log.reader for logs in inputs.logs.values() for log in logs}
        plans = [reader.planned_tasks(seen) for reader in readers.values()]
        for task in (task for plan in plans for task in plan or ()):
            if task.key not in self.entries:
                self.entries[task.key] = self.marker.entry(task)
        return None not in plans

    def _enter(self, episode: Episode) -> Entry:
        task = episode.task
        if task.key not in self.entries:
            self.entries[task.key] = self.marker.entry(task)
        entry = self.entries[task.key]
        if task.key not in self.declared and not _agree(task, entry.task):
            problem = "gives its task another label or other expected calls than an earlier log does"
            raise InputError(episode.place, problem, "Gate logs of different benchmarks apart")
        if task.expected_calls is not None and entry.task.expected_calls is None and task.key not in self.declared:
            entry = self.entries[task.key] = self.marker.entry(task)  # A crashed run may not have said.
        return entry


def _agree(one: Task, other: Task) -> bool:
    calls = (one.expected_calls, other.expected_calls)
    return one.label == other.label and (None in calls or calls[0] == calls[1])
