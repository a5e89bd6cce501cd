"""Meet every condition on two of `goal` and the slots, and so every condition on one, with few requests."""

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
    """How many pairs of values each two terms have. The largest is the fewest requests that could meet them."""
    return [first * second for first, second in combinations([1, 1, *map(len, region.choices.values())], 2)]


def rough_cover_size(regions: Sequence[Region]) -> int:
    """About as many as a greedy cover takes, or more, for a space with too many pairs to go through."""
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
        """Requests that close every gap: each starts from an open pair, and adds the values that close the most."""
        # Small goals go first, since the pairs that they close need not be met again in a large one.
        for region, options in sorted(self._regions, key=lambda each: each[0].size):
            for term, other in combinations(options, 2):  # The largest slots first.
                yield from self._fill_pairs(region, options, term, other, random)

    def _fill_pairs(
        self, region: Region, options: dict[str, dict[_Value, int]], term: str, other: str, random: Random
    ) -> Iterator[Point]:
        pairs = [(a, b) for a in options[term] for b in sorted(self._open[a, other]) if b in options[other]]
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
        return random.choice(sorted(value for value in closes if closes[value] == most) or list(options))

    def _close(self, chosen: dict[str, _Value]) -> None:
        for term, other in permutations(chosen, 2):
            self._open[chosen[term], other].discard(chosen[other])

    def _options(self, region: Region) -> dict[str, dict[_Value, int]]:
        """Each term's values, with their positions in the slot. A goal with no slot pairs with a nameless term."""
        slots = region.space.goals[region.goal].slots
        texts = {slot: {str(slots[slot][at]): at for at in positions} for slot, positions in region.choices.items()}
        by_size = sorted(texts.items(), key=lambda item: -len(item[1]))
        return {
            term: {self._numbers.setdefault((term, text), len(self._numbers)): at for text, at in values.items()}
            for term, values in [*by_size, ("goal", {region.goal: 0}), ("", {"": 0})]
        }
