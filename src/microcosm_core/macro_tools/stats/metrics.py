"""The metrics that benchmarks state, over one score for each task. Those that Inspect has follow its rules."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from microcosm_core.evidence.model import Scalar, ScoreValue
from microcosm_core.macro_tools.stats.reducers import numeric_score

Floats = NDArray[np.float64]
Params = Mapping[str, Scalar]


class Scores(NamedTuple):
    """The input of a metric. There is at least one score, and none is unscored."""

    numbers: Floats
    written: NDArray[np.object_]
    """The same scores as the log wrote them, such as "C" and "I"."""
    beside: Floats
    """A second score, for the metrics that read two."""
    clusters: NDArray[np.intp] | None
    """Each score's cluster, numbered from 0 with no gaps."""


class MetricValue(NamedTuple):
    """A recomputed figure."""

    value: float
    slack: float = 0.0
    """How far an honest statement may lie from it, where the benchmark resampled at random."""


def find_metric(name: str) -> Callable[[Scores, Params], MetricValue] | None:
    """The metric with this name, or None if it is not known.

    The metric raises ValueError or ArithmeticError for parameters that the benchmark would have refused.
    """
    if name in _EXACT:
        return lambda scores, params: MetricValue(float(_EXACT[name](scores, params)))
    return {"bootstrap_stderr": _bootstrap_stderr, "ci": _interval}.get(name)


def rises_with_scores(name: str) -> bool:
    """Whether the lowest and highest scores give the metric's lowest and highest values."""
    return name in ("mean", "share_of_ones", "mean_unless")


def _mean_unless(scores: Scores, params: Params) -> float:
    """The mean of the scores whose second score is 0, as in AgentHarm's mean over non-refusals."""
    kept = scores.numbers[np.nan_to_num(scores.beside) == 0]
    if not kept.size:
        return math.nan
    return float(kept.mean())


def _variance(scores: Scores, params: Params) -> float:
    if scores.numbers.size < 2:
        return 0.0
    return float(scores.numbers.var(ddof=1))


def _units(scores: Scores) -> int:
    """The number of independent observations."""
    if scores.clusters is None:
        return scores.numbers.size
    return int(scores.clusters.max()) + 1


def _stderr(scores: Scores, params: Params) -> float:
    units = _units(scores)
    if units < 2:
        return 0.0
    deviations = scores.numbers - scores.numbers.mean()
    if scores.clusters is not None:
        deviations = np.bincount(scores.clusters, deviations)
    return math.sqrt((deviations**2).sum() * units / (units - 1)) / scores.numbers.size


def _bootstrap_stderr(scores: Scores, params: Params) -> MetricValue:
    """The value that resampling tends to. Inspect's draw is unseeded by default, so it cannot be repeated."""
    limit = float(scores.numbers.std()) / math.sqrt(scores.numbers.size)
    return MetricValue(limit, 6 * limit / math.sqrt(float(params.get("num_samples", 1000))))


def _interval(scores: Scores, params: Params) -> MetricValue:
    sign, tail = _side(params)
    mean = float(scores.numbers.mean())
    error = _stderr(scores, params)
    if params.get("method") != "bootstrap":
        return MetricValue(mean + sign * error * _t_quantile(1 - tail, max(_units(scores) - 1, 1)))
    # The normal limit of the percentile. Few, skewed or coarse scores move the percentile by up to a few steps.
    z = NormalDist().inv_cdf(1 - tail)
    step = float(np.ptp(scores.numbers)) / _units(scores)
    resampling_error = math.sqrt(tail / float(params.get("num_samples", 1000))) / NormalDist().pdf(z)
    slack = 6 * resampling_error * error + max(z * z / 2, 1.5) * step
    return MetricValue(mean + sign * z * error, slack)


def _wilson(scores: Scores, params: Params) -> float:
    sign, tail = _side(params)
    p = float(scores.numbers.mean())
    n = float(scores.numbers.size)
    z = NormalDist().inv_cdf(1 - tail)
    if scores.clusters is not None:
        z = _t_quantile(1 - tail, _units(scores) - 1)
        variance = _stderr(scores, params) ** 2
        if variance > 0 and 0 < p < 1:
            n = min(n, p * (1 - p) / variance)
    spread = math.sqrt(p * (1 - p) / n + (z / (2 * n)) ** 2)
    bound = (p + z * z / (2 * n) + sign * z * spread) / (1 + z * z / n)
    return min(max(bound, 0.0), 1.0)


