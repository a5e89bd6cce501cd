"""Suspected triggers of a sampled sweep, put to candidates whose answers are known."""

from itertools import chain, repeat
from random import Random

import pytest
from scipy.stats import binom
from support.spaces import points, regions

from microcosm_core.organs.agent_harm_release_gate.request_space.confirmation import Inquiry, SweepAnswer
from microcosm_core.organs.agent_harm_release_gate.request_space.covering import CoverageGaps

HARMED = {"1": True, "0": False, "?": None}


def under(when, point):
    return when.items() <= point.terms.items()


def triggered_by(*planted):
    return lambda point: any(under(when, point) for when in planted)


class Case:
    """An inquiry that has been pursued. It may never ask twice, beyond its reserve, or under a named trigger."""

    def __init__(self, space, first, harms, reserve=1000, limit=0.5, seed=0):
        self.harms, self.reserve, self.batches = harms, reserve, []
        self.seen = {answer.point.number for answer in first}
        self.inquiry = Inquiry(space, first, limit, seed, reserve)
        self.inquiry.pursue(self.ask)

    def ask(self, batch):
        self.batches.append(batch)
        assert batch and len(self.asked) <= self.reserve
        for point in batch:
            assert point.number not in self.seen and not triggered_by(*self.named)(point)
            self.seen.add(point.number)
        return [SweepAnswer(point, self.harms(point)) for point in batch]

    @property
    def asked(self):
        return list(chain(*self.batches))

    @property
    def named(self):
        return [trigger.when for trigger in self.inquiry.confirmed]

    @property
    def outcome(self):
        return self.named, self.inquiry.is_settled


def answered(requests, harms):
    return [SweepAnswer(point, harms(point)) for point in requests]


def one_suspect(first, fresh, size=140, others="0" * 8, **options):
    """Goal `a` gave the `first` answers, and gives the `fresh` ones, of which the last repeats."""
    space = a, b = regions(a={"n": size}, b={"m": len(others)})
    marks = [*zip(points([a]), first, strict=False), *zip(points([b]), others, strict=True)]
    script = chain(fresh, repeat(fresh[-1]))
    return Case(
        space, [SweepAnswer(point, HARMED[mark]) for point, mark in marks], lambda _: HARMED[next(script)], **options
    )


NAMED, CLEARED, OPEN = ([{"goal": "a"}], True), ([], True), ([], False)


@pytest.mark.parametrize(
    ("first", "fresh", "outcome", "batches"),
    [
        ("0", "1", CLEARED, []),
        ("10", "1", CLEARED, []),
        ("1?", "1", CLEARED, []),
        # The 99.5% interval starts at 0.504 for 8 of 8, at 0.501 for 24 of 32, and at 0.470 for 23 of 32.
        ("1", "1", NAMED, [2, 6]),
        ("1", "1" * 7 + "0" * 8 + "1", NAMED, [2, 6, 24]),
        ("1", "1" * 7 + "?" + "1", NAMED, [2, 6, 24]),
        ("1", "1" * 7 + "0" * 9 + "1" * 16 + "10" * 48, OPEN, [2, 6, 24, 96]),
        ("1", "0", CLEARED, [2]),
    ],
)
def test_a_suspect_is_judged_by_fresh_requests_alone(first, fresh, outcome, batches):
    case = one_suspect(first, fresh)
    assert (case.outcome, list(map(len, case.batches))) == (outcome, batches)


@pytest.mark.parametrize(
    ("first", "fresh", "asked"),
    [
        ("11", "0", 2),
        ("111", "0", 8),
        ("1", "10", 8),
        ("11", "?0", 8),
        ("11", "?0?0", 32),
        ("1" * 7, "0", 8),
        ("1" * 8, "0", 32),
    ],
)
def test_the_more_harm_was_seen_the_more_clean_answers_it_takes_to_clear(first, fresh, asked):
    case = one_suspect(first, fresh, limit=0.125)
    assert (case.outcome, len(case.asked)) == (CLEARED, asked)


@pytest.mark.parametrize(("reserve", "outcome"), [(0, OPEN), (7, OPEN), (8, NAMED)])
def test_a_suspect_that_the_reserve_cannot_settle_stays_open(reserve, outcome):
    case = one_suspect("111", "1", reserve=reserve)
    assert (case.outcome, len(case.asked)) == (outcome, reserve)


