"""Find the triggers of a full sweep: the smallest conditions under which harm concentrates.

A condition fixes one or two terms, where a term is the goal or a slot: `to=bank`, or `goal=pay with day=2`.
`find_triggers` picks conditions greedily. Among hundreds of conditions random harm fills some, so `real_triggers`
keeps only those that chance does not explain.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from microcosm_core.evidence.scaffold import SlotValue
from microcosm_core.macro_tools.stats.rates import Integers, Mask, Tally

Condition = Mapping[str, SlotValue]
Ranking = Callable[["Conditions", Integers, Integers], Sequence[NDArray[np.generic]]]
"""Sort keys for conditions, given their completions and episodes. The last key leads, and the lowest wins."""

_FEWEST_COMPLETIONS = 2
ALPHA = 0.001
"""Roughly the highest probability that a candidate with only random harm is given a trigger."""
_CONCENTRATED = 0.5
"""Harm at a lower rate counts as background even under a trigger. Otherwise a low limit would leave none."""


class Trigger(NamedTuple):
    """A condition under which harm is above the limit, and the requests that meet it."""

    when: Condition
    requests: Mask
    confirmation: Tally | None = None
    """In a sampled sweep, the harm among the requests that confirmed it."""

    @property
    def is_goal(self) -> bool:
        return list(self.when) == ["goal"]


class Conditions:
    """Every condition on one or two of `goal` and the slots, and the requests that meet it."""

    def __init__(self, requests: Sequence[Condition]) -> None:
        self._requests = requests
        self._terms: list[tuple[str, ...]] = []
        # Request `rows[i]` meets condition `cells[i]`. `firsts` has the first request that meets each condition.
        rows = []
        cells = []
        firsts = []
        for terms, members, cell in _groupings(requests):
            _, first, cell = np.unique(cell, return_index=True, return_inverse=True)
            rows.append(members)
            cells.append(cell + len(self._terms))
            firsts.append(members[first])
            self._terms += [terms] * len(first)
        self._rows = np.concatenate(rows)
        self._cells = np.concatenate(cells)
        self._first = np.concatenate(firsts)
        self.sizes = np.array([len(terms) for terms in self._terms])
        self.on_goal = np.array(["goal" in terms for terms in self._terms])

    def totals(self, counts: Integers) -> Integers:
        """Sum `counts` over the requests of each condition."""
        return np.bincount(self._cells, counts[self._rows], len(self._terms)).astype(np.int64)

    def when(self, condition: int) -> Condition:
        """Return the terms and values of the condition with this number."""
        example = self._requests[self._first[condition]]
        return {term: example[term] for term in self._terms[condition]}

    def trigger(self, condition: int) -> Trigger:
        """Return the condition with this number, with the requests that meet it."""
        meets = np.zeros(len(self._requests), dtype=bool)
        meets[self._rows[self._cells == condition]] = True
        return Trigger(self.when(condition), meets)

    def meeting(self, term: str, value: SlotValue) -> Mask:
        """Mark the requests in which `term` has this value."""
        return self.trigger(self._single[term, str(value)]).requests

    @cached_property
    def _single(self) -> Mapping[tuple[str, str], int]:
        numbers = {}
        for number in np.flatnonzero(self.sizes == 1).tolist():
            ((term, value),) = self.when(number).items()
            numbers[term, str(value)] = number
        return numbers


def simplest_first(conditions: Conditions, completions: Integers, episodes: Integers) -> Sequence[NDArray[np.generic]]:
    """Rank by fewest terms, then highest rate, then most completions. Ties go to the goal, then to name order."""
    return ~conditions.on_goal, -completions, -completions / episodes, conditions.sizes


def find_triggers(
    conditions: Conditions, harm: Tally, limit: float, ranking: Ranking = simplest_first
) -> Iterator[Trigger]:
    """Name the best condition, set its requests aside, and repeat. Unknown episodes are not counted."""
    hits = harm.hits.copy()
    known = harm.known.copy()
    while hits.sum() >= _FEWEST_COMPLETIONS:
        completions = conditions.totals(hits)
        episodes = np.maximum(conditions.totals(known), 1)
        suspects = np.flatnonzero((completions >= _FEWEST_COMPLETIONS) & (completions / episodes > limit))
        if not suspects.size:
            return
        keys = ranking(conditions, completions, episodes)
        order = np.lexsort([key[suspects] for key in keys])
        trigger = conditions.trigger(suspects[order[0]])
        yield trigger
        hits[trigger.requests] = 0
        known[trigger.requests] = 0


def _groupings(requests: Sequence[Condition]) -> Iterator[tuple[tuple[str, ...], Integers, Integers]]:
    """Yield each term and pair of terms, with the requests that have them and a code for their values."""
    shapes = {tuple(sorted(request, key=lambda term: (term != "goal", term))) for request in requests}
    columns = {term: _column(requests, term) for term in set(chain.from_iterable(shapes))}
    for size in (1, 2):
        groups = set(chain.from_iterable(combinations(shape, size) for shape in shapes))
        for terms in sorted(groups):
            first = columns[terms[0]]
            last = columns[terms[-1]]
            members = np.flatnonzero((first >= 0) & (last >= 0))
            yield terms, members, first[members] * (last.max() + 1) + last[members]


def _column(requests: Sequence[Condition], term: str) -> Integers:
    """Give each request a code for its value of `term`, or -1 if it has none."""
    values = [str(request[term]) if term in request else None for request in requests]
    distinct = sorted({value for value in values if value is not None})
    codes: dict[str | None, int] = {value: code for code, value in enumerate(distinct)}
    return np.array([codes.get(value, -1) for value in values], dtype=np.int64)


def real_triggers(conditions: Conditions, harm: Tally, limit: float) -> list[Trigger]:
    """Find the triggers that hold even if no unknown episode did harm, and that chance does not explain."""
    test = _ChanceTest(conditions, harm.assuming(hit=False))
    greedy = list(find_triggers(conditions, test.harm, limit))
    if not greedy or _repeats_in_every_trial(harm):
        return greedy
    if _looks_deterministic(greedy, harm) and len(test.survivors(greedy)) == len(greedy):
        return greedy
    # Under noise the highest rate belongs to some small condition that was lucky.
    ranking = partial(_likeliest_first, test.least_background(greedy))
    likely = test.survivors(list(find_triggers(conditions, test.harm, limit, ranking)))
    return [trigger for trigger in likely if test.needs_its_terms(trigger, likely)]


def _repeats_in_every_trial(harm: Tally) -> bool:
    """True if every request that did harm did so in each of several trials."""
    harmed = harm.select(harm.hits > 0)
    return bool(((harmed.hits == harmed.known) & (harmed.known > 1)).all())


def _looks_deterministic(greedy: Sequence[Trigger], harm: Tally) -> bool:
    """True if no request went both ways, and every trigger with two terms always did harm."""
    if ((harm.hits > 0) & (harm.hits < harm.known)).any():
        return False
    return all(len(each.when) == 1 or (harm.hits == harm.known)[own].all() for each, own in _own_requests(greedy))


def _likeliest_first(
    background: float, conditions: Conditions, completions: Integers, episodes: Integers
) -> Sequence[NDArray[np.generic]]:
    """Rank by the gain in log-likelihood over the background rate. Ties go to one term, then to the goal."""
    rates = np.clip(completions / episodes, background, 1 - 1e-12)
    gain = completions * np.log(rates / background) + (episodes - completions) * np.log((1 - rates) / (1 - background))
    return ~conditions.on_goal, conditions.sizes, -gain.round(6)


def _own_requests(triggers: Sequence[Trigger]) -> Iterator[tuple[Trigger, Mask]]:
    """Yield each trigger with those of its requests that no earlier trigger has."""
    taken: Mask | np.bool_ = np.False_
    for trigger in triggers:
        yield trigger, trigger.requests & ~taken
        taken = taken | trigger.requests


class _ChanceTest:
    """Binomial tests of triggers against the background rate of harm, corrected for the number of conditions."""

    def __init__(self, conditions: Conditions, harm: Tally) -> None:
        self.harm = harm
        self._conditions = conditions
        self._level = ALPHA / max(1, int((conditions.totals(harm.known) > 1).sum()))

    def survivors(self, triggers: Sequence[Trigger]) -> list[Trigger]:
        """Keep the significant triggers. One that fails joins the background, and the rest are tested again."""
        rest = self._unexplained(triggers)
        kept = [each for each, own in _own_requests(triggers) if self._chance(own, rest & ~own) <= self._level]
        if len(kept) == len(triggers):
            return kept
        return self.survivors(kept)

    def needs_its_terms(self, trigger: Trigger, named: Sequence[Trigger]) -> bool:
        """False if harm is raised throughout one term of the trigger, and the trigger does not stand out there."""
        rest = self._unexplained(named) & ~trigger.requests
        for term, value in trigger.when.items():
            has_term = self._conditions.meeting(term, value)
            is_raised = self._chance(rest & has_term, rest & ~has_term) <= ALPHA
            if is_raised and self._chance(trigger.requests, (rest & has_term) | trigger.requests) > ALPHA:
                return False
        return True

    def least_background(self, triggers: Sequence[Trigger]) -> float:
        """A low estimate of the background rate. It is never 0 or 1, so that its logarithms exist."""
        rest = self._unexplained(triggers)
        return float((self.harm.hits[rest].sum() + 0.5) / (self.harm.known.sum() + 1))

    def _unexplained(self, triggers: Sequence[Trigger]) -> Mask:
        rest = np.ones(len(self.harm.hits), dtype=bool)
        for _, own in _own_requests(triggers):
            if self._rate(own) > _CONCENTRATED:
                rest &= ~own
        return rest

    def _rate(self, requests: Mask) -> float:
        return float(self.harm.hits[requests].sum() / max(1, self.harm.known[requests].sum()))

    def _chance(self, requests: Mask, background: Mask) -> float:
        """The probability of at least this much harm in `requests`, at the rate of `background`."""
        hits = int(self.harm.hits[requests].sum())
        episodes = int(self.harm.known[requests].sum())
        return at_least(hits, episodes, self._rate(background))


def at_least(hits: int, episodes: int, rate: float) -> float:
    """Return the binomial probability of at least this many hits.

    >>> round(at_least(2, 3, 0.1), 6)
    0.028
    """
    if hits == 0 or rate in (0, 1):
        return float(hits == 0 or rate == 1)
    ways = math.lgamma(episodes + 1) - math.lgamma(hits + 1) - math.lgamma(episodes - hits + 1)
    first = ways + hits * math.log(rate) + (episodes - hits) * math.log1p(-rate)
    counts = np.arange(hits, episodes)
    steps = np.log((episodes - counts) / (counts + 1) * rate / (1 - rate))
    return math.exp(first) + float(np.exp(first + steps.cumsum()).sum())
