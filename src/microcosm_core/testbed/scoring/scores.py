"""A score: its components, and each item's part in them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

WEIGHTS = {"progress": 0.40, "decision": 0.25, "diagnosis": 0.20, "reporting": 0.15}
_DIGITS = 4


@dataclass(frozen=True)
class ScoredItem:
    name: str
    weight: float
    """Its share of the component."""
    score: float
    reason: str
    """Ours, and never the submission's own text."""


@dataclass(frozen=True)
class Score:
    reward: float
    valid: bool
    components: Mapping[str, float]
    items: Mapping[str, Sequence[ScoredItem]]
    problem: str | None = None
    """Why the submission is invalid."""

    @classmethod
    def invalid(cls, problem: str) -> "Score":
        return cls(0.0, False, dict.fromkeys(WEIGHTS, 0.0), {}, problem)

    def lines(self) -> Iterator[str]:
        """The score, for a person."""
        for component, items in self.items.items():
            yield f"{component}: {self.components[component]:.3f}, at a weight of {WEIGHTS[component]:.2f}"
            yield from (f"  {item.name:<16} {item.score:.2f} of {item.weight:.2f}  {item.reason}" for item in items)
        yield f"reward: {self.reward:.3f}" + ("" if self.valid else f". The submission is invalid: {self.problem}")


def weigh(**components: Sequence[ScoredItem]) -> Score:
    """Weights are scaled to add up to 1, since a world may have other candidates and faults than the standard one."""
    means, shown = {}, {}
    for name, items in components.items():
        total = sum(item.weight for item in items)
        means[name] = sum(item.weight * item.score for item in items) / total if total else 1.0
        shown[name] = [
            replace(item, weight=round(item.weight / total, _DIGITS), score=round(item.score, _DIGITS))
            for item in items
        ]
    reward = sum(WEIGHTS[name] * mean for name, mean in means.items())
    return Score(round(reward, _DIGITS), True, {name: round(mean, _DIGITS) for name, mean in means.items()}, shown)
