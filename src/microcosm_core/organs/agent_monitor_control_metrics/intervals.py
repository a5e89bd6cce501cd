"""95% intervals from a seeded bootstrap over ids. Each resample sets its own threshold."""

from collections.abc import Iterator

import numpy as np

from microcosm_core.macro_tools.stats.rates import Integers, wilson
from microcosm_core.organs.agent_monitor_control_metrics.episodes import Floats
from microcosm_core.organs.agent_monitor_control_metrics.metrics import Calculator, Metrics, rounded

RESAMPLES = 1000
_WEIGHTS_A_BLOCK = 1 << 17


def resample(calculator: Calculator, budget: float) -> Metrics:
    blocks = [calculator.measure(budget, weights) for weights in _weights(calculator)]
    return Metrics(*map(np.concatenate, zip(*blocks, strict=True)))


def interval(value: float | None, resampled: Floats, clusters: int) -> tuple[float | None, float | None]:
    """`clusters` is the number of independent problems that the figure rests on."""
    defined = resampled[~np.isnan(resampled)]
    if value is None or not len(defined):
        return None, None
    low, high = map(float, np.quantile(defined, [0.025, 0.975]))
    if low == high or value in (0, 1):
        # Five catches of five look certain to a bootstrap, and are not.
        widest = wilson(value, max(clusters, 1))
        low, high = min(low, widest[0]), max(high, widest[1])
    return rounded(min(low, value)), rounded(max(high, value))


def _weights(calculator: Calculator) -> Iterator[Floats]:
    # Unlike the newer generators, this one gives the same numbers in every version of numpy.
    random = np.random.RandomState(0)
    strata = _strata(calculator)
    rows = max(1, _WEIGHTS_A_BLOCK // max(1, sum(map(len, calculator.group))))
    for first in range(0, RESAMPLES, rows):
        weights = np.zeros((min(rows, RESAMPLES - first), calculator.clusters))
        for members in strata:
            size = len(members)
            drawn = random.randint(size, size=(len(weights), size), dtype=np.int64)
            drawn += np.arange(len(weights))[:, None] * size
            weights[:, members] = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        yield weights


def _strata(calculator: Calculator) -> list[Integers]:
    """Ids by the modes in which they were run. Each kind is drawn apart, so no resample lacks a mode."""
    honest, attack = calculator.group
    kinds = np.zeros(calculator.clusters, dtype=np.int64)
    kinds[honest.cluster] |= 1
    kinds[attack.cluster] |= 2
    return [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
