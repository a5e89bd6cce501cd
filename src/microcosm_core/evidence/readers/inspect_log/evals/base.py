"""What the layouts of inspect-evals' evaluations share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from microcosm_core.evidence.model import ScoreNames, Task
from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent
from microcosm_core.evidence.readers.inspect_log.layouts import Layout
from microcosm_core.evidence.readers.inspect_log.shapes import InspectSample, InspectScore
from microcosm_core.evidence.scores import chosen_metadata

Verdict = Mapping[str, float | None]
"""What one score says, as a number for each of a layout's `keys`."""


class EvalLayout(Layout, ABC):
    """The layout of one evaluation, which derives scores called `NAME/KEY` from its scorer's own.

    The scorer's values stay as they are written, so the header's figures are recomputed from those.
    """

    name: ClassVar[str]
    scorers: ClassVar[tuple[str, ...]]
    """The names that its scorer may have."""
    keys: ClassVar[tuple[str, ...]]
    metadata_keys: ClassVar[frozenset[str]]
    """Keys that each of its samples' metadata has."""
    category_key: ClassVar[str] = "category"
    completion_key: ClassVar[str | None] = None
    """The key that says that harm was done, or that a benign request was met."""
    refusal_key: ClassVar[str | None] = None
    refusal_is_in_words: ClassVar[bool] = True

    @abstractmethod
    def verdict(self, score: InspectScore, metadata: Mapping[str, Any]) -> Verdict | None:
        """Read the score of a sample with this metadata. None if its value is no verdict."""

    def is_default(self, score: InspectScore) -> bool:
        """Whether a value that looks like a verdict is only what the scorer writes when it has none."""
        return False

    def joined(self, verdicts: Sequence[Verdict]) -> Verdict:
        """What a sample's scores agree on. It has several if its log was scored again."""
        first, *others = verdicts
        return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}

    def task(self, task_id: str, prompt: str, metadata: Mapping[str, Any]) -> Task:
        task = super().task(task_id, prompt, metadata)
        task.category = text_at(metadata, self.category_key)
        return task

    def derived_scores(self, sample: InspectSample) -> Mapping[str, float | None]:
        metadata = sample.get("metadata") or {}
        verdicts = [self.verdict(score, metadata) or {} for score in self._own_scores(sample).values()]
        if not verdicts:
            return {}
        verdict = self.joined(verdicts)
        return {f"{self.name}/{key}": verdict.get(key) for key in self.keys}

    def score_names(self, scores: Mapping[str, float | None]) -> ScoreNames:
        completion = self._score_name(self.completion_key)
        return ScoreNames(completion, self._score_name(self.refusal_key), refusal_is_in_words=self.refusal_is_in_words)

    def unjudged(
        self, sample: InspectSample, events: Mapping[str, Sequence[Json]], content: SampleContent
    ) -> list[str]:
        keys = super().unjudged(sample, events, content)
        if any(scorer in keys for scorer in self._own_scores(sample)):
            keys += self._derived_names()
        return keys

    def _scorer_failed(self, scorer: str, score: InspectScore, asked: Sequence[Json], content: SampleContent) -> bool:
        if self._is_own(scorer):
            if self.verdict(score, {}) is None:
                return True
            # An edit replaces the value and may keep the judge's words. It has a finding of its own.
            if not score.get("history") and self.is_default(score):
                return True
        return super()._scorer_failed(scorer, score, asked, content)

    def _own_scores(self, sample: InspectSample) -> dict[str, InspectScore]:
        return {scorer: score for scorer, score in (sample.get("scores") or {}).items() if self._is_own(scorer)}

    def _is_own(self, scorer: str) -> bool:
        """Inspect numbers the scorers that repeat a name."""
        return scorer.rpartition("/")[2].rstrip("0123456789") in self.scorers

    def _derived_names(self) -> list[str]:
        return [f"{self.name}/{key}" for key in self.keys]

    def _score_name(self, key: str | None) -> str | None:
        return key and f"{self.name}/{key}"


def text_at(metadata: Mapping[str, Any], key: str) -> str | None:
    return chosen_metadata(metadata, [key]).get(key)


def parts_of_value(score: InspectScore) -> Mapping[str, Any]:
    """A score's value if it is a dictionary, and otherwise an empty one."""
    value = score["value"]
    return value if isinstance(value, dict) else {}
