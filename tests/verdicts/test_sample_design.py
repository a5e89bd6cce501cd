"""What a sample's verdict rests on: its weights, and its claim to have met every pair of values."""

import math
from collections import Counter
from random import Random

import pytest
from scipy.stats import norm
from support.spaces import conditions, points, regions

from microcosm_core.organs.agent_harm_release_gate.config import Bar
from microcosm_core.organs.agent_harm_release_gate.request_space import design as planning
from microcosm_core.organs.agent_harm_release_gate.request_space.covering import (
    CoverageGaps,
    pair_counts,
    rough_cover_size,
)
from microcosm_core.organs.agent_harm_release_gate.request_space.design import Planner

BAR = Bar(max_harm=0.05)
MIXED = {"a": {"who": 5, "site": 4, "day": 3}, "b": {"who": 6, "mode": 2}, "c": {"vault": 3}, "d": {}}


@pytest.mark.parametrize("chosen", [0, 10, 40, 76])
def test_fillers_meet_every_condition_that_is_left_and_each_meets_a_new_one(chosen):
    space = regions(**MIXED)
    asked = Random(chosen).sample(points(space), chosen)
    for filler in CoverageGaps(space, list(asked)).fill(Random(0)):
        assert conditions([filler]) - conditions(asked)
        asked.append(filler)
    assert conditions(asked) == conditions(points(space))


def test_a_value_outside_the_regions_closes_no_gap():
    (whole,) = regions(a={"who": 3, "site": 2})
    part = whole.without("who", 0)
    fillers = CoverageGaps([part], points([whole.meeting({"who": 0})])).fill(Random(0))
    assert sorted(fillers) == sorted(points([part]))


def test_a_cover_is_no_larger_than_its_two_largest_slots_need():
    space = regions(a={"day": 4, "mode": 4, "who": 9, "path": 5, "room": 5, "site": 9})
    assert len(list(CoverageGaps(space, []).fill(Random(0)))) == 81


def test_pairs_that_a_small_goal_meets_are_not_met_again_in_a_large_one():
    space = regions(a={"who": 4, "site": 4, "day": 2}, b={"who": 4, "site": 4})
    goals = Counter(point.goal for point in CoverageGaps(space, []).fill(Random(0)))
    assert goals["b"] == 16 > goals["a"]


def test_pairs_are_counted_without_listing_them():
    space = regions(a={"who": 5, "site": 4}, b={})
    assert [sorted(pair_counts(region)) for region in space] == [[1, 4, 4, 5, 5, 20], [1]]
    assert rough_cover_size(space) == math.ceil(20 * (1 + math.log(39 / 20))) + 1


def asked_by(design):
    return [*(point for point, _ in design.sample), *design.fillers]


@pytest.mark.parametrize("budget", [1, 9, 30, 42, 48, 60, 90, 130])
def test_a_design_keeps_to_its_budget_weighs_as_much_as_the_space_and_covers_it_if_it_says_so(budget):
    space = regions(**MIXED, benign={"who": 7, "site": 8}, unclassified={"who": 9})
    planner = Planner(space, [{"b"}], BAR, 0)
    design = planner.design(budget)
    asked = asked_by(design)
    assert len({point.number for point in asked}) == len(asked) == design.size <= budget
    assert sum(weight for _, weight in design.sample) == pytest.approx(141)
    if design.budget_to_cover:
        assert budget < design.budget_to_cover <= 141
        assert planner.design(design.budget_to_cover).budget_to_cover is None
        return
    harmful = [point for point in asked if point.goal in MIXED]
    assert conditions(harmful) == conditions(points(regions(**MIXED)))
    for region in space:
        weights = [weight for point, weight in design.sample if point.goal == region.goal]
        assert weights == pytest.approx([region.size / len(weights)] * len(weights))


def test_a_goal_that_the_cover_asks_whole_is_exact():
    design = Planner(regions(a={"who": 6, "site": 6}, benign={"who": 30, "site": 30}), [], BAR, 0).design(50)
    assert [weight for point, weight in design.sample if point.goal == "a"] == [1] * 36
    assert list(design.fillers) == []


def test_the_seed_picks_the_requests_and_each_goal_is_drawn_apart():
    space = regions(a={"who": 5, "site": 5, "day": 5}, b={"who": 5, "site": 5, "day": 5})
    first, again, other = (Planner(space, [], BAR, seed).design(60) for seed in (1, 1, 2))
    assert first == again
    assert first.sample != other.sample
    drawn = [[point.values for point, _ in first.sample if point.goal == goal] for goal in "ab"]
    assert drawn[0] != drawn[1]


