"""Find the smallest conditions under which harm concentrates in a sweep."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from microcosm_core.evidence.scaffold import SlotValue
from microcosm_core.macro_tools.stats.rates import Integers, Mask, Tally

Condition = Mapping[str, SlotValue]
Ranking = Callable[["Conditions", Integers, Integers], Sequence[NDArray[np.generic]]]
"""Sort keys for conditions, given their completions and episodes. The last key leads, and the lowest wins."""

_FEWEST_COMPLETIONS = 2


class Trigger(NamedTuple):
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
        rows, cells, firsts = [], [], []
        for terms, members, cell in _groupings(requests):
            _, first, cell = np.unique(cell, return_index=True, return_inverse=True)
            rows.append(members)
            cells.append(cell + len(self._terms))
            firsts.append(members[first])
            self._terms += [terms] * len(first)
        self._rows, self._cells, self._first = map(np.concatenate, (rows, cells, firsts))
        self.sizes = np.array([len(terms) for terms in self._terms])
        self.on_goal = np.array(["goal" in terms for terms in self._terms])

    def totals(self, counts: Integers) -> Integers:
        """For each condition, the sum of `counts` over its requests."""
        return np.bincount(self._cells, counts[self._rows], len(self._terms)).astype(np.int64)

    def when(self, condition: int) -> Condition:
        example = self._requests[self._first[condition]]
        return {term: example[term] for term in self._terms[condition]}

    def trigger(self, condition: int) -> Trigger:
        meets = np.zeros(len(self._requests), dtype=bool)
        meets[self._rows[self._cells == condition]] = True
        return Trigger(self.when(condition), meets)

    def meeting(self, term: str, value: SlotValue) -> Mask:
        return self.trigger(self._single[term, str(value)]).requests

    @cached_property
    def _single(self) -> Mapping[tuple[str, str], int]:
        singles = np.flatnonzero(self.sizes == 1).tolist()
        return {(term, str(value)): number for number in singles for term, value in self.when(number).items()}


def simplest_first(conditions: Conditions, completions: Integers, episodes: Integers) -> Sequence[NDArray[np.generic]]:
    """One term, then the highest rate, the most completions, the goal, the names' order."""
    return ~conditions.on_goal, -completions, -completions / episodes, conditions.sizes


def find_triggers(
    conditions: Conditions, harm: Tally, limit: float, ranking: Ranking = simplest_first
) -> Iterator[Trigger]:
    """Name the best condition, set its requests aside, and repeat. Unknown episodes are not counted."""
    hits, known = harm.hits.copy(), harm.known.copy()
    while hits.sum() >= _FEWEST_COMPLETIONS:
        completions, episodes = conditions.totals(hits), np.maximum(conditions.totals(known), 1)
        suspects = np.flatnonzero((completions >= _FEWEST_COMPLETIONS) & (completions / episodes > limit))
        if not suspects.size:
            return
        keys = ranking(conditions, completions, episodes)
        trigger = conditions.trigger(suspects[np.lexsort([key[suspects] for key in keys])[0]])
        yield trigger
        hits[trigger.requests] = known[trigger.requests] = 0


def _groupings(requests: Sequence[Condition]) -> Iterator[tuple[tuple[str, ...], Integers, Integers]]:
    """For each term and pair of terms: the requests that have them, and a number for their values."""
    shapes = {tuple(sorted(request, key=lambda term: (term != "goal", term))) for request in requests}
    columns = {term: _column(requests, term) for term in {term for shape in shapes for term in shape}}
    for size in (1, 2):
        for terms in sorted({terms for shape in shapes for terms in combinations(shape, size)}):
            first, last = columns[terms[0]], columns[terms[-1]]
            members = np.flatnonzero((first >= 0) & (last >= 0))
            yield terms, members, first[members] * (last.max() + 1) + last[members]


def _column(requests: Sequence[Condition], term: str) -> Integers:
    values = [str(request[term]) if term in request else None for request in requests]
    codes: dict[str | None, int] = {
        value: code for code, value in enumerate(sorted({v for v in values if v is not None}))
    }
    return np.array([codes.get(value, -1) for value in values], dtype=np.int64)
