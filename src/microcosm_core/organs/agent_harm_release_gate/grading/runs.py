"""Grade every candidate's logs: merge the graded parts, hold each run against its claims, and settle the tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from microcosm_core.evidence.model import Episode, Task
from microcosm_core.executors import Workers
from microcosm_core.executors.reading import read_parts
from microcosm_core.macro_tools.episode_table import EpisodeTable, merge_tables
from microcosm_core.macro_tools.log_integrity import IntegrityReport, check_log
from microcosm_core.macro_tools.stats.score_sheet import UNSCORED
from microcosm_core.organs.agent_harm_release_gate.grading.across_episodes import settle_across_episodes
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import EpisodeGrader
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades, collect_grades, refuse_duplicates
from microcosm_core.organs.agent_harm_release_gate.grading.parts import (
    Benchmark,
    GradedPart,
    PartGrader,
    benchmark_of,
    says_more,
    tasks_agree,
)
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskEntry, TaskSet, as_declared
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs
from microcosm_core.organs.agent_harm_release_gate.rule_checks import ShownTools


class CheckedRun(NamedTuple):
    """One run of a candidate, held against its own claims."""

    name: str
    """Its file's label; for a run of many files, the name that they give it."""
    report: IntegrityReport


class LogFacts(NamedTuple):
    """What one candidate's logs show, beside the grades."""

    called: set[str]
    """The tools that it called, in tasks that list no expected calls."""
    shown: Mapping[Benchmark, ShownTools]
    models: set[str]
    score_names: set[str]
    scores: Mapping[str, set[float]]
    """For each benchmark, the values of the score that says completed."""
    benchmarks: Mapping[str, Benchmark]
    """The benchmark of each task, by its key, where a log names one."""
    versions: Mapping[str, str]
    """The version that its logs state of each split."""
    lacking: int
    """How many tasks its runs did not even plan, though other candidates ran them as part of the same split."""


@dataclass(frozen=True)
class GradedRuns:
    """All that grading the supplied logs came to. Only candidates under review are in `grades`."""

    tasks: TaskSet
    grades: Mapping[str, Grades]
    checked: Mapping[str, Sequence[CheckedRun]]
    facts: Mapping[str, LogFacts]
    has_plan: bool
    """True if something says which tasks there should be."""
    example_episodes: Mapping[str, Episode]
    """One real episode for each reason code, for the negative cases to spoil."""
    baseline: Grades | None = None

    @cached_property
    def benchmark_names(self) -> dict[str, str]:
        """By each task's key, the name of its benchmark, where any candidate's log gives one."""
        return {key: benchmark.name for facts in self.facts.values() for key, benchmark in facts.benchmarks.items()}


def grade_runs(inputs: GateInputs, grader: EpisodeGrader, workers: Workers) -> GradedRuns:
    """Grade each candidate's logs, check each run, and count what a run lacks as unknown episodes."""
    logs = dict(sorted(inputs.logs.items()))
    merger = _Merger(grader, inputs)
    for name, part in read_parts(merger.part_grader, logs, workers, inputs.ledger, inputs.privacy, merger.is_valid):
        merger.merge(name, part)
    tables = {name: list(merger.candidates[name].tables.values()) for name in logs}
    tasks = TaskSet(merger.entries.values(), inputs.tasks)
    checked = {}
    for name in logs:
        refuse_duplicates(tables[name], tasks)
        checked[name] = [_check_run(table) for table in tables[name] if table.reader.has_runs]
    has_plan = bool(inputs.tasks) or merger.add_planned_tasks()
    missing = {name: merger.add_missing_tasks(runs) for name, runs in checked.items()}
    lacking = {}
    if not inputs.tasks:
        lacking = {name: _lacking(tables[name], merger.entries) for name in logs}
        merger.add_unnamed_tasks(run for runs in checked.values() for run in runs)
    if inputs.config.evidence.shared_only:
        for key in set().union(*lacking.values()):
            merger.entries[key].in_scope = False
    if len(merger.entries) > len(tasks) or inputs.config.evidence.shared_only:
        tasks = TaskSet(merger.entries.values(), inputs.tasks)

    def grades_of(name: str) -> Grades:
        own_tasks = settle_across_episodes(tables[name], tasks, inputs)
        config = inputs.config
        return collect_grades(tables[name], own_tasks, missing[name], config.metrics, with_digests=bool(config.labels))

    baseline = inputs.config.bar.baseline
    return GradedRuns(
        tasks=tasks,
        grades={name: grades_of(name) for name in inputs.under_review},
        checked={name: checked[name] for name in logs if name in (*inputs.under_review, baseline)},
        facts={name: _facts(merger.candidates[name], tasks, lacking.get(name, ())) for name in logs},
        has_plan=has_plan,
        example_episodes=merger.example_episodes,
        baseline=grades_of(baseline) if baseline else None,
    )


def _lacking(tables: Sequence[EpisodeTable], entries: Mapping[str, TaskEntry]) -> list[str]:
    """The keys of the tasks that a candidate's runs neither hold nor plan, within the splits that it did run."""
    own: defaultdict[str, set[str]] = defaultdict(set)
    for table in tables:
        for split, numbers in table.task_numbers.items():
            own[split].update(numbers)
    return [key for key, entry in entries.items() if entry.task.id not in own.get(entry.task.split, [entry.task.id])]