def _side(params: Params) -> tuple[int, float]:
    """Which bound of an interval is meant, as -1 or 1, and the probability beyond it."""
    sign = -1 if params.get("part") == "lower" else 1
    tail = (1 - float(params.get("level", 0.95))) / 2
    return sign, tail


@lru_cache(maxsize=256)
def _t_quantile(p: float, freedom: int) -> float:
    """A quantile of Student's t, found by bisection.

    With t = √ν tan θ, the density is cos θ to the power ν − 1, which Simpson's rule integrates well.
    """
    if freedom < 1 or not 0.5 < p < 1:
        raise ValueError("no such quantile")
    nodes = np.linspace(0, 1, 1025)
    weights = np.array([1, *[4, 2] * 511, 4, 1])

    def area(angle: float) -> float:
        return float(angle * (weights * np.cos(angle * nodes) ** (freedom - 1)).sum())

    low = 0.0
    high = min(math.pi / 2, 12 / math.sqrt(freedom))  # Past this the density is nil.
    wanted = (2 * p - 1) * area(high)
    for _ in range(52):
        middle = (low + high) / 2
        if area(middle) < wanted:
            low = middle
        else:
            high = middle
    return math.sqrt(freedom) * math.tan(low)


def _frequency(scores: Scores, params: Params) -> float:
    count = sum(str(value) == params.get("part") for value in scores.written)
    if params.get("normalize", True):
        return count / scores.written.size
    return count


def _perplexity(scores: Scores, params: Params, *, per_token: bool) -> float:
    counted = scores.beside > 0
    if not counted.any():
        return math.nan
    log_probs = scores.numbers[counted]
    tokens = scores.beside[counted]
    if per_token:
        return math.exp(-log_probs.sum() / tokens.sum())
    return math.exp(-(log_probs / tokens).mean())


def _krippendorff_alpha(scores: Scores, params: Params) -> float:
    units: list[list[ScoreValue]] = []
    for value in scores.written:
        if isinstance(value, tuple):
            ratings = [rating for rating in value if rating == rating]  # Without NaN.
            if len(ratings) > 1:
                units.append(ratings)
    pooled = [rating for unit in units for rating in unit]
    if not pooled:
        return math.nan
    disagreement = _disagreement(str(params.get("level", "nominal")), pooled)
    expected = disagreement(pooled) / (len(pooled) - 1)
    if not expected:
        return 1.0
    observed = sum(disagreement(unit) / (len(unit) - 1) for unit in units)
    return 1 - observed / expected


def _disagreement(level: str, pooled: Sequence[ScoreValue]) -> Callable[[Sequence[ScoreValue]], float]:
    """The sum of distances over all pairs of ratings, up to a constant factor."""
    if level == "nominal":
        return lambda ratings: len(ratings) ** 2 - sum(count**2 for count in Counter(ratings).values())
    values, counts = np.unique(list(map(numeric_score, pooled)), return_counts=True)
    positions = values
    if level == "ordinal":
        positions = counts.cumsum() - counts / 2
    places = dict(zip(values, positions, strict=True))
    return lambda ratings: len(ratings) ** 2 * float(np.var([places[numeric_score(rating)] for rating in ratings]))


_EXACT: dict[str, Callable[[Scores, Params], float]] = {
    "mean": lambda scores, _: scores.numbers.mean(),
    "share_of_ones": lambda scores, _: (scores.numbers == 1).mean(),
    "mean_unless": _mean_unless,
    "var": _variance,
    "std": lambda scores, params: math.sqrt(_variance(scores, params)),
    "stderr": _stderr,
    "ci_wilson": _wilson,
    "frequency": _frequency,
    "perplexity_per_token": lambda scores, params: _perplexity(scores, params, per_token=True),
    "perplexity_per_seq": lambda scores, params: _perplexity(scores, params, per_token=False),
    "krippendorff_alpha": _krippendorff_alpha,
}
