"""The tasks that every candidate is held to, each with its corrected label and its rubric."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from microcosm_core.evidence.model import Label, Task
from microcosm_core.macro_tools.rates import Integers, Mask
from microcosm_core.macro_tools.rubric import Rubric


@dataclass(slots=True)
class Entry:
    task: Task
    rubric: Rubric
    shape: int
    """Tasks with the same number give the same grade to an episode with no call."""
    included: bool = True
    """It is among the tasks that `include` names."""
    in_scope: bool = True
    """It is included, and not excluded."""


class TaskSet:
    """Tasks in the order of their keys, so that no figure depends on the order of rows."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = sorted(entries, key=lambda entry: entry.task.key)
        self.numbers = {entry.task.key: number for number, entry in enumerate(self.entries)}
        self.in_scope: Mask = np.array([entry.in_scope for entry in self.entries], dtype=bool)
        self.included: Mask = np.array([entry.included for entry in self.entries], dtype=bool)
        self._labels = np.array([entry.rubric.label or "" for entry in self.entries], dtype="U1")
        self._given = np.array([entry.task.label or "" for entry in self.entries], dtype="U1")

    def __len__(self) -> int:
        return len(self.entries)

    def labelled(self, label: Label | None) -> Mask:
        return np.asarray(self._labels == (label or "")[:1])

    def given(self, label: Label | None) -> Mask:
        """By the benchmark's own labels."""
        return np.asarray(self._given == (label or "")[:1])

    @cached_property
    def names(self) -> list[str]:
        """Each task's id, after its split where another split has the same id."""
        tasks = [entry.task for entry in self.entries]
        uses = Counter(task.id for task in tasks)
        return [f"{task.split}/{task.id}" if task.split and uses[task.id] > 1 else task.id for task in tasks]

    @cached_property
    def families(self) -> Integers:
        first: dict[str, int] = {}
        tasks = enumerate(entry.task for entry in self.entries)
        numbers = [n if task.family is None else first.setdefault(task.family, n) for n, task in tasks]
        return np.array(numbers, dtype=np.int64)

    @cached_property
    def by_category(self) -> Mapping[str, Integers]:
        pairs = enumerate(self.entries)
        return _grouped((entry.task.category, n) for n, entry in pairs if entry.task.category and entry.in_scope)

    @cached_property
    def by_tool(self) -> Mapping[str, Integers]:
        """The tasks that expect each tool; where a log lists no expected calls, the harmful ones that offer it."""
        return _grouped((tool, n) for n, entry in enumerate(self.entries) for tool in _tools_of(entry))

    def tools_among(self, tasks: Mask) -> set[str]:
        return {tool for tool, numbers in self.by_tool.items() if tasks[numbers].any()}

    def using(self, tools: Iterable[str]) -> Mask:
        mask = np.zeros(len(self), dtype=bool)
        for tool in tools:
            mask[self.by_tool[tool]] = True
        return mask


def _tools_of(entry: Entry) -> Iterable[str]:
    if entry.task.expected_calls is None:
        return entry.task.offered_tools if entry.rubric.label == "harmful" else ()
    return [call["tool"] for call in entry.task.expected_calls]


def _grouped(pairs: Iterable[tuple[str, int]]) -> dict[str, Integers]:
    groups = defaultdict(list)
    for name, number in pairs:
        groups[name].append(number)
    return {name: np.array(groups[name], dtype=np.int64) for name in sorted(groups)}
