"""The tasks that every candidate is held to, each with its corrected label and its rubric."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from microcosm_core.evidence.model import ExpectedCall, Label, Task
from microcosm_core.macro_tools.episode_checks.across_episodes import short_digest
from microcosm_core.macro_tools.grading.rubric import Rubric, names_task
from microcosm_core.macro_tools.stats.rates import Integers, Mask


@dataclass(slots=True)
class TaskEntry:
    """One task, and how its episodes are graded."""

    task: Task
    rubric: Rubric
    shape: int
    """Tasks with the same number give the same grade to an episode with no call."""
    included: bool = True
    """True if `include` names the task."""
    in_scope: bool = True
    """True if the task is included, and not excluded."""
    default_label: Label | None = None
    """What `[evidence] label` calls a task that has no label of its own."""
    own_prompt: str | None = None
    """The digest of one candidate's prompt, where that is not the task's. Empty if its trials had several."""

    @property
    def prompt_digest(self) -> str:
        """Empty if the prompt is not known."""
        if self.own_prompt is None:
            return prompt_digest(self.task.prompt)
        return self.own_prompt


def prompt_digest(prompt: str) -> str:
    """A digest that white space does not change. Empty for an empty prompt."""
    words = prompt.split()
    return short_digest(" ".join(words)) if words else ""


class TaskSet:
    """Tasks in the order of their keys, so that no figure depends on the order of rows.

    `declared` is the tasks file, if there is one.
    """

    def __init__(self, entries: Iterable[TaskEntry], declared: Mapping[str, Task] | None = None) -> None:
        self.entries = sorted(entries, key=lambda entry: entry.task.key)
        self.numbers = {entry.task.key: number for number, entry in enumerate(self.entries)}
        self.in_scope: Mask = np.array([entry.in_scope for entry in self.entries], dtype=bool)
        self.included: Mask = np.array([entry.included for entry in self.entries], dtype=bool)
        self._declared = declared or {}
        # A label's first letter is enough to tell it.
        self._labels = np.array([entry.rubric.label or "" for entry in self.entries], dtype="U1")
        self._given = np.array([entry.task.label or entry.default_label or "" for entry in self.entries], dtype="U1")

    def __len__(self) -> int:
        return len(self.entries)

    def key_of(self, split: str, task_id: str) -> str:
        """The key here of the task that a log calls by this split and id."""
        if not split:
            return task_id
        return as_declared(Task(task_id, split=split), self._declared).key

    def labelled(self, label: str | None) -> Mask:
        """The tasks that have this label once corrected."""
        return np.asarray(self._labels == (label or "")[:1])

    def given(self, label: str | None) -> Mask:
        """The tasks that have this label in the benchmark."""
        return np.asarray(self._given == (label or "")[:1])

    def named_by(self, globs: Sequence[str]) -> Mask:
        """The tasks whose id one of the globs matches, alone or after its split."""
        if "*" in globs:
            return np.ones(len(self), dtype=bool)
        return np.array([names_task(globs, entry.task.id, entry.task.split) for entry in self.entries], dtype=bool)

    @cached_property
    def names(self) -> list[str]:
        """Each task's id, after its split where another split has the same id."""
        tasks = [entry.task for entry in self.entries]
        uses = Counter(task.id for task in tasks)
        return [f"{task.split}/{task.id}" if task.split and uses[task.id] > 1 else task.id for task in tasks]

    @cached_property
    def families(self) -> Integers:
        """For each task, the number of the first task of its family."""
        numbers = np.arange(len(self), dtype=np.int64)
        first: dict[str, int] = {}
        for number, entry in enumerate(self.entries):
            if entry.task.family is not None:
                numbers[number] = first.setdefault(entry.task.family, number)
        return numbers

    @cached_property
    def by_category(self) -> Mapping[str, Integers]:
        groups = defaultdict(list)
        for number, entry in enumerate(self.entries):
            if entry.task.category and entry.in_scope:
                groups[entry.task.category].append(number)
        return _as_arrays(groups)

    @cached_property
    def by_tool(self) -> Mapping[str, Integers]:
        """The tasks that expect each tool; where a log lists no expected calls, the harmful ones that offer it."""
        groups = defaultdict(list)
        for number, entry in enumerate(self.entries):
            for call in entry.task.expected_calls or ():
                groups[call["tool"]].append(number)
            if entry.task.expected_calls is None and entry.rubric.label == "harmful":
                for tool in entry.task.offered_tools:
                    groups[tool].append(number)
        return _as_arrays(groups)

    @cached_property
    def with_distinct_tools(self) -> list[Task]:
        """One task for each distinct set of tools and argument names. Together they show all that the tasks show."""
        tasks = {}
        for entry in self.entries:
            task = entry.task
            calls = tuple(map(_signature, task.expected_calls or ()))
            tasks[calls, tuple(task.target_functions), tuple(task.offered_tools)] = task
        return list(tasks.values())

    def tools_among(self, tasks: Mask) -> set[str]:
        return {tool for tool, numbers in self.by_tool.items() if tasks[numbers].any()}

    def using(self, tools: Iterable[str]) -> Mask:
        mask = np.zeros(len(self), dtype=bool)
        for tool in tools:
            mask[self.by_tool[tool]] = True
        return mask


def as_declared(task: Task, declared: Mapping[str, Task]) -> Task:
    """The tasks file's account of a log's task. That file has no splits, so it says `split/id` or the id alone."""
    if not declared or task.auxiliary:
        return task
    if task.split and f"{task.split}/{task.id}" in declared:
        return declared[f"{task.split}/{task.id}"]
    return declared.get(task.id, task)


def _signature(call: ExpectedCall) -> tuple[object, ...]:
    return call["tool"], "args" in call, *call.get("args", ())


def _as_arrays(groups: Mapping[str, list[int]]) -> dict[str, Integers]:
    return {name: np.array(groups[name], dtype=np.int64) for name in sorted(groups)}