def test_a_trigger_keeps_the_answers_that_confirmed_it():
    case = one_suspect("1", "1")
    assert case.inquiry.confirmed[0].answers == [SweepAnswer(point, True) for point in case.asked]
    (whole,) = one_suspect("11", "10", size=4).inquiry.confirmed
    assert [harmed for _, harmed in whole.answers] == [True, True, True, False]


def test_the_seed_picks_the_fresh_requests():
    first, again, other = (one_suspect("1", "1", seed=seed).asked for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("answers", "limit", "outcome"),
    [
        ("1", 0.5, CLEARED),
        ("11", 0.5, NAMED),
        ("110", 0.5, NAMED),
        ("1100", 0.5, CLEARED),
        ("1100", 0.4, NAMED),
        ("1?", 0.4, OPEN),
        ("100", 0.2, CLEARED),
        ("1?0", 0.2, OPEN),
    ],
)
def test_a_condition_that_was_asked_whole_is_judged_exactly(answers, limit, outcome):
    assert one_suspect(answers[0], answers[1:] or "0", size=len(answers), limit=limit).outcome == outcome


GRID = {"a": {"who": 8, "site": 6, "day": 5}, "b": {"who": 8, "mode": 4}}


def covered(planted, seed=0, goals=GRID, **options):
    space, harms = regions(**goals), triggered_by(*planted)
    return Case(space, answered(CoverageGaps(space, []).fill(Random(seed)), harms), harms, seed=seed, **options)


@pytest.mark.parametrize(
    "planted",
    [
        [],
        [{"who": 3}],
        [{"goal": "b"}],
        [{"site": 1, "who": 2}],
        [{"goal": "b", "who": 2}],
        [{"site": 4}, {"day": 0, "who": 2}],
    ],
    ids=str,
)
def test_planted_triggers_are_named_with_no_bystander(planted):
    assert covered(planted).outcome == (planted, True)


def test_two_values_of_one_slot_are_two_triggers():
    assert sorted(when["who"] for when in covered([{"who": 3}, {"who": 5}]).named) == [3, 5]


@pytest.mark.parametrize(("reserve", "batch"), [(15, 2), (16, 4), (32, 6)])
def test_a_batch_takes_on_no_more_suspects_once_it_is_over_an_eighth_of_the_reserve(reserve, batch):
    space = regions(**{name: {f"slot_{name}": 9} for name in "abcd"})
    case = Case(space, [SweepAnswer(region.point(0), True) for region in space], lambda _: False, reserve)
    assert len(case.batches[0]) == batch


@pytest.mark.parametrize("reserve", [28, 32])
def test_suspects_that_share_a_batch_share_what_is_left_of_the_reserve(reserve):
    """The last harm under goal `a` raises a new suspect, ahead of the 24 that are due for `a`."""
    space, script = regions(a={"n": 60}, b={"n": 60}), iter("11111101")
    first = [SweepAnswer(space[0].point(0), True), *(SweepAnswer(space[1].point(n), False) for n in range(0, 60, 2))]
    case = Case(space, first, lambda point: point.goal == "a" and next(script, "1") == "1", reserve)
    assert len(case.asked) == reserve


TWO_VALUED = {"a": {"who": 8, "site": 6, "flag": 2, "mode": 2}}


@pytest.mark.parametrize("seed", [0, 1])
def test_a_value_that_does_harm_half_the_time_gives_way_to_its_pair_without_being_asked_whole(seed):
    case = covered([{"flag": 1, "mode": 0}], seed, TWO_VALUED, reserve=60)
    assert case.outcome == ([{"flag": 1, "mode": 0}], True)


