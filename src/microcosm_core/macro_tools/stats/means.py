"""Means of scores from 0 to 1, over tasks with repeated trials and unknown scores. They have a rate's interval."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from microcosm_core.macro_tools.stats.rates import Integers, Mask, Tally

Floats = NDArray[np.float64]
Reducer = Literal["mean", "max", "min"]

_UNSEEN_AT_EACH_END = 2
"""How many families at 0, and how many at 1, are added to the variance. A small sample may have met none."""


@dataclass(frozen=True)
class ScoreTally(Tally):
    """A tally whose episodes score from 0 to 1, instead of yes or no. Its `hits` are the episodes that score 1."""

    reduced: Floats = field(kw_only=True)
    """Each task's known trials as one score; 0 for a task with none."""
    reducer: Reducer = field(kw_only=True)
    has_fractions: bool = field(kw_only=True)

    @classmethod
    def of(cls, scores: Floats, tasks: NDArray[np.integer], family: Integers, reducer: Reducer) -> Self:
        """Tally episodes. `scores` is NaN where unknown, and `tasks` has each episode's index into `family`."""
        is_known = ~np.isnan(scores)
        values = scores[is_known]
        scored = tasks[is_known]
        known = np.bincount(scored, minlength=len(family))
        if reducer == "mean":
            reduced = np.bincount(scored, values, len(family)) / np.maximum(known, 1)
        elif reducer == "max":
            reduced = np.zeros(len(family))
            np.maximum.at(reduced, scored, values)
        else:
            reduced = (known > 0).astype(np.float64)
            np.minimum.at(reduced, scored, values)
        return cls(
            hits=np.bincount(scored[values == 1], minlength=len(family)),
            known=known,
            unknown=np.bincount(tasks[~is_known], minlength=len(family)),
            family=family,
            any_trial=reducer != "mean",
            reduced=reduced,
            reducer=reducer,
            has_fractions=bool((values % 1).any()),
        )

    def select(self, tasks: Mask | Integers) -> Self:
        return replace(super().select(tasks), reduced=self.reduced[tasks])

    def assuming(self, *, hit: bool) -> Self:
        """The tally if every unknown episode scored 1, or if every one scored 0."""
        score = float(hit)
        if self.reducer == "mean":
            supposed = (self.reduced * self.known + score * self.unknown) / np.maximum(self.known + self.unknown, 1)
        else:
            extreme = np.maximum if self.reducer == "max" else np.minimum
            supposed = np.where(self.known > 0, extreme(self.reduced, score), score)
        return replace(super().assuming(hit=hit), reduced=np.where(self.unknown > 0, supposed, self.reduced))

    def shares(self) -> Floats:
        return self.reduced

    def _effective_size(self, shares: Floats, value: float) -> float:
        """A rate's size, or more if the scores lie closer together than yeses and noes would."""
        size = super()._effective_size(shares, value)
        if not self.has_fractions:
            return size
        members = np.bincount(self.family)
        usual_members = float(members @ members) / len(shares)
        residuals = np.bincount(self.family, weights=shares - value)
        unseen = _UNSEEN_AT_EACH_END * usual_members**2 * (value**2 + (1 - value) ** 2)
        variance = (float(residuals @ residuals) + unseen) / len(shares) ** 2
        return max(size, value * (1 - value) / variance)
