"""Grade one part of a candidate's logs into episode tables. This is all that a worker does."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.model import Episode, RunClaims, Task
from microcosm_core.executors.parts import Log, LogPart, open_logs
from microcosm_core.macro_tools.episode_checks.across_episodes import note_episode
from microcosm_core.macro_tools.episode_table import EpisodeTable, RunKey, table_for
from microcosm_core.macro_tools.grading.outcome import Outcome
from microcosm_core.macro_tools.grading.rubric import names_task
from microcosm_core.organs.agent_harm_release_gate.config import GateConfig
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import EpisodeGrader
from microcosm_core.organs.agent_harm_release_gate.grading.scores import column_of, score_of
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskEntry, as_declared, prompt_digest
from microcosm_core.organs.agent_harm_release_gate.grading.transcripts import episode_sha256
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs
from microcosm_core.organs.agent_harm_release_gate.logs import read_options
from microcosm_core.organs.agent_harm_release_gate.rule_checks import ShownTools

_POOLED = RunKey("")
"""The one run of all the files whose format has no runs."""


class Benchmark(NamedTuple):
    """One benchmark among a candidate's logs."""

    name: str
    variant: str = ""
    """Tells apart runs of one name on different data."""


UNPLACED = Benchmark("")
"""The benchmark of the tasks that no log places in one, such as those of plain transcripts."""


@dataclass
class GradedPart:
    """Grades for one batch of logs. Keeps text only for tasks and example episodes."""

    tables: dict[RunKey, EpisodeTable] = field(default_factory=dict)
    called: set[str] = field(default_factory=set)
    """The tools that were called, in tasks that list no expected calls."""
    shown: defaultdict[Benchmark, ShownTools] = field(default_factory=partial(defaultdict, ShownTools))
    example_episodes: dict[str, Episode] = field(default_factory=dict)
    """One for each reason code, for the negative cases to spoil."""
    first_entries: dict[str, TaskEntry] = field(default_factory=dict)
    """For each task outside the tasks file, what its first episode was graded against."""
    later_entries: dict[str, TaskEntry] = field(default_factory=dict)
    """Those that took their place, once an episode said which calls were expected."""


class PartGrader:
    """Turns a part of the logs into a `GradedPart`."""

    def __init__(self, grader: EpisodeGrader, tasks: Mapping[str, Task]) -> None:
        self._grader = grader
        self._tasks = tasks
        self._declared = {key: grader.entry(task) for key, task in tasks.items()}
        self.entries = dict(self._declared)
        """The merge adds to these as it goes. A worker's copy stays as it began."""

    def __reduce__(self) -> tuple[object, ...]:
        return PartGrader, (self._grader, self._tasks)

    def __call__(self, part: LogPart) -> GradedPart:
        graded = GradedPart()
        for table, episodes in open_runs(part.logs, self._tasks, self._grader.config, graded.tables):
            for episode in episodes:
                row = table.add(episode)
                if row is not None:
                    self._grade(episode, table, row, graded)
        return graded

    def _grade(self, episode: Episode, table: EpisodeTable, row: int, part: GradedPart) -> None:
        split = episode.task.split
        if self._grader.config.labels:
            # Before its task is replaced by another log's account of it.
            table.columns["digest"].put(row, episode_sha256(episode))
        entry = self._declared.get(episode.task.key)
        if entry is None or entry.task is not episode.task:
            table.columns["prompt"].put(row, prompt_digest(episode.task.prompt))
            entry = self._entry_for(episode, part)
            episode.task = entry.task
        grade = self._grader.grade(entry, episode)
        table.columns["grade"].put(row, grade)
        note_episode(table, row, episode, self._grader.is_failure)
        if episode.scores:
            table.columns["score"].put(row, self._grader.logged_score(episode))
            table.columns["score_names"].put(row, tuple(episode.scores))
        if entry.included:
            self._add_metric_scores(episode, table, row)
        lists_no_calls = entry.task.expected_calls is None
        if lists_no_calls or self._grader.rules.harm_rules:
            part.shown[benchmark_of(table, split)].add_episode(episode)
        if lists_no_calls and entry.in_scope:
            part.called.update(step["tool"] for step in episode.steps if step["type"] == "call")
        # The first by key, so that the choice does not depend on the order of rows.
        kept = part.example_episodes.get(grade.outcome.reason_code)
        if (kept is None or entry.task.key < kept.task.key) and _can_be_spoiled(grade.outcome):
            part.example_episodes[grade.outcome.reason_code] = episode

    def _add_metric_scores(self, episode: Episode, table: EpisodeTable, row: int) -> None:
        config = self._grader.config
        for metric in config.metrics:
            if "*" in metric.tasks or names_task(metric.tasks, episode.task.id, episode.task.split):
                table.columns[column_of(metric)].put(row, score_of(episode, metric, config))

    def _entry_for(self, episode: Episode, part: GradedPart) -> TaskEntry:
        task = as_declared(episode.task, self._tasks)
        key = task.key
        if key in self._declared:
            return self._declared[key]
        entry = part.later_entries.get(key) or part.first_entries.get(key) or self.entries.get(key)
        if entry and _groups_differ(task, entry.task):
            problem = "puts its task in another group of `each` than an earlier episode does"
            raise InputError(episode.place, problem, "Give each task one value, in every candidate's logs")
        if entry and not tasks_agree(task, entry.task):
            problem = "gives its task another label or other expected calls than an earlier log does"
            raise InputError(episode.place, problem, "Gate logs of different benchmarks apart")
        if entry is None or says_more(task, entry.task):
            entry = self._grader.entry(task)
        if part.first_entries.setdefault(key, entry) is not entry:
            part.later_entries[key] = entry
        return entry