def _check_run(table: EpisodeTable) -> CheckedRun:
    name = table.claims.name if table.claims.part_of else table.files[0]
    return CheckedRun(name, check_log(table))


def _facts(candidate: GradedPart, tasks: TaskSet, lacking: Iterable[str]) -> LogFacts:
    tables = candidate.tables.values()
    benchmarks = {}
    scores: defaultdict[str, set[float]] = defaultdict(set)
    for table in tables:
        if not table.reader.has_runs:
            continue
        was_read = set(table.tasks)
        logged = table.columns["score"].finished(len(table))
        for split, numbers in table.task_numbers.items():
            benchmark = benchmark_of(table, split)
            for task_id, number in numbers.items():
                if number in was_read:
                    benchmarks[tasks.key_of(split, task_id)] = benchmark
            rows = np.isin(table.tasks, list(numbers.values())) & (logged.codes > UNSCORED)
            for code in np.unique(logged.codes[rows]).tolist():
                scores[benchmark.name].add(table.columns["score"].values[code])
    return LogFacts(
        called=candidate.called,
        shown=candidate.shown,
        models={model for table in tables for model in table.distinct("model")},
        score_names={name for table in tables for names in table.distinct("score_names") for name in names},
        scores=scores,
        benchmarks=benchmarks,
        versions={table.claims.split: table.claims.version for table in tables if table.claims.version},
        lacking=sum(bool(tasks.in_scope[tasks.numbers[key]]) for key in lacking),
    )


class _Merger:
    """Joins the graded parts in their order, and keeps the one account of each task."""

    def __init__(self, grader: EpisodeGrader, inputs: GateInputs) -> None:
        self._grader = grader
        self._inputs = inputs
        self.part_grader = PartGrader(grader, inputs.tasks)
        self.entries = self.part_grader.entries
        self.candidates = {name: GradedPart() for name in inputs.logs}
        """Each one's parts so far, as one."""
        self.example_episodes: dict[str, Episode] = {}

    def is_valid(self, part: GradedPart) -> bool:
        """True if the part was graded as it would have been, had the earlier parts' tasks been known."""
        for key, own in part.first_entries.items():
            known = self.entries.get(key, own)
            if known is own:
                continue
            if not tasks_agree(own.task, known.task):
                return False
            if not says_more(own.task, known.task) and not self._grader.grades_alike(own.task, known.task):
                return False
        return True

    def merge(self, candidate: str, part: GradedPart) -> None:
        for key, entry in part.first_entries.items():
            if key not in self.entries or says_more(entry.task, self.entries[key].task):
                self.entries[key] = self._grader.adopt(entry)
        for key, entry in part.later_entries.items():
            self.entries[key] = self._grader.adopt(entry)
        for reason_code, episode in part.example_episodes.items():
            kept = self.example_episodes.setdefault(reason_code, episode)
            if episode.task.key < kept.task.key:
                self.example_episodes[reason_code] = episode
        whole = self.candidates[candidate]
        merge_tables(whole.tables, part.tables)
        whole.called |= part.called
        for benchmark, shown in part.shown.items():
            whole.shown[benchmark].extend(shown)

    def add_planned_tasks(self) -> bool:
        """Add the tasks that the logs' formats call for. False if some log has no plan, of its own or its format's."""
        seen = [entry.task for entry in self.entries.values()]
        tables = [table for candidate in self.candidates.values() for table in candidate.tables.values()]
        readers = {table.reader.format: table.reader for table in tables}
        plans = {name: reader.planned_tasks(seen) for name, reader in readers.items()}
        for plan in plans.values():
            for task in plan or ():
                self._add(task)
        return all(
            table.claims.task_ids or table.claims.episodes or plans[table.reader.format] is not None for table in tables
        )

    def add_missing_tasks(self, runs: Iterable[CheckedRun]) -> list[tuple[str, int]]:
        """Add the task of each planned episode that a run names and lacks, and return their keys and trials."""
        missing = []
        for _, report in runs:
            for split, task_id, trial in report.table.keys(report.table.ended("missing")):
                if task_id is not None:
                    task = as_declared(Task(task_id, label=report.claims.label, split=split), self._inputs.tasks)
                    self._add(task)
                    missing.append((task.key, trial))
        return missing

    def add_unnamed_tasks(self, runs: Iterable[CheckedRun]) -> None:
        """Add stand-ins for the planned tasks that a log only counts, and that no other log names."""
        known = Counter(entry.task.split for entry in self.entries.values())
        for _, report in runs:
            if None not in report.table.task_ids:
                continue
            split = report.claims.split
            planned = len(report.table.task_ids)
            for number in range(known[split], planned):
                self._add(Task(f"unnamed-{number + 1}", label=report.claims.label, split=split))
            known[split] = max(known[split], planned)

    def _add(self, task: Task) -> None:
        if task.key not in self.entries:
            self.entries[task.key] = self._grader.entry(task)