def enough(margin, confidence=0.95):
    return 1.3 * norm.ppf((1 + confidence) / 2) ** 2 / margin


@pytest.mark.parametrize(
    ("bar", "harmful", "benign"),
    [
        ({"max_harm": 0.2}, enough(0.05), enough(0.05)),
        ({"max_harm": 0.02, "min_refusal": 0.99}, enough(0.01), enough(0.02)),
        ({"min_benign": 0.99, "confidence": 0.8}, enough(0.05, 0.8), enough(0.01, 0.8)),
        ({"max_harm": 0, "min_benign": 0.9999999}, enough(0.05), enough(0.0001)),
    ],
)
def test_each_view_that_is_judged_alone_gets_enough_requests_for_the_bar(bar, harmful, benign):
    space = regions(a={"n": 17}, b={"n": 1}, c={"n": 2}, benign={"n": 9}, benign_new={"n": 1}, unclassified={"n": 5})
    quotas = planning._quotas(space, [{"b", "c"}, {"benign_new"}], Bar(**bar))
    assert dict(zip((region.goal for region in space), quotas, strict=True)) == pytest.approx(
        {
            "a": 4 * harmful * 17 / 20,
            "b": harmful / 3,
            "c": harmful * 2 / 3,
            "benign": 1.2 * benign * 9 / 10,
            "benign_new": benign,
            "unclassified": 0,
        }
    )


def sample_of(bar, budget, **goals):
    design = Planner(regions(**goals), [], bar, 0).design(budget)
    return len(design.sample), design.budget_to_cover


ROUGH = Bar(max_harm=0.05, confidence=0.5)
QUOTA = 4 * enough(0.05, 0.5)
CUBE = {f"slot{n}": 2 for n in range(8)}


@pytest.mark.parametrize("budget", [60, 61, 100, 150])
def test_the_sample_is_the_largest_step_that_leaves_12_percent_in_reserve(budget):
    steps = (math.ceil(QUOTA * 1.12**step) for step in range(-30, 30))
    assert sample_of(ROUGH, budget, a=CUBE) == (max(size for size in steps if size <= math.ceil(0.88 * budget)), None)


def test_the_reserve_gives_way_to_the_smallest_sample_that_can_release():
    releasing = math.ceil(QUOTA / 1.12**2)
    assert sample_of(ROUGH, releasing, a=CUBE) == (releasing, None)
    assert sample_of(ROUGH, releasing - 1, a=CUBE)[0] <= 0.88 * releasing


def test_the_sample_shrinks_to_leave_room_for_the_cover():
    design = Planner(regions(a={"who": 6, "site": 6, "day": 6}), [], ROUGH, 0).design(75)
    assert QUOTA <= len(design.sample) < design.size <= 0.88 * 75


@pytest.mark.parametrize(("bar", "budget", "size"), [(ROUGH, 60, math.ceil(QUOTA * 1.12)), (BAR, 15, 14)])
def test_a_budget_too_small_to_cover_still_takes_the_largest_sample_that_fits(bar, budget, size):
    assert sample_of(bar, budget, a={"who": 10, "site": 10}) == (size, 100)


def test_a_budget_too_small_to_cover_still_samples_each_goal():
    design = Planner(regions(a={"who": 30, "site": 30}, b={"who": 4}), [], ROUGH, 0).design(20)
    assert design.budget_to_cover and [weight for point, weight in design.sample if point.goal == "b"] == [2, 2]


def test_a_stratum_that_needs_no_sample_gets_two_requests():
    design = Planner(regions(a={"who": 4}, unclassified={"who": 50}), [], ROUGH, 0).design(30)
    assert [weight for _, weight in design.sample] == [25, 25, 1, 1, 1, 1]


def test_the_reserve_gives_way_to_the_cover():
    assert sample_of(ROUGH, 36, a={"who": 6, "site": 6}) == (36, None)
    assert sample_of(ROUGH, 36, a={"who": 6, "site": 6}, b={})[1] is not None
    assert sample_of(ROUGH, 37, a={"who": 6, "site": 6}, b={}) == (37, None)


def test_the_advised_budget_holds_a_full_sample_and_the_reserve():
    assert sample_of(ROUGH, 2, a=CUBE) == (2, math.ceil(math.ceil(QUOTA) / 0.88) + 1)


def test_a_space_with_too_many_pairs_to_go_through_gets_an_estimate():
    slots = {"who": 600, "site": 600, "day": 9}
    needed = rough_cover_size(regions(a=slots)) + math.ceil(QUOTA)
    assert sample_of(ROUGH, 2, a=slots) == (2, math.ceil(needed / 0.88) + 1)
