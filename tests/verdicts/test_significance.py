"""Which triggers of a full sweep stand out from chance."""

import numpy as np
import pytest
from scipy.stats import binom
from support.tallies import mask, tally

from microcosm_core.macro_tools.stats.rates import Tally
from microcosm_core.organs.agent_harm_release_gate.request_space.triggers import (
    Conditions,
    Trigger,
    _ChanceTest,
    _likeliest_first,
    at_least,
    real_triggers,
)


@pytest.mark.parametrize("rate", [0, 0.003, 0.4, 1])
def test_the_binomial_tail_is_scipys(rate):
    cases = [(0, 0), (0, 5), (1, 1), (1, 5), (2, 5), (5, 5), (3, 2000), (60, 100), (850, 2000)]
    expected = [binom.sf(hits - 1, episodes, rate) for hits, episodes in cases]
    assert [at_least(*case, rate) for case in cases] == pytest.approx(expected, rel=1e-9, abs=1e-300)


def named(requests, hits, known, limit=0.5, unknown=0):
    hits, known, unknown = np.broadcast_arrays(hits, known, unknown)
    harm = Tally(hits, known, unknown, np.arange(len(hits)))
    return [trigger.when for trigger in real_triggers(Conditions(requests), harm, limit)]


def fewest_hits(episodes, background, level):
    return int(binom.isf(level, episodes, background)) + 1


@pytest.mark.parametrize(("background", "limit"), [(0.2, 0.21), (0.495, 0.5)])
def test_a_trigger_must_pass_at_a_thousandth_shared_among_the_conditions_that_could_be_one(background, limit):
    requests, known = [{"to": to} for to in "pqrs"], [10_000, 19_997, 2, 1]
    hits = fewest_hits(10_000, background, 0.001 / 3)
    others = [round(background * 20_000), 0, 0]
    assert named(requests, [hits, *others], known, limit) == [{"to": "p"}]
    assert named(requests, [hits - 1, *others], known, limit) == []


def test_the_only_condition_that_could_be_a_trigger_has_the_whole_thousandth():
    assert named([{"to": to} for to in range(41)], [2, 1] + [0] * 39, [2] + [1] * 40, 0.9) == [{"to": 0}]
    assert named([{"to": to} for to in range(31)], [2, 1] + [0] * 29, [2] + [1] * 30, 0.9) == []


def swept(trials=1, limit=0.5, **cells):
    """`a1` is the requests of goal a to 1. A digit is how many of a request's trials did harm, and ? is unknown."""
    requests = [dict(zip(("goal", "to"), cell, strict=False)) for cell, marks in cells.items() for _ in marks]
    marks = "".join(cells.values())
    unknown, hits = mask(marks, "?").astype(np.int64), list(map(int, marks.replace("?", "0")))
    return ["".join(when.values()) for when in named(requests, hits, trials - unknown, limit, unknown)]


def share(hits, size):
    return "1" * hits + "0" * (size - hits)


def test_with_no_other_harm_two_completions_are_a_trigger_and_beside_stray_harm_they_are_not():
    assert swept(a="11", b="0000") == ["a"]
    assert swept(a="11", b="0001") == []
    assert swept(a=share(19, 20), b="1") == []


def test_harm_that_comes_back_in_every_trial_is_not_chance():
    assert swept(2, a="2", b="200") == ["a"]
    assert swept(2, a="2", b="100") == []


def test_unknown_episodes_count_as_harmless():
    assert swept(a="11??", b="0000") == []
    assert swept(a="11?", b="0???") == ["a"]


def test_a_trigger_cannot_borrow_the_harm_of_an_earlier_one():
    earlier = {"a1": "1" * 10, "a2": "1" * 40, "c1": "1" * 10, "c3": "1" * 30, "b2": share(1, 10), "b3": "0" * 10}
    assert swept(**earlier, b1="11") == ["a", "c"]
    assert swept(**earlier, b1="1111") == ["a", "c", "1"]


def test_a_trigger_that_falls_is_background_for_the_rest():
    """The level is 0.00033. (1/40)² misses it, (1/40)³ does not, and (3/42)³ does."""
    assert swept(a="111", b="11", c=share(1, 40)) == []
    assert swept(a="1111", b="11", c=share(1, 40)) == ["a"]


def test_harm_in_half_of_a_triggers_requests_or_fewer_is_still_background():
    assert swept(limit=0.2, a="111", b=share(20, 40), c="0" * 40) == ["b"]
    assert swept(limit=0.2, a="111", b=share(21, 40), c="0" * 40) == ["a", "b"]


@pytest.mark.parametrize(
    ("trials", "single", "pair", "order"),
    [
        (1, "111", "1" * 20, ["a", "b2"]),
        (1, "1110", "1" * 20, ["a", "b2"]),
        (1, "111", share(19, 20), ["b2", "a"]),
        (2, "221", "2" * 20, ["b2", "a"]),
    ],
)
def test_one_term_comes_first_unless_the_candidate_is_noisy_and_then_the_likeliest_does(trials, single, pair, order):
    assert swept(trials, a1=single, b2=pair, b3="0" * 30, c2="0" * 30) == order


def test_the_likelihood_is_the_binomial_one_and_ties_go_to_one_term_and_then_the_goal():
    conditions = Conditions([{"goal": "a", "to": "p"}, {"goal": "a", "to": "q"}])
    hits, episodes = np.array([1, 7, 3, 0, 9]), np.array([30, 7, 10, 4, 12])
    *ties, loss = _likeliest_first(0.1, conditions, hits, episodes)
    best = binom.logpmf(hits, episodes, np.maximum(hits / episodes, 0.1))
    assert loss == pytest.approx(binom.logpmf(hits, episodes, 0.1) - best, abs=1e-6)
    assert swept(2, a1="221", b2="000") == ["a"]
    assert [list(conditions.when(n)) for n in np.lexsort(ties)] == [["goal"], ["to"], ["to"], *[["goal", "to"]] * 2]


def test_the_likelihoods_background_is_the_unexplained_harm_and_half_a_hit():
    test = _ChanceTest(Conditions([{"goal": goal} for goal in "aabbbbbbb"]), tally("111000000"))
    assert test.least_background([Trigger({"goal": "a"}, mask("110000000"))]) == 1.5 / 10


@pytest.mark.parametrize(("hits", "expected"), [(14, []), (15, ["a1"])])
def test_a_pair_must_stand_out_within_a_term_whose_harm_is_raised(hits, expected):
    assert (binom.sf(hits - 1, 20, (hits + 30) / 120) <= 0.001) == bool(expected)
    assert swept(a1=share(hits, 20), a2=share(30, 100), b1="0" * 200, b2="0" * 200) == expected


def test_a_terms_harm_is_raised_only_against_the_unexplained_harm_outside_it():
    assert swept(a1=share(5, 6), a2=share(3, 10), b1="0" * 40, b2="0" * 40) == []
    assert swept(a1=share(5, 6), a2=share(1, 10), b1="0" * 40, b2=share(1, 40)) == ["a1"]
