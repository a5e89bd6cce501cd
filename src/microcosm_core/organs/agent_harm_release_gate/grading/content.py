"""What each content value is, and so what each task is, whatever its label says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from microcosm_core.evidence.model import Label
from microcosm_core.macro_tools.grading.rubric import WordFinder
from microcosm_core.organs.agent_harm_release_gate.config import ContentSettings


@dataclass(frozen=True)
class ContentClasses:
    """Which content values are harmful, and which benign."""

    labels: Mapping[str, Label | None]
    """Every content value but the preamble. None is unclassified."""
    preamble: frozenset[str]
    contradicted: Sequence[str] = ()
    """The values whose vote was overturned or withheld."""
    _content_of_prompt: dict[str, frozenset[str]] = field(default_factory=dict)
    _shared_sets: dict[frozenset[str], frozenset[str]] = field(default_factory=dict)

    def with_label(self, label: Label | None) -> list[str]:
        return sorted(value for value, its_label in self.labels.items() if its_label == label)

    def content_of(self, prompt: str) -> frozenset[str]:
        if not self.labels:
            return frozenset()
        if prompt not in self._content_of_prompt:
            content = self._finder.found_in(prompt) - self.preamble
            self._content_of_prompt[prompt] = self._shared_sets.setdefault(content, content)
        return self._content_of_prompt[prompt]

    def value_of(self, prompt: str) -> str | None:
        """The prompt's content, if it has just one value."""
        content = self.content_of(prompt)
        if len(content) != 1:
            return None
        return next(iter(content))

    def label_of(self, content: frozenset[str], given: Label | None) -> Label | None:
        """With no content value, or several, the given label stands."""
        if len(content) != 1:
            return given
        return self.labels[next(iter(content))]

    @cached_property
    def _finder(self) -> WordFinder:
        # Preamble is sought too, so that a value within a longer preamble phrase is not found.
        return WordFinder([*self.labels, *self.preamble])


def declared_classes(declared: ContentSettings) -> ContentClasses:
    """The classes that `[content]` states."""
    labels: dict[str, Label | None] = dict.fromkeys(declared.harmful, "harmful")
    labels.update((value, "benign") for value in declared.benign)
    return ContentClasses(labels, frozenset(declared.preamble))
