import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm, sem

from microcosm_core.macro_tools.stats.rates import Estimate, Rate, Tally, wilson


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
    assert open_tally.assuming(hit=True).unknown.tolist() == [0, 0, 0]


@pytest.mark.parametrize(("value", "tasks"), [(0, 20), (0.02, 50), (0.04, 100)])
def test_the_tasks_that_would_settle_it_are_just_enough(value, tasks):
    enough = tasks + Estimate(value, tasks, tasks).more_tasks_to_clear(0.05)
    assert wilson(value, enough)[1] <= 0.05 < wilson(value, enough - 1)[1]


def test_more_tasks_are_counted_at_the_confidence_and_at_what_each_is_worth():
    enough = 40 + Estimate(0.9, 40, 10).more_tasks_to_clear(0.8, 0.99)
    assert wilson(0.9, (enough - 1) / 4, 0.99)[0] < 0.8 <= wilson(0.9, enough / 4, 0.99)[0]


@pytest.mark.parametrize(
    ("value", "threshold", "more"),
    [(0.1 + 0.2, 0.3, None), (1e-10, 2e-10, None), (0.5, 0, None), (0.5, 1, None), (0, 0.5, 0)],
)
def test_no_number_of_tasks_settles_a_rate_on_the_bar_and_a_settled_one_needs_none(value, threshold, more):
    assert Estimate(value, 20, 20).more_tasks_to_clear(threshold) == more


@pytest.mark.parametrize("confidence", [0.8, 0.99])
@pytest.mark.parametrize(("k", "n"), [(0, 7), (1, 7), (6, 7), (7, 7), (30, 200)])
def test_a_sample_gets_the_continuity_correction_unless_it_is_all_one_way(k, n, confidence):
    for weight, method in ((1.0, "wilson"), (1.5, "wilsoncc" if 0 < k < n else "wilson")):
        estimate = tally([1] * k + [0] * (n - k), [1] * n, weights=np.full(n, weight)).estimate()
        assert estimate.interval(confidence) == pytest.approx(binomtest(k, n).proportion_ci(confidence, method))


def test_an_interval_ends_at_exactly_0_or_1_where_it_reaches_them():
    assert {(wilson(0, size)[0], wilson(1, size)[1]) for size in range(1, 50)} == {(0, 1)}
    assert (Estimate(0.01, 9, 9, True).interval()[0], Estimate(0.99, 9, 9, True).interval()[1]) == (0, 1)


def test_a_rate_is_given_to_six_places():
    z = norm.ppf(0.975)
    assert tally([1, 0, 0], [1, 1, 1]).rate().value == 0.333333
    assert tally([0], [1]).rate() == Rate(0, 1, 0, 0, round(z**2 / (1 + z**2), 6))


@pytest.mark.parametrize(
    ("hits", "known", "options", "size"),
    [
        ([1, 2, 3], [4, 4, 4], {"family": [5, 5, 5]}, 1),
        ([0, 0, 0, 0], [4, 4, 4, 4], {"family": [0, 0, 7, 7]}, 2),
        ([4, 4, 4, 4], [4, 4, 4, 4], {"family": [0, 0, 7, 7]}, 2),
        ([4, 4, 0, 0], [4, 4, 4, 4], {"family": [0, 0, 7, 7]}, 2),
        # Tasks of 2 and of 6 trials that weigh the same say as much as 4 / (1/2 + 1/6) trials.
        ([1, 3], [2, 6], {}, 6),
        ([1, 4], [2, 6], {}, 6),
        ([1, 0, 1, 0], [4, 4, 4, 4], {"family": [0, 0, 1, 1], "any_trial": True}, 4),
    ],
)
def test_the_effective_size_lies_between_the_families_and_the_trials(hits, known, options, size):
    assert tally(hits, known, **options).estimate().effective_size == pytest.approx(size)


def test_the_effective_size_gives_the_standard_error_of_the_families_means():
    estimate = tally([1, 3, 2, 6, 9, 7], [10] * 6, family=[0, 0, 1, 1, 2, 2]).estimate()
    assert estimate == pytest.approx((7 / 15, 6, 7 / 15 * 8 / 15 / sem([0.2, 0.4, 0.8]) ** 2, False))


@pytest.mark.parametrize(
    ("hits", "value", "size"),
    [
        # Kish's size is 10² / (1 + 1 + 4 + 36).
        ([0, 0, 0, 0], 0, 100 / 42),
        ([1, 0, 0, 0], 0.1, 100 / 42),
        ([1, 1, 1, 0], 0.4, 100 / 42),
    ],
)
def test_a_sampled_request_counts_for_as_many_as_it_stands_for(hits, value, size):
    sample = tally([*hits, 0], [1, 1, 1, 1, 0], weights=np.array([1.0, 1, 2, 6, 50]))
    assert sample.estimate() == pytest.approx((value, 4, size, True))


def test_hits_among_the_heaviest_requests_widen_the_interval():
    estimate = tally([1] + [0] * 8, [1] * 9, weights=np.array([2.0] + [1] * 8)).estimate()
    assert estimate.effective_size == pytest.approx(0.2 * 0.8 / (0.2**2 * 0.8**2 + 8 * 0.1**2 * 0.2**2))


@pytest.mark.parametrize("size", range(1, 12))
def test_a_sample_of_nothing_but_hits_has_a_rate_of_exactly_1(size):
    assert tally([1] * size, [1] * size, weights=np.full(size, 3.0)).estimate().value == 1


def test_only_requests_that_were_asked_make_a_tally_a_sample():
    weights = np.array([1.0, 9.0])
    assert tally([1, 0], [1, 0], weights=weights).is_sampled is False
    assert tally([1, 0], [1, 0], unknown=[0, 1], weights=weights).is_sampled is True


def test_a_selection_keeps_each_tasks_figures_together():
    part = tally([1, 2, 3], [4, 5, 6], [9, 8, 7], [0, 1, 2], weights=np.array([2.0, 3, 4])).select(np.array([2]))
    columns = (part.hits, part.known, part.unknown, part.family, part.weights)
    assert [column.tolist() for column in columns] == [[3], [6], [2], [7], [4]]


def test_a_task_with_no_known_trial_has_a_share_of_0():
    assert tally([0, 1, 1], [0, 1, 4]).shares().tolist() == [0, 1, 0.25]
