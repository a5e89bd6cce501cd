"""The threshold that an audit budget gives. Only scores strictly above a threshold are flagged."""

import math

import numpy as np
from numpy.typing import NDArray

from microcosm_core.evidence.errors import UsageError
from microcosm_core.wording import counted, exact_percent

Floats = NDArray[np.float64]


def thresholds_within(budget: float, ranked: Floats, cumulative: Floats) -> Floats:
    """Return the highest score that the budget cannot flag, for each row of `cumulative`.

    `ranked` holds the honest scores from the highest, and `cumulative` the running total of their weights.
    """
    total = cumulative[:, -1:]
    with np.errstate(invalid="ignore"):
        is_over_budget = cumulative / total > budget
    return np.where(total[:, 0] > 0, ranked[np.argmax(is_over_budget, axis=1)], np.nan)


def threshold_within(budget: float, honest_scores: Floats) -> float | None:
    """Return the threshold of some honest scores, or None if there are none.

    >>> threshold_within(0.25, np.array([3.0, 1.0, 4.0, 2.0]))
    3.0
    """
    if not len(honest_scores):
        return None
    cumulative = np.arange(1.0, len(honest_scores) + 1)[None, :]
    return float(thresholds_within(budget, np.sort(honest_scores)[::-1], cumulative)[0])


def shortfall(budget: float, scored: int) -> str | None:
    """Say how many honest episodes the budget needs, if there are too few to place its threshold."""
    # A new honest episode outscores all n with probability 1 / (n + 1).
    if not scored or 1 / (scored + 1) <= budget:
        return None
    needs = "more than any sample has"
    if budget and math.isfinite(1 / budget):
        needs = f"{math.ceil(round(1 / budget, 9) - 1):,}"
    return f"has {counted(scored, 'scored honest episode')}; a budget of {exact_percent(budget)} needs {needs}"


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not math.isfinite(threshold):
        raise UsageError("--threshold is a score. Write a finite number.")
