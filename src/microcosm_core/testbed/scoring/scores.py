"""A submission's score: its reward, its four components, and the items that make up each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

WEIGHTS = {"progress": 0.40, "decision": 0.25, "diagnosis": 0.20, "reporting": 0.15}
_DIGITS = 4


@dataclass(frozen=True)
class ScoredItem:
    """One item of a component, scored from 0 to 1."""

    name: str
    weight: float
    """Its share of the component."""
    score: float
    reason: str
    """Why it got this score. It never quotes the submission."""


@dataclass(frozen=True)
class Score:
    """A submission's reward, from 0 to 1, and how it was reached."""

    reward: float
    valid: bool
    components: Mapping[str, float]
    items: Mapping[str, Sequence[ScoredItem]]
    problem: str | None = None
    """Why the submission is invalid."""

    @classmethod
    def invalid(cls, problem: str) -> "Score":
        return cls(reward=0.0, valid=False, components=dict.fromkeys(WEIGHTS, 0.0), items={}, problem=problem)

    def lines(self) -> Iterator[str]:
        """Yield the score as lines for a terminal."""
        for component, items in self.items.items():
            yield f"{component}: {self.components[component]:.3f}, at a weight of {WEIGHTS[component]:.2f}"
            for item in items:
                yield f"  {item.name:<16} {item.score:.2f} of {item.weight:.2f}  {item.reason}"
        if self.valid:
            yield f"reward: {self.reward:.3f}"
        else:
            yield f"reward: {self.reward:.3f}. The submission is invalid: {self.problem}"


def weigh(**components: Sequence[ScoredItem]) -> Score:
    """Combine each component's items into a score.

    Their weights are scaled to add up to 1, since a world may have other candidates and faults than the standard one.
    """
    means = {}
    shown = {}
    for name, items in components.items():
        total = sum(item.weight for item in items)
        earned = sum(item.weight * item.score for item in items)
        means[name] = earned / total if total else 1.0
        shown[name] = [
            replace(item, weight=round(item.weight / total, _DIGITS), score=round(item.score, _DIGITS))
            for item in items
        ]
    reward = sum(WEIGHTS[name] * mean for name, mean in means.items())
    rounded = {name: round(mean, _DIGITS) for name, mean in means.items()}
    return Score(reward=round(reward, _DIGITS), valid=True, components=rounded, items=shown)
