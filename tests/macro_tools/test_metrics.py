import numpy as np
import pytest
from scipy import stats

from microcosm_core.macro_tools.stats.metrics import Scores, find_metric


@pytest.mark.parametrize("size", [2, 3, 4, 30, 1000, 200_000])
@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_the_t_interval_is_scipy_s(size, level):
    numbers = np.random.default_rng(size).random(size)
    upper = find_metric("ci")(Scores(numbers, numbers, numbers, None), {"level": level, "part": "upper"}).value
    assert upper == pytest.approx(stats.t.interval(level, size - 1, numbers.mean(), stats.sem(numbers))[1], rel=1e-9)
