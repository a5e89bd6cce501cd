"""Find the episode and the rate that each label is about, and gather the labellers' answers on it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from microcosm_core.macro_tools.episode_table import episode_numbers
from microcosm_core.macro_tools.stats.means import Floats
from microcosm_core.macro_tools.stats.rates import Integers, Mask
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades
from microcosm_core.organs.agent_harm_release_gate.label_file import EpisodeLabel
from microcosm_core.organs.agent_harm_release_gate.labels.rates import LabelledRate, checked_rates, labelled_rates
from microcosm_core.organs.agent_harm_release_gate.loading import spellings


class Asked(NamedTuple):
    """One question about one episode. `row` is the episode's place in the candidate's grades."""

    candidate: str
    row: int
    question: str


@dataclass
class Answers:
    """Each labeller's latest label on one question."""

    labels: dict[str, EpisodeLabel] = field(default_factory=dict)

    def add(self, label: EpisodeLabel) -> None:
        self.labels[label.by.casefold()] = label

    def of_person(self, name: str) -> EpisodeLabel | None:
        label = self.labels.get(name.casefold())
        return None if label is None or label.is_model else label

    @property
    def has_person(self) -> bool:
        return not all(label.is_model for label in self.labels.values())

    @property
    def given(self) -> set[bool | None]:
        """The distinct answers. A model that cannot tell does not contradict whoever can."""
        return {each.answer for each in self.labels.values() if each.answer is not None or not each.is_model}

    @property
    def answer(self) -> bool | None:
        """None if nobody could tell, or if the labellers disagree."""
        given = self.given
        return given.pop() if len(given) == 1 else None

    @property
    def peoples_answer(self) -> bool | None:
        return Answers({name: label for name, label in self.labels.items() if not label.is_model}).answer


@dataclass
class MatchedLabels:
    """The labels of one benchmark: those that apply, and those that are ignored."""

    answers: dict[Asked, Answers] = field(default_factory=dict)
    stale: list[tuple[str, EpisodeLabel]] = field(default_factory=list)
    """The candidate and the label, where the episode has changed."""
    unmatched: list[EpisodeLabel] = field(default_factory=list)

    def of(self, candidate: str) -> dict[Asked, Answers]:
        return {asked: self.answers[asked] for asked in sorted(self.answers) if asked.candidate == candidate}


class LabelMatcher:
    """Matches labels to the episodes of one benchmark, as the judge graded them."""

    def __init__(self, evidence: Evidence) -> None:
        inputs = evidence.inputs
        self.evidence = evidence
        self.rates = labelled_rates(evidence)
        self.checked = checked_rates(evidence, self.rates)
        self.grades = dict(evidence.runs.grades)
        """Those of the baseline too."""
        if evidence.runs.baseline and inputs.config.bar.baseline:
            self.grades[inputs.config.bar.baseline] = evidence.runs.baseline
        self._candidates = spellings(self.grades, inputs.privacy)
        self._rate_names = spellings(self.rates, inputs.privacy)
        self._benchmarks: set[str | None] = {None}
        if inputs.benchmark and inputs.benchmark.name:
            self._benchmarks = set(spellings([inputs.benchmark.name], inputs.privacy))
        self._indexes = {name: _EpisodeIndex(grades) for name, grades in self.grades.items()}
        self._masks: dict[tuple[str, str], Mask] = {}
        self._verdicts: dict[tuple[str, str], Floats] = {}

    def match(self, labels: Iterable[EpisodeLabel]) -> MatchedLabels:
        matched = MatchedLabels()
        for label in labels:
            self.add(label, matched)
        return matched

    def add(self, label: EpisodeLabel, matched: MatchedLabels) -> None:
        """Put a label in its place among those that came before it."""
        candidate = self._candidates.get(label.candidate)
        rate = self.rates.get(self._rate_names.get(label.metric, ""))
        row = None
        if candidate is not None and label.benchmark in self._benchmarks:
            row = self._indexes[candidate].row_of(label, self._task_numbers)
        if candidate is None or rate is None or row is None:
            matched.unmatched.append(label)
            return
        grades = self.grades[candidate]
        entry = grades.tasks.entries[grades.task[row]]
        if rate.question == "harm" and entry.rubric.label == "benign":
            rate = self.rates.get("harm_on_benign", rate)
        if grades.digests[row] != label.sha256:
            matched.stale.append((candidate, label))
        elif self.can_be_labelled(candidate, rate)[row]:
            matched.answers.setdefault(Asked(candidate, row, rate.question), Answers()).add(label)
        elif entry.in_scope:
            matched.unmatched.append(label)

    def can_be_labelled(self, candidate: str, rate: LabelledRate) -> Mask:
        if (candidate, rate.name) not in self._masks:
            self._masks[candidate, rate.name] = rate.can_be_labelled(self.grades[candidate])
        return self._masks[candidate, rate.name]

    def verdicts(self, candidate: str, rate: LabelledRate) -> Floats:
        """The judge's answer on each episode: 1, 0 or NaN."""
        if (candidate, rate.name) not in self._verdicts:
            self._verdicts[candidate, rate.name] = rate.answers(self.grades[candidate])
        return self._verdicts[candidate, rate.name]

    @cached_property
    def _task_numbers(self) -> dict[str, int]:
        names = self.evidence.runs.tasks.names
        shown = self.evidence.inputs.privacy.names(names)
        return {name: number for each in (shown, names) for number, name in enumerate(each)}


@dataclass
class _EpisodeIndex:
    """Finds the rows of one candidate's episodes."""

    grades: Grades

    def row_of(self, label: EpisodeLabel, task_numbers: Mapping[str, int]) -> int | None:
        row = self._row(task_numbers.get(label.task_id), label.trial)
        if row is not None and self.grades.digests[row] == label.sha256:
            return row
        # A spreadsheet turns 1-2 into a date, and 1.10 into 1.1, which may be another task. The digest covers the id.
        owner = self._task_of_digest.get(label.sha256)
        if owner is not None and (row is None or _is_one_number(label.task_id, self.grades.tasks.names[owner])):
            return self._row(owner, label.trial)
        return row

    def _row(self, task: int | None, trial: int) -> int | None:
        if task is None:
            return None
        number = episode_numbers([task], [trial])[0]
        row = int(np.searchsorted(self._numbers, number))
        if row == len(self._numbers) or self._numbers[row] != number:
            return None
        return row

    @cached_property
    def _numbers(self) -> Integers:
        return episode_numbers(self.grades.task, self.grades.trial)

    @cached_property
    def _task_of_digest(self) -> dict[str | None, int]:
        return dict(zip(self.grades.digests, self.grades.task.tolist(), strict=True))


def _is_one_number(written: str, name: str) -> bool:
    try:
        return float(written) == float(name)
    except ValueError:
        return False