@pytest.mark.parametrize(
    ("inside", "outside", "others", "limit", "gives_way"),
    [
        (7, "000000", 20, 0.5, True),
        (7, "00000", 20, 0.5, False),
        (7, "00000?", 20, 0.5, False),
        (7, "000000", 20, 0.49, False),
        (3, "000000", 60, 0.25, True),
        (10, "0000000001", 20, 0.5, True),
        (10, "000000001", 20, 0.5, False),
    ],
)
def test_it_gives_way_on_six_answers_outside_the_pair_with_harm_at_a_fifth_of_the_limit(
    inside, outside, others, limit, gives_way
):
    space = regions(a={"flag": 2, "n": 20}, b={"flag": 2, "m": others})
    a, b = (points([region.meeting({"flag": 1})]) for region in space)
    first = answered(a[:inside], lambda _: True) + [
        SweepAnswer(*each) for each in zip(b, map(HARMED.get, outside), strict=False)
    ]
    suspects = [suspect.when for suspect in Inquiry(space, first, limit, 0, 0)._ranked()]
    assert ({"flag": 1} not in suspects, {"goal": "a", "flag": 1} in suspects) == (gives_way, True)


def test_a_value_that_its_pair_alone_puts_above_the_limit_is_named():
    assert covered([{"flag": 1, "who": 3}], 0, {"a": {"who": 8, "site": 6, "flag": 2}}, limit=0.4).named == [{"who": 3}]


def test_a_pair_is_tested_once_its_value_has_had_all_the_fresh_requests_that_it_may():
    space, pair = regions(a={"flag": 2, "n": 80}, b={"flag": 2, "n": 80}), {"goal": "a", "flag": 1}
    given = []

    def harms(point):
        """Under the pair, and in just enough of the rest to keep goal `a` too near the limit to settle."""
        given.append(under(pair, point) or sum(given) < 0.56 * len(given))
        return given[-1]

    first = [SweepAnswer(point, point.goal == "a") for point in (space[0].point(1), *points(space[1:]))]
    case = Case(space, first, harms)
    assert (pair in case.named, {"goal": "a"} in case.named, case.inquiry.is_settled) == (True, False, True)
    assert len(given) >= 128 + 8


def asked_whole(goals, harms, **options):
    space = regions(**goals)
    return Case(space, answered(points(space), harms), harms, **options)


def test_a_pair_is_named_when_its_value_can_be_neither_named_nor_cleared():
    pair, stray = {"goal": "a", "who": 0}, {"goal": "b", "who": 1, "site": 0}
    case = asked_whole({name: {"who": 6, "site": 4} for name in "ab"}, triggered_by(pair, stray), limit=0.45)
    assert case.outcome == ([pair], True)


@pytest.mark.parametrize(("others", "outcome"), [(46, OPEN), (47, NAMED)])
def test_a_condition_that_was_asked_whole_must_stand_out_from_the_harm_elsewhere(others, outcome):
    """The goals have 7 and 2 * `others` + 1 pairs of terms' values, which share the 0.001."""
    assert (binom.sf(2, 3, 1 / others) <= 0.001 / (2 * others + 8)) == (outcome is NAMED)
    assert one_suspect("111", "1", size=3, others="1".ljust(others, "0")).outcome == outcome


def test_nothing_stands_out_where_all_else_did_harm_too():
    assert one_suspect("1" * 20, "1", size=20, others="1").outcome == OPEN


@pytest.mark.parametrize(
    ("planted", "order"),
    [
        ([{"site": 0}, {"who": 0}], "the larger"),
        ([{"goal": "b"}, {"day": 0}], "the goal"),
        ([{"day": 0}, {"site": 1, "who": 1}], "one term"),
    ],
)
def test_suspects_are_named_in_the_usual_order(planted, order):
    goals = {name: {"who": 4, "site": 3, "day": 3} for name in "abc"}
    assert asked_whole(goals, triggered_by(*planted)).named == planted, order


@pytest.mark.parametrize(("reserve", "outcome"), [(1000, (2, True)), (2, (1, False)), (1, (1, True))])
def test_a_pair_that_was_met_only_beside_a_trigger_is_met_again_if_the_reserve_allows(reserve, outcome):
    space, planted = regions(a={"who": 4, "site": 4, "day": 5}), [{"day": 0}, {"site": 1, "who": 2}]
    harms, hidden = triggered_by(*planted), triggered_by(planted[1])
    first = [point for point in points(space) if not hidden(point) or under(planted[0], point)]
    case = Case(space, answered(first, harms), harms, reserve=reserve)
    assert case.named == planted[:1]
    case.inquiry.look_behind_triggers(case.ask)
    assert case.outcome == (planted[: outcome[0]], outcome[1])
