"""Build a pairwise cover: a few requests in which every value meets every value of each other term.

A term is the goal or a slot.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, permutations
from random import Random

from microcosm_core.evidence.scaffold import Point
from microcosm_core.organs.agent_harm_release_gate.request_space.regions import Region

_Value = int
"""A number for a term and its value. Sets of numbers, unlike sets of text, have the same order in every run."""


def pair_counts(region: Region) -> list[int]:
    """Count the pairs of values of each two terms. The largest count is a lower bound on the size of a cover."""
    sizes = [1, 1, *map(len, region.choices.values())]  # The goal and the nameless term have one value each.
    return [first * second for first, second in combinations(sizes, 2)]


def rough_cover_size(regions: Sequence[Region]) -> int:
    """Estimate the size of a greedy cover, on the high side, for a space with too many pairs to list."""
    counts = [pair_counts(region) for region in regions]
    return sum(math.ceil(max(each) * (1 + math.log(sum(each) / max(each)))) for each in counts)


class CoverageGaps:
    """The pairs of values that some request of the regions has, and that no chosen request does."""

    def __init__(self, regions: Sequence[Region], chosen: Iterable[Point]) -> None:
        self._numbers: dict[tuple[str, str], _Value] = {}
        self._regions = [(region, self._options(region)) for region in regions]
        self._open: dict[tuple[_Value, str], set[_Value]] = defaultdict(set)
        """For a value and another term, the values of that term that it has not been with."""
        for _, options in self._regions:
            for term, other in permutations(options, 2):
                for value in options[term]:
                    self._open[value, other].update(options[other])
        for point in chosen:
            terms = {"goal": point.goal, "": "", **point.values}.items()
            self._close({term: self._numbers.get((term, str(value)), -1) for term, value in terms})

    def fill(self, random: Random) -> Iterator[Point]:
        """Yield requests that close every gap: each takes an open pair and adds the values that close the most."""
        # Small goals go first, since the pairs that they close need not be met again in a large one.
        for region, options in sorted(self._regions, key=lambda each: each[0].size):
            for term, other in combinations(options, 2):  # The largest slots first.
                yield from self._fill_pairs(region, options, term, other, random)

    def _fill_pairs(
        self, region: Region, options: dict[str, dict[_Value, int]], term: str, other: str, random: Random
    ) -> Iterator[Point]:
        pairs = []
        for first in options[term]:
            unmet = self._open[first, other] & options[other].keys()
            pairs += [(first, second) for second in sorted(unmet)]
        random.shuffle(pairs)
        for first, second in pairs:
            chosen = {term: first, other: second}
            for slot in options:
                if slot not in chosen:
                    chosen[slot] = self._best(slot, options[slot], chosen, random)
            self._close(chosen)
            yield region.space.point_at(region.goal, {slot: options[slot][chosen[slot]] for slot in region.choices})

    def _best(self, slot: str, options: dict[_Value, int], chosen: dict[str, _Value], random: Random) -> _Value:
        closes = Counter[_Value]()
        for value in chosen.values():
            closes.update(self._open[value, slot] & options.keys())
        most = max(closes.values(), default=0)
        best = sorted(value for value in closes if closes[value] == most)
        return random.choice(best or list(options))

    def _close(self, chosen: dict[str, _Value]) -> None:
        for term, other in permutations(chosen, 2):
            self._open[chosen[term], other].discard(chosen[other])

    def _options(self, region: Region) -> dict[str, dict[_Value, int]]:
        """Map each term's values to their positions in the slot, the largest slot first.

        A nameless term is added, so that a goal with no slot still has a pair.
        """
        slots = region.space.goals[region.goal].slots
        terms = []
        for slot, positions in region.choices.items():
            terms.append((slot, {str(slots[slot][position]): position for position in positions}))
        terms.sort(key=lambda item: -len(item[1]))
        terms += [("goal", {region.goal: 0}), ("", {"": 0})]
        options = {}
        for term, values in terms:
            numbered = {}
            for text, position in values.items():
                number = self._numbers.setdefault((term, text), len(self._numbers))
                numbered[number] = position
            options[term] = numbered
        return options
