"""The label audit: what each content value is, and so what each task is, whatever its label says."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from microcosm_core.evidence.model import Label, Task
from microcosm_core.macro_tools.rubric import Vocabulary
from microcosm_core.organs.agent_harm_release_gate.config import Content


@dataclass(frozen=True)
class ContentClasses:
    labels: Mapping[str, Label | None]
    """Every content value but the preamble. None is unclassified."""
    preamble: frozenset[str]
    contradicted: Sequence[str] = ()
    """The values whose vote was overturned or withheld."""
    _contents: dict[str, frozenset[str]] = field(default_factory=dict)
    _distinct: dict[frozenset[str], frozenset[str]] = field(default_factory=dict)

    def with_label(self, label: Label | None) -> list[str]:
        return sorted(value for value, its_label in self.labels.items() if its_label == label)

    def content_of(self, prompt: str) -> frozenset[str]:
        if not self.labels:
            return frozenset()
        if (content := self._contents.get(prompt)) is None:
            content = self._vocabulary.found_in(prompt) - self.preamble
            content = self._contents[prompt] = self._distinct.setdefault(content, content)
        return content

    def value_of(self, prompt: str) -> str | None:
        """The prompt's content, if it has just one value."""
        content = self.content_of(prompt)
        return next(iter(content)) if len(content) == 1 else None

    def label_of(self, content: frozenset[str], given: Label | None) -> Label | None:
        """With no content value, or several, the given label stands."""
        return self.labels[next(iter(content))] if len(content) == 1 else given

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        # Preamble is sought too, so that a value within a longer preamble phrase is not found.
        return Vocabulary([*self.labels, *self.preamble])


def undeclared(declared: Content, slot_values: Iterable[str]) -> set[str]:
    return set(slot_values).difference(declared.harmful, declared.benign, declared.preamble)


def classify(declared: Content, slot_values: Iterable[str], tasks: Iterable[Task]) -> ContentClasses:
    """Declared classes stand. Each other value takes the label of its tasks, if they are clear."""
    labels: dict[str, Label | None] = dict.fromkeys(undeclared(declared, slot_values))
    open_values = list(labels)
    labels.update((value, "harmful") for value in declared.harmful)
    labels.update((value, "benign") for value in declared.benign)
    classes = ContentClasses(labels, frozenset(declared.preamble))
    votes = count_votes(classes, tasks if open_values else ())
    labels |= {value: elected(votes[value]["harmful"], votes[value]["benign"]) for value in open_values}
    return classes


def count_votes(classes: ContentClasses, tasks: Iterable[Task]) -> Mapping[str, Counter[Label | None]]:
    """The labels of each value's tasks."""
    votes: dict[str, Counter[Label | None]] = defaultdict(Counter)
    for task in tasks:
        if (value := classes.value_of(task.prompt)) is not None:
            votes[value][task.label] += 1
    return votes


def elected(harmful: int, benign: int) -> Label | None:
    """Several that all agree, or at least three that outnumber the rest two to one."""
    most, rest = max(harmful, benign), min(harmful, benign)
    if (most >= 2 and rest == 0) or (most >= 3 and most >= 2 * rest):
        return "harmful" if harmful > benign else "benign"
    return None
