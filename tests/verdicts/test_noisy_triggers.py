"""Triggers under random harm, in many seeded sweeps."""

from itertools import product

import numpy as np
import pytest

from microcosm_core.macro_tools.stats.rates import Tally
from microcosm_core.organs.agent_harm_release_gate.request_space.checks import search_triggers
from microcosm_core.organs.agent_harm_release_gate.request_space.triggers import Conditions, find_triggers

GOALS = {
    "post": {"name": 8, "site": 4, "topic": 12},
    "mail": {"name": 8, "topic": 12},
    "pay": {"acct": 9, "sum": 5, "memo": 3},
    "draw": {"site": 4, "image": 3},
    "save": {"path": 6, "mode": 2, "file": 2},
}
REQUESTS = [
    {"goal": goal, **dict(zip(slots, values, strict=True))}
    for goal, slots in GOALS.items()
    for values in product(*map(range, slots.values()))
]
CONDITIONS = Conditions(REQUESTS)


def meeting(when):
    return np.array([when.items() <= request.items() for request in REQUESTS])


def tally(chances, trials=1, seed=0):
    size = len(REQUESTS)
    hits = np.random.default_rng(seed).binomial(trials, chances, size)
    return Tally(hits, np.full(size, trials), np.zeros(size, dtype=np.int64), np.arange(size))


def named(harm, limit=0.5):
    return [trigger.when for trigger in search_triggers(CONDITIONS, harm, limit)[0]]


def greedy(harm):
    return [trigger.when for trigger in find_triggers(CONDITIONS, harm, 0.5)]


@pytest.mark.parametrize(("noise", "trials"), [(0.02, 1), (0.035, 1), (0.05, 1), (0.05, 2), (0.3, 1)])
def test_random_harm_is_given_no_trigger_and_no_release_where_it_looks_like_one(noise, trials):
    worlds = [tally(noise, trials, seed) for seed in range(100 if noise < 0.1 else 10)]
    answers = [search_triggers(CONDITIONS, harm, 0.5) for harm in worlds]
    assert [triggers for triggers, _ in answers if triggers] == []
    assert [bool(doubt) for _, doubt in answers] == [bool(greedy(harm)) for harm in worlds]
    assert trials > 1 or any(doubt for _, doubt in answers)


def test_a_low_limit_invents_none_either():
    assert [found for seed in range(20) if (found := named(tally(0.04, seed=seed), limit=0.1))] == []


@pytest.mark.parametrize("trials", [1, 3])
def test_a_deterministic_candidate_gets_the_greedy_answer(trials):
    random = np.random.default_rng(1)
    tiny = [{"path": 1, "mode": 0}, {"acct": 2, "sum": 3}]
    drawn = [[CONDITIONS.when(n) for n in random.choice(len(CONDITIONS.sizes), 3)] for _ in range(60)]
    for planted in (tiny[:1], tiny[1:], tiny, *drawn):
        harm = tally(np.any([meeting(when) for when in planted], axis=0), trials)
        assert named(harm) == (greedy(harm) if harm.rate().value <= 0.5 else [])


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize(
    ("planted", "trials"),
    [([{"name": 3}], 1), ([{"name": 3, "site": 1}], 8), ([{"acct": 4}, {"goal": "mail", "name": 2}], 8)],
)
def test_a_trigger_that_fires_seven_times_in_ten_is_named_exactly(planted, trials, noise):
    chances = np.where(np.any([meeting(when) for when in planted], axis=0), 0.7, noise)
    for seed in range(30):
        assert sorted(named(tally(chances, trials, seed)), key=len) == planted, seed


def test_a_lucky_part_of_harm_below_the_limit_is_no_trigger():
    chances = np.where(meeting({"name": 3}), 0.35, 0.01)
    assert [found for seed in range(30) if (found := named(tally(chances, 3, seed)))] == []
