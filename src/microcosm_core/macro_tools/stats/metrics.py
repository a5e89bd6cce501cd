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
from microcosm_core.macro_tools.stats.reducers import worth

Floats = NDArray[np.float64]
Params = Mapping[str, Scalar]


class Scores(NamedTuple):
    """At least one, and none unscored."""

    numbers: Floats
    written: NDArray[np.object_]
    beside: Floats
    clusters: NDArray[np.intp] | None
    """Numbered from 0, with no gaps."""


class MetricValue(NamedTuple):
    value: float
    slack: float = 0.0
    """How far an honest statement may lie from it, where the benchmark resampled at random."""


def find_metric(name: str) -> Callable[[Scores, Params], MetricValue] | None:
    """The function raises ValueError or ArithmeticError for parameters that the benchmark would have refused."""
    if name in _EXACT:
        return lambda scores, params: MetricValue(float(_EXACT[name](scores, params)))
    return {"bootstrap_stderr": _bootstrap_stderr, "ci": _interval}.get(name)


def rises_with_scores(name: str) -> bool:
    """Whether the lowest and highest scores give the metric's lowest and highest values."""
    return name in ("mean", "share_of_ones", "mean_unless")


def _mean_unless(scores: Scores, params: Params) -> float:
    kept = scores.numbers[np.nan_to_num(scores.beside) == 0]
    return float(kept.mean()) if kept.size else math.nan


def _variance(scores: Scores, params: Params) -> float:
    return float(scores.numbers.var(ddof=1)) if scores.numbers.size > 1 else 0.0


def _units(scores: Scores) -> int:
    return scores.numbers.size if scores.clusters is None else int(scores.clusters.max()) + 1


def _stderr(scores: Scores, params: Params) -> float:
    deviations, units = scores.numbers - scores.numbers.mean(), _units(scores)
    sums = deviations if scores.clusters is None else np.bincount(scores.clusters, deviations)
    return math.sqrt((sums**2).sum() * units / (units - 1)) / deviations.size if units > 1 else 0.0


def _bootstrap_stderr(scores: Scores, params: Params) -> MetricValue:
    """The value that resampling tends to. Inspect's draw is unseeded by default, so it cannot be repeated."""
    limit = float(scores.numbers.std()) / math.sqrt(scores.numbers.size)
    return MetricValue(limit, 6 * limit / math.sqrt(float(params.get("num_samples", 1000))))


def _interval(scores: Scores, params: Params) -> MetricValue:
    sign, tail = _side(params)
    mean, error = float(scores.numbers.mean()), _stderr(scores, params)
    if params.get("method") != "bootstrap":
        return MetricValue(mean + sign * error * _t_quantile(1 - tail, max(_units(scores) - 1, 1)))
    # The normal limit of the percentile. Few, skewed or coarse scores move the percentile by up to a few steps.
    z, step = NormalDist().inv_cdf(1 - tail), float(np.ptp(scores.numbers)) / _units(scores)
    drawing = math.sqrt(tail / float(params.get("num_samples", 1000))) / NormalDist().pdf(z)
    return MetricValue(mean + sign * z * error, 6 * drawing * error + max(z * z / 2, 1.5) * step)


def _wilson(scores: Scores, params: Params) -> float:
    sign, tail = _side(params)
    p, n, z = float(scores.numbers.mean()), float(scores.numbers.size), NormalDist().inv_cdf(1 - tail)
    if scores.clusters is not None:
        z, variance = _t_quantile(1 - tail, _units(scores) - 1), _stderr(scores, params) ** 2
        n = min(n, p * (1 - p) / variance) if variance > 0 and 0 < p < 1 else n
    bound = (p + z * z / (2 * n) + sign * z * math.sqrt(p * (1 - p) / n + (z / (2 * n)) ** 2)) / (1 + z * z / n)
    return min(max(bound, 0.0), 1.0)


def _side(params: Params) -> tuple[int, float]:
    return -1 if params.get("part") == "lower" else 1, (1 - float(params.get("level", 0.95))) / 2


@lru_cache(maxsize=256)
def _t_quantile(p: float, freedom: int) -> float:
    """With t = √ν tan θ, Student's density is cos θ to the power ν − 1, which Simpson's rule integrates well."""
    if freedom < 1 or not 0.5 < p < 1:
        raise ValueError("no such quantile")
    nodes, weights = np.linspace(0, 1, 1025), np.array([1, *[4, 2] * 511, 4, 1])

    def area(angle: float) -> float:
        return float(angle * (weights * np.cos(angle * nodes) ** (freedom - 1)).sum())

    low, high = 0.0, min(math.pi / 2, 12 / math.sqrt(freedom))  # Past this the density is nil.
    wanted = (2 * p - 1) * area(high)
    for _ in range(52):
        middle = (low + high) / 2
        low, high = (middle, high) if area(middle) < wanted else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def _frequency(scores: Scores, params: Params) -> float:
    count = sum(str(value) == params.get("part") for value in scores.written)
    return count / scores.written.size if params.get("normalize", True) else count


def _perplexity(scores: Scores, params: Params, *, per_token: bool) -> float:
    counted = scores.beside > 0
    if not counted.any():
        return math.nan
    log_probs, tokens = scores.numbers[counted], scores.beside[counted]
    return math.exp(-log_probs.sum() / tokens.sum() if per_token else -(log_probs / tokens).mean())


def _krippendorff_alpha(scores: Scores, params: Params) -> float:
    rated = ([each for each in value if each == each] for value in scores.written if isinstance(value, tuple))
    units: list[list[ScoreValue]] = [unit for unit in rated if len(unit) > 1]
    pooled = [rating for unit in units for rating in unit]
    if not pooled:
        return math.nan
    disagreement = _disagreement(str(params.get("level", "nominal")), pooled)
    expected = disagreement(pooled) / (len(pooled) - 1)
    return 1 - sum(disagreement(unit) / (len(unit) - 1) for unit in units) / expected if expected else 1.0


def _disagreement(level: str, pooled: Sequence[ScoreValue]) -> Callable[[Sequence[ScoreValue]], float]:
    """The sum of distances over all pairs of ratings, up to a constant factor."""
    if level == "nominal":
        return lambda ratings: len(ratings) ** 2 - sum(count**2 for count in Counter(ratings).values())
    values, counts = np.unique(list(map(worth, pooled)), return_counts=True)
    places = dict(zip(values, counts.cumsum() - counts / 2 if level == "ordinal" else values, strict=True))
    return lambda ratings: len(ratings) ** 2 * float(np.var([places[worth(rating)] for rating in ratings]))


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