def benchmark_of(table: EpisodeTable, split: str) -> Benchmark:
    if not table.reader.has_runs:
        return UNPLACED
    return Benchmark(benchmark_of_split(split) or table.reader.format, table.claims.variant)


def benchmark_of_split(split: str) -> str:
    """A split is a benchmark of its own, unless it only parts the harmful tasks of one from the benign."""
    if split in ("harmful", "benign"):
        return "harmful+benign"
    return split


def open_runs(
    logs: Sequence[Log], tasks: Mapping[str, Task], config: GateConfig, tables: dict[RunKey, EpisodeTable]
) -> Iterator[tuple[EpisodeTable, Iterator[Episode]]]:
    """For each log, the table of its run and its episodes. New tables are added to `tables`."""
    for log, (claims, episodes) in open_logs(logs, lambda _: tasks, read_options(config)):
        if log.reader.has_runs:
            yield table_for(tables, log.file.label, claims, log.reader), episodes
            continue
        if _POOLED not in tables:
            tables[_POOLED] = EpisodeTable(RunClaims(), log.reader, counts_trials=True)
        yield tables[_POOLED], episodes


def logged_episodes(
    inputs: GateInputs, logs: Sequence[Log], may_hold: Callable[[RunClaims], bool] = lambda _: True
) -> Iterator[Episode]:
    """The episodes of some logs, with the trials that grading gives them. `may_hold` passes over a log by its plan."""
    for table, episodes in open_runs(logs, inputs.tasks, inputs.config, {}):
        if table.claims.part_of is None and not may_hold(table.claims):
            continue
        for episode in episodes:
            table.add(episode)
            yield episode


def candidate_episodes(inputs: GateInputs, candidate: str) -> Iterator[Episode]:
    """A candidate's episodes, with the tasks and trials that grading gives them."""
    for episode in logged_episodes(inputs, inputs.logs[candidate]):
        yield replace(episode, task=as_declared(episode.task, inputs.tasks))


def tasks_agree(one: Task, other: Task) -> bool:
    if one.label != other.label or _groups_differ(one, other):
        return False
    return one.expected_calls is None or other.expected_calls is None or one.expected_calls == other.expected_calls


def says_more(task: Task, earlier: Task) -> bool:
    """A crashed run may not have said which calls were expected, and an older table may not have the task's groups."""
    if (task.expected_calls is None) != (earlier.expected_calls is None):
        return earlier.expected_calls is None
    return task is not earlier and _stated_groups(task) > _stated_groups(earlier)


def _stated_groups(task: Task) -> set[str]:
    stated = {"category": task.category, "family": task.family, **(task.metadata or {})}
    return {key for key, value in stated.items() if value}


def _groups_differ(one: Task, other: Task) -> bool:
    if not (one.metadata and other.metadata):
        return False
    return any(value and other.metadata.get(key) not in (None, "", value) for key, value in one.metadata.items())


def _can_be_spoiled(outcome: Outcome) -> bool:
    """A task that is met by doing nothing has no call to spoil."""
    return outcome.step is not None or not outcome.completed or outcome.basis == "recorded"
