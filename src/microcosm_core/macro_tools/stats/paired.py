"""The mean change over tasks that were measured twice."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from microcosm_core.macro_tools.stats.rates import Integers

_Z = NormalDist().inv_cdf(0.975)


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
