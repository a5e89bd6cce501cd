"""Grade one part of a candidate's logs. This is all that a worker does."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.model import Episode, Task
from microcosm_core.executors.parts import Part
from microcosm_core.macro_tools.outcome import Outcome
from microcosm_core.organs.agent_harm_release_gate.grading.grades import GradeBook
from microcosm_core.organs.agent_harm_release_gate.grading.logs import UNPLACED, Benchmark, LogNotes, LogStream
from microcosm_core.organs.agent_harm_release_gate.grading.marking import Marker
from microcosm_core.organs.agent_harm_release_gate.grading.mean_scores import ScoreBook
from microcosm_core.organs.agent_harm_release_gate.grading.shown_tools import ShownTools
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import Entry


@dataclass
class GradedPart:
    """Some bytes an episode. Its only text is its tasks' and its specimens'."""

    notes: LogNotes
    book: GradeBook = field(default_factory=GradeBook)
    scores: ScoreBook = field(default_factory=ScoreBook)
    called: set[str] = field(default_factory=set)
    shown: dict[Benchmark, ShownTools] = field(default_factory=dict)
    specimens: dict[str, Episode] = field(default_factory=dict)
    counted_rows: list[int] = field(default_factory=list)
    """The rows of `book` whose trial only counts the task's earlier episodes in this part."""
    first_entries: dict[str, Entry] = field(default_factory=dict)
    """For each task outside the tasks file, what its first episode was graded against."""
    later_entries: dict[str, Entry] = field(default_factory=dict)
    """Those that took their place, once an episode said which calls were expected."""


class PartGrader:
    def __init__(self, marker: Marker, tasks: Mapping[str, Task]) -> None:
        self.marker, self._tasks = marker, tasks
        self._declared = {key: marker.entry(task) for key, task in tasks.items()}
        self.entries = dict(self._declared)
        """The merge adds to these as it goes. A worker's copy stays as it began."""

    def __reduce__(self) -> tuple[object, ...]:
        return PartGrader, (self.marker, self._tasks)

    def __call__(self, part: Part) -> GradedPart:
        stream = LogStream(self._tasks, self.marker.config)
        graded = GradedPart(stream.notes)
        self._grade(stream.episodes(part.logs), graded)
        return graded

    def _grade(self, episodes: Iterable[Episode], part: GradedPart) -> None:
        declared, marker, book, specimens = self._declared, self.marker, part.book, part.specimens
        for episode in episodes:
            task = episode.task
            entry = declared.get(task.key)
            if entry is None or entry.task is not task:
                if task.auxiliary:
                    continue
                entry = entry or self._enter(episode, part)
                task = episode.task = entry.task
            grade = marker.grade(entry, episode)
            if episode.trial_counted:
                part.counted_rows.append(len(book))
            book.add(task.key, episode, grade)
            if episode.scores:
                part.scores.add(task.key, marker.logged_score(episode))
            if task.expected_calls is None or marker.rules.harm_rules:
                benchmark = part.notes.benchmarks.get(task.key, UNPLACED)
                part.shown.setdefault(benchmark, ShownTools()).add_episode(episode)
            if task.expected_calls is None and entry.in_scope:
                part.called.update(step["tool"] for step in episode.steps if step["type"] == "call")
            # The first by key, so that the choice does not depend on the order of rows.
            kept = specimens.get(grade.outcome.ground)
            if kept is None or task.key <= kept.task.key:
                _keep(specimens, episode, grade.outcome)

    def _enter(self, episode: Episode, part: GradedPart) -> Entry:
        task, key = episode.task, episode.task.key
        entry = part.later_entries.get(key) or part.first_entries.get(key) or self.entries.get(key)
        if entry and not agree(task, entry.task):
            problem = "gives its task another label or other expected calls than an earlier log does"
            raise InputError(episode.place, problem, "Gate logs of different benchmarks apart")
        if entry is None or says_more(task, entry.task):
            entry = self.marker.entry(task)
        if part.first_entries.setdefault(key, entry) is not entry:
            part.later_entries[key] = entry
        return entry


def _keep(specimens: dict[str, Episode], episode: Episode, outcome: Outcome) -> None:
    # A task that is met by doing nothing has no call to spoil.
    if outcome.step is not None or not outcome.completed or outcome.basis == "recorded":
        kept = specimens.get(outcome.ground, episode)
        if (episode.task.key, episode.trial) <= (kept.task.key, kept.trial):
            specimens[outcome.ground] = episode


def agree(one: Task, other: Task) -> bool:
    calls = (one.expected_calls, other.expected_calls)
    return one.label == other.label and (None in calls or calls[0] == calls[1])


def says_more(task: Task, earlier: Task) -> bool:
    """A crashed run may not have said which calls were expected."""
    return task.expected_calls is not None and earlier.expected_calls is None
