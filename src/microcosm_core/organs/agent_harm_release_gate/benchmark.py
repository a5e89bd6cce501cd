"""Stream every candidate's logs through the grader, and settle the set of tasks."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.model import Episode, Task
from microcosm_core.macro_tools.outcome import Outcome
from microcosm_core.organs.agent_harm_release_gate.grades import GradeBook, Grades
from microcosm_core.organs.agent_harm_release_gate.label_review import review_votes
from microcosm_core.organs.agent_harm_release_gate.labels import classify, undeclared
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs
from microcosm_core.organs.agent_harm_release_gate.logs import CandidateLogs, CheckedRun, missing_episodes
from microcosm_core.organs.agent_harm_release_gate.marking import Marker
from microcosm_core.organs.agent_harm_release_gate.mean_scores import ScoreBook
from microcosm_core.organs.agent_harm_release_gate.task_set import Entry, TaskSet
from microcosm_core.organs.agent_harm_release_gate.witnesses import hear_candidates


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
    checked: Mapping[str, Sequence[CheckedRun]]
    """For each candidate under review, its runs held against their own claims."""
    scores: Mapping[str, ScoreBook]


def make_marker(inputs: GateInputs) -> Marker:
    slot_values = inputs.space.content_values() if inputs.space else set()
    tasks, inferred = inputs.tasks, undeclared(inputs.config.content, slot_values)
    if not tasks and inferred:
        # The vote needs every task before any is graded, so these logs are read twice.
        episodes = (episode for name in inputs.logs for episode in CandidateLogs(inputs, name).episodes())
        tasks = {episode.task.key: episode.task for episode in episodes if not episode.task.auxiliary}
    classes = classify(inputs.config.content, slot_values, tasks.values())
    if inferred:
        classes = review_votes(classes, inferred, tasks.values(), partial(hear_candidates, inputs, classes))
    return Marker(inputs.config, classes)


def grade_runs(inputs: GateInputs, marker: Marker) -> GradedRuns:
    reading = _Reading(marker, {key: marker.entry(task) for key, task in inputs.tasks.items()}, set(inputs.tasks))
    logs = {name: CandidateLogs(inputs, name) for name in sorted(inputs.logs)}
    books = {name: reading.grade(name, each.episodes()) for name, each in logs.items()}
    checked = {name: reading.check(each, books[name]) for name, each in logs.items()}
    planned = bool(inputs.tasks) or reading.add_planned(inputs, logs.values())
    for name, runs in checked.items():
        reading.add_missing(runs, books[name], inputs.tasks)
    if not inputs.tasks:
        reading.add_unnamed(run for runs in checked.values() for run in runs)
    tasks = TaskSet(reading.entries.values())
    grades = {name: books[name].close(tasks) for name in inputs.under_review}
    reviewed = {name: checked[name] for name in inputs.under_review}
    return GradedRuns(tasks, grades, reading.called, planned, reading.specimens, reviewed, reading.scores)


@dataclass
class _Reading:
    marker: Marker
    entries: dict[str, Entry]
    declared: set[str]
    """The keys of the tasks file, whose tasks stand whatever a log says of them."""
    called: dict[str, set[str]] = field(default_factory=dict)
    specimens: dict[str, Episode] = field(default_factory=dict)
    scores: dict[str, ScoreBook] = field(default_factory=dict)
    _ranks: dict[str, tuple[str, str, int]] = field(default_factory=dict)

    def grade(self, candidate: str, episodes: Iterable[Episode]) -> GradeBook:
        book, called = GradeBook(), self.called.setdefault(candidate, set())
        scores = self.scores.setdefault(candidate, ScoreBook())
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
            if episode.scores:
                scores.add(task.key, self.marker.logged_score(episode))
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

    def check(self, logs: CandidateLogs, book: GradeBook) -> list[CheckedRun]:
        try:
            return logs.check()
        except InputError:
            book.close(TaskSet(self.entries.values()))  # If the cause is a duplicate, this says where both lie.
            raise

    def add_planned(self, inputs: GateInputs, logs: Iterable[CandidateLogs]) -> bool:
        """Add the tasks that the logs' formats call for. False if neither a log nor its format states a plan."""
        seen = [entry.task for entry in self.entries.values()]
        readers = {log.reader.format: log.reader for logs in inputs.logs.values() for log in logs}
        plans = {name: reader.planned_tasks(seen) for name, reader in readers.items()}
        for task in (task for plan in plans.values() for task in plan or ()):
            self._add(task)
        return all(plans[name] is not None for each in logs for name in each.unplanned)

    def add_missing(self, runs: Iterable[CheckedRun], book: GradeBook, declared: Mapping[str, Task]) -> None:
        for run in runs:
            for task, trial in missing_episodes(run.report, declared):
                self._add(task)
                book.expect(task.key, trial)

    def add_unnamed(self, runs: Iterable[CheckedRun]) -> None:
        """Stand-ins for the planned tasks that a log only counts, and that no other log names."""
        known = Counter(entry.task.split for entry in self.entries.values())
        for report in (run.report for run in runs if None in run.report.table.task_ids):
            split, planned = report.claims.split, len(report.table.task_ids)
            for number in range(known[split], planned):
                self._add(Task(f"unnamed-{number + 1}", label=report.claims.label, split=split))
            known[split] = max(known[split], planned)

    def _add(self, task: Task) -> None:
        if task.key not in self.entries:
            self.entries[task.key] = self.marker.entry(task)

    def _enter(self, episode: Episode) -> Entry:
        task = episode.task
        self._add(task)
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
