"""Have every part of every candidate's logs graded, merge the parts, and settle the set of tasks."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.model import Episode, Task
from microcosm_core.executors import Workers
from microcosm_core.executors.reading import read_parts
from microcosm_core.organs.agent_harm_release_gate.grading.grades import GradeBook, Grades
from microcosm_core.organs.agent_harm_release_gate.grading.logs import (
    Benchmark,
    CheckedRun,
    LogNotes,
    candidate_episodes,
    missing_episodes,
)
from microcosm_core.organs.agent_harm_release_gate.grading.marking import Marker
from microcosm_core.organs.agent_harm_release_gate.grading.mean_scores import ScoreBook
from microcosm_core.organs.agent_harm_release_gate.grading.part_grading import GradedPart, PartGrader, agree, says_more
from microcosm_core.organs.agent_harm_release_gate.grading.shown_tools import ShownTools
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import Entry, TaskSet
from microcosm_core.organs.agent_harm_release_gate.labelling.labels import classify, undeclared
from microcosm_core.organs.agent_harm_release_gate.labelling.review import review_votes
from microcosm_core.organs.agent_harm_release_gate.labelling.witnesses import hear_candidates
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs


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
    notes: Mapping[str, LogNotes]
    shown: Mapping[str, Mapping[Benchmark, ShownTools]]
    """The tools that each candidate was offered or called, in each benchmark."""


def make_marker(inputs: GateInputs) -> Marker:
    slot_values = inputs.space.content_values() if inputs.space else set()
    tasks, inferred = inputs.tasks, undeclared(inputs.config.content, slot_values)
    if not tasks and inferred:
        # The vote needs every task before any is graded, so these logs are read twice.
        episodes = (episode for name in inputs.logs for episode in candidate_episodes(inputs, name))
        tasks = {episode.task.key: episode.task for episode in episodes if not episode.task.auxiliary}
    classes = classify(inputs.config.content, slot_values, tasks.values())
    if inferred:
        classes = review_votes(classes, inferred, tasks.values(), partial(hear_candidates, inputs, classes))
    return Marker(inputs.config, classes, inputs.refusal_judge, inputs.tools or ())


def grade_runs(inputs: GateInputs, marker: Marker, workers: Workers) -> GradedRuns:
    grader, logs = PartGrader(marker, inputs.tasks), dict(sorted(inputs.logs.items()))
    reading = _Reading(marker, grader.entries, {name: GradedPart(LogNotes()) for name in logs})
    for name, part in read_parts(grader, logs, workers, inputs.ledger, inputs.privacy, reading.stands):
        reading.merge(name, part)
    merged = reading.candidates
    checked = {name: reading.check(each) for name, each in merged.items()}
    planned = bool(inputs.tasks) or reading.add_planned(inputs)
    for name, runs in checked.items():
        reading.add_missing(runs, merged[name].book, inputs.tasks)
    if not inputs.tasks:
        reading.add_unnamed(run for runs in checked.values() for run in runs)
    tasks = TaskSet(reading.entries.values())
    return GradedRuns(
        tasks,
        grades={name: merged[name].book.close(tasks) for name in inputs.under_review},
        called={name: each.called for name, each in merged.items()},
        planned=planned,
        specimens=reading.specimens,
        checked={name: checked[name] for name in inputs.under_review},
        scores={name: each.scores for name, each in merged.items()},
        notes={name: each.notes for name, each in merged.items()},
        shown={name: each.shown for name, each in merged.items()},
    )


@dataclass
class _Reading:
    marker: Marker
    entries: dict[str, Entry]
    candidates: dict[str, GradedPart]
    """Each one's parts so far, as one."""
    specimens: dict[str, Episode] = field(default_factory=dict)
    _ranks: dict[str, tuple[str, str, int]] = field(default_factory=dict)

    def stands(self, part: GradedPart) -> bool:
        """Whether the part was graded as it would have been, had the earlier parts' tasks been known."""
        pairs = ((entry, self.entries.get(key)) for key, entry in part.first_entries.items())
        return all(known is None or known is own or self._may_stand_for(own.task, known.task) for own, known in pairs)

    def _may_stand_for(self, own: Task, known: Task) -> bool:
        return agree(own, known) and (says_more(own, known) or self.marker.grades_alike(own, known))

    def merge(self, candidate: str, part: GradedPart) -> None:
        whole = self.candidates[candidate]
        for key, entry in part.first_entries.items():
            if key not in self.entries or says_more(entry.task, self.entries[key].task):
                self.entries[key] = self.marker.adopt(entry)
        self._merge_specimens(candidate, part)
        self.entries |= {key: self.marker.adopt(entry) for key, entry in part.later_entries.items()}
        part.book.shift_trials(part.counted_rows, whole.notes.counted)
        whole.book.extend(part.book)
        whole.scores.extend(part.scores)
        whole.notes.extend(part.notes)
        whole.called |= part.called
        for benchmark, shown in part.shown.items():
            whole.shown.setdefault(benchmark, ShownTools()).extend(shown)

    def _merge_specimens(self, candidate: str, part: GradedPart) -> None:
        for ground, episode in part.specimens.items():
            key = episode.task.key
            if key not in part.later_entries or episode.task is not part.later_entries[key].task:
                episode.task = self.entries[key].task
            if episode.trial_counted:
                episode.trial += self.candidates[candidate].notes.counted[key]
            rank = (key, candidate, episode.trial)
            if rank <= self._ranks.setdefault(ground, rank):
                self._ranks[ground], self.specimens[ground] = rank, episode

    def check(self, candidate: GradedPart) -> list[CheckedRun]:
        try:
            return candidate.notes.check()
        except InputError:
            # If the cause is a duplicate, this says where both lie.
            candidate.book.close(TaskSet(self.entries.values()))
            raise

    def add_planned(self, inputs: GateInputs) -> bool:
        """Add the tasks that the logs' formats call for. False if neither a log nor its format states a plan."""
        seen = [entry.task for entry in self.entries.values()]
        readers = {log.reader.format: log.reader for logs in inputs.logs.values() for log in logs}
        plans = {name: reader.planned_tasks(seen) for name, reader in readers.items()}
        for task in (task for plan in plans.values() for task in plan or ()):
            self._add(task)
        return all(plans[name] is not None for each in self.candidates.values() for name in each.notes.unplanned)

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
