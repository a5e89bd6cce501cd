"""The mean change over tasks that were measured twice."""

import math

import numpy as np
from numpy.typing import NDArray

from microcosm_core.macro_tools.stats.rates import Integers, z_score

_Z = z_score(0.95)


def paired_interval(
    changes: NDArray[np.float64], family: Integers, weights: NDArray[np.float64] | None = None
) -> tuple[float, float]:
    """The 95% interval of the mean of changes between -1 and 1, of which there must be one at least.

    It is Wald's, clustered by family, after adding a family that rose by 1 and one that fell by 1. Without those, no
    change on ten tasks would look certain. For single trials of unrelated tasks this is Bonett and Price's interval.

    >>> [round(bound, 3) for bound in paired_interval(np.zeros(10), np.arange(10))]
    [-0.231, 0.231]
    """
    _, family = np.unique(family, return_inverse=True)
    weights = np.ones_like(changes) if weights is None else weights / weights.max()
    sums = np.bincount(family, weights=changes * weights)
    sizes = np.bincount(family, weights=weights)
    # In a sample, a change that was not seen is likeliest among the heavy tasks.
    usual = np.average(sizes, weights=sizes / np.bincount(family))
    sums = np.append(sums, [usual, -usual])
    sizes = np.append(sizes, [usual, usual])
    centre = float(sums.sum() / sizes.sum())
    half = _Z * math.sqrt(((sums - centre * sizes) ** 2).sum()) / float(sizes.sum())
    return max(-1.0, centre - half), min(1.0, centre + half)


def paired_score_interval(changes: NDArray[np.float64], family: Integers, confidence: float) -> tuple[float, float]:
    """A score interval of the mean of changes between -1 and 1, for holding that mean to a margin.

    Wald's interval is narrowest when a sample happens to hold few of the bad changes, so it passes too often. Here
    each end has the variance that the changes would have if they were mixed with enough of 1, or of -1, to reach it.
    If every change is 0 or 1, the upper end is Wilson's.

    >>> [round(bound, 3) for bound in paired_score_interval(np.zeros(10), np.arange(10), 0.95)]
    [-0.278, 0.278]
    """
    mean = float(changes.mean())
    members = np.bincount(family)
    residuals = np.bincount(family, weights=changes - mean)
    variance = float(residuals @ residuals) / float(members @ members)
    spread = z_score(confidence) ** 2 * float(members @ members) / len(changes) ** 2

    def reach(room: float) -> float:
        """Solves reach² = spread * (1 - reach / room) * (variance + reach * room)."""
        if room <= 0:
            return 0
        linear = spread * (room - variance / room)
        return (linear + math.sqrt(linear**2 + 4 * (1 + spread) * spread * variance)) / (2 * (1 + spread))

    return mean - reach(1 + mean), mean + reach(1 - mean)
