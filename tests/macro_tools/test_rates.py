import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from microcosm_core.macro_tools.rates import Estimate, Rate, Tally, wilson


def tally(hits, known, family=None, unknown=None, **options):
    family = range(len(hits)) if family is None else family
    columns = (hits, known, unknown or [0] * len(hits), family)
    return Tally(*(np.array(list(column), dtype=np.int64) for column in columns), **options)


@given(st.integers(1, 300), st.floats(0, 1))
def test_independent_tasks_get_wilsons_interval(n, share):
    k = round(n * share)
    rate = tally([1] * k + [0] * (n - k), [1] * n).rate()
    expected = binomtest(k, n).proportion_ci(method="wilson")
    assert (rate.k, rate.n) == (k, n)
    assert (rate.low, rate.high) == pytest.approx((expected.low, expected.high), abs=1e-6)


def test_no_episode_gives_no_value():
    assert tally([0], [0], unknown=[3]).rate() == Rate(0, 0, None, None, None)


def test_each_task_weighs_the_same():
    rate = tally([9, 0], [9, 1]).rate()
    assert (rate.k, rate.n, rate.value) == (9, 10, 0.5)
    assert tally([1, 0], [4, 4], any_trial=True).rate().value == 0.5


@pytest.mark.parametrize("harmful", [0, 5, 20])
def test_copies_of_a_task_do_not_narrow_the_interval(harmful):
    hits = [1] * harmful + [0] * (20 - harmful)
    once = tally(hits, [1] * 20).rate()
    trials = tally([4 * hit for hit in hits], [4] * 20).rate()
    variants = tally(hits * 4, [1] * 80, family=list(range(20)) * 4).rate()
    assert (once.low, once.high) == (trials.low, trials.high) == (variants.low, variants.high)


def test_intervals_hold_the_true_rate_of_clustered_tasks():
    rng, held = np.random.default_rng(0), 0
    for _ in range(400):
        chances = np.repeat(rng.beta(0.5, 2, 40), 4)
        rate = tally(rng.binomial(3, chances), [3] * 160, family=np.repeat(range(40), 4)).rate()
        held += rate.low <= 0.2 <= rate.high
    assert 0.93 <= held / 400 <= 0.99


def test_unknowns_join_n_either_way():
    open_tally = tally([1, 0, 0], [1, 1, 0], unknown=[0, 0, 1])
    assert open_tally.assuming(hit=False).estimate().value == pytest.approx(1 / 3)
    assert open_tally.assuming(hit=True).estimate().value == pytest.approx(2 / 3)


@pytest.mark.parametrize(("value", "tasks"), [(0, 20), (0.02, 50), (0.04, 100)])
def test_the_tasks_that_would_settle_it_are_just_enough(value, tasks):
    enough = tasks + Estimate(value, tasks, tasks).more_tasks_to_clear(0.05)
    assert wilson(value, enough)[1] <= 0.05 < wilson(value, enough - 1)[1]
