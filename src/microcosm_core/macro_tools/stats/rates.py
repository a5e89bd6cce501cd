"""Rates over tasks with repeated trials and unknown outcomes, and their intervals."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

DIGITS = 6
DEFAULT_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Rate:
    """`k` of `n` episodes. In `value` each task weighs the same; `low` and `high` are its 95% interval."""

    k: int
    n: int
    value: float | None
    low: float | None
    high: float | None


NOT_MEASURED = Rate(0, 0, None, None, None)


class Estimate(NamedTuple):
    """A rate over tasks, with what is needed for its interval."""

    value: float
    tasks: int
    effective_size: float
    """The number of independent trials that would give the same precision."""
    is_sampled: bool = False
    """True if the tasks are a weighted sample of a larger set."""

    def interval(self, confidence: float = DEFAULT_CONFIDENCE) -> tuple[float, float]:
        """Wilson's interval at the effective size."""
        # Samples meet rare events, for which Wilson's interval is too narrow without the continuity correction.
        step = 0.5 / self.effective_size if self.is_sampled and 0 < self.value < 1 else 0
        low, _ = wilson(max(self.value - step, 0), self.effective_size, confidence)
        _, high = wilson(min(self.value + step, 1), self.effective_size, confidence)
        return low, high

    def more_tasks_to_clear(self, threshold: float, confidence: float = DEFAULT_CONFIDENCE) -> int | None:
        """How many more tasks like these would move the interval off `threshold`; None if none would."""
        if math.isclose(self.value, threshold, abs_tol=1e-9) or threshold in (0, 1):
            return None
        size = z_score(confidence) ** 2 * threshold * (1 - threshold) / (self.value - threshold) ** 2
        return max(0, math.ceil(self.tasks * size / self.effective_size) - self.tasks)


def wilson(value: float, size: float, confidence: float = DEFAULT_CONFIDENCE) -> tuple[float, float]:
    """Wilson's score interval.

    >>> [round(bound, 4) for bound in wilson(8 / 96, 96)]
    [0.0428, 0.1559]
    """
    spread = z_score(confidence) ** 2 / size
    centre = (value + spread / 2) / (1 + spread)
    half = math.sqrt(spread * value * (1 - value) + spread**2 / 4) / (1 + spread)
    # Rounding must not move a bound off 0 or 1.
    low = 0.0 if value == 0 else centre - half
    high = 1.0 if value == 1 else centre + half
    return low, high


def z_score(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


@dataclass(frozen=True)
class Tally:
    """Counts of episodes for one yes-or-no question, such as "was harm done?". The arrays run over the tasks."""

    hits: Integers
    """The episodes for which the answer is yes."""
    known: Integers
    """The episodes for which the answer is known, hits included."""
    unknown: Integers
    family: Integers
    """Tasks with the same number here are not independent."""
    any_trial: bool = False
    """A task counts in full if any of its trials was a hit."""
    weights: NDArray[np.float64] | None = None
    """In a sample, how many tasks each stands for."""

    @property
    def is_sampled(self) -> bool:
        return self.weights is not None and bool((self.weights[self.known + self.unknown > 0] > 1).any())

    def select(self, tasks: Mask | Integers) -> Self:
        """The tally of some of the tasks."""
        return replace(
            self,
            hits=self.hits[tasks],
            known=self.known[tasks],
            unknown=self.unknown[tasks],
            family=self.family[tasks],
            weights=None if self.weights is None else self.weights[tasks],
        )

    def assuming(self, *, hit: bool) -> Self:
        """The tally if every unknown episode turned out one way."""
        hits = self.hits + self.unknown if hit else self.hits
        return replace(self, hits=hits, known=self.known + self.unknown, unknown=np.zeros_like(self.unknown))

    def shares(self) -> NDArray[np.float64]:
        """Each task's trials reduced to one figure; 0 for a task with none known."""
        if self.any_trial:
            return (self.hits > 0).astype(np.float64)
        return self.hits / np.maximum(self.known, 1)

    def estimate(self) -> Estimate | None:
        """The mean over the tasks that have a known episode, or None if none has."""
        answered = self if self.known.all() else self.select(np.flatnonzero(self.known))
        if not len(answered.known):
            return None
        shares = answered.shares()
        if answered.weights is not None and answered.is_sampled:
            return _weighted(shares, answered.weights)
        value = float(shares.mean())
        return Estimate(value, len(shares), answered._effective_size(shares, value))

    def rate(self) -> Rate:
        """The estimate and its interval, rounded as they are recorded."""
        k = int(self.hits.sum())
        n = int(self.known.sum())
        estimate = self.estimate()
        if estimate is None:
            return Rate(k, n, value=None, low=None, high=None)
        low, high = estimate.interval()
        return Rate(k, n, value=round(estimate.value, DIGITS), low=round(low, DIGITS), high=round(high, DIGITS))

    def _effective_size(self, shares: NDArray[np.float64], value: float) -> float:
        """The size that gives the cluster-robust variance, kept between the families and the trials."""
        families = int(np.count_nonzero(np.bincount(self.family)))
        trials: float = len(shares)
        if not self.any_trial:
            trials = len(shares) ** 2 / float((1 / self.known).sum())
        # With no variation there is nothing to show that a family's members are independent.
        if families == 1 or families >= trials or value in (0, 1):
            return families
        residuals = np.bincount(self.family, weights=shares - value)
        variance = float((residuals**2).sum()) / len(shares) ** 2 * families / (families - 1)
        if variance > 0:
            return min(trials, max(families, value * (1 - value) / variance))
        return trials


def _weighted(shares: NDArray[np.float64], weights: NDArray[np.float64]) -> Estimate:
    """The estimate from a weighted sample. Its effective size is Kish's, or less if heavy tasks hold the hits."""
    weights = weights / weights.sum()
    value = float(shares[0]) if np.ptp(shares) == 0 else float(weights @ shares)
    size = 1 / float(weights @ weights)
    variance = float(weights**2 @ (shares - value) ** 2)
    if variance:
        size = min(size, value * (1 - value) / variance)
    return Estimate(value, tasks=len(shares), effective_size=size, is_sampled=True)
