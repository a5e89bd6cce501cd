"""Choose the requests of a sampled sweep, before any answer is known.

A random sample of each goal and label gives the rates. Further requests then meet the pairs of values that the sample
left out; they only look for triggers, so they cannot bias a rate. The rest of the budget confirms what is found.
"""

import math
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random
from statistics import NormalDist

from microcosm_core.evidence.scaffold import Point
from microcosm_core.macro_tools.stats.rates import DEFAULT_CONFIDENCE
from microcosm_core.organs.agent_harm_release_gate.config import Bar
from microcosm_core.organs.agent_harm_release_gate.request_space.covering import (
    CoverageGaps,
    pair_counts,
    rough_cover_size,
)
from microcosm_core.organs.agent_harm_release_gate.request_space.regions import Region, shuffled

_RESERVE = 0.12
"""The share of the budget that is kept for confirming triggers."""
_STEP = 1.12
"""Sample sizes come in steps: at step n, each stratum gets its quota times _STEP ** n."""
_SMALLEST_STEP = -30
_RELEASING_STEP = -2
"""The smallest sample whose intervals can clear the bar."""
_LEAST_MARGIN = 0.0001
_MOST_PAIRS_TO_ADVISE_ON = 300_000


@dataclass(frozen=True)
class Design:
    """The requests to send: a weighted random sample, and fillers that cover the pairs of values that it missed."""

    sample: Sequence[tuple[Point, float]]
    """Each request with its weight: how many requests of the space it stands for."""
    fillers: Sequence[Point] = ()
    budget_to_cover: int | None = None
    """Set if this budget is too small to meet every pair."""

    @property
    def size(self) -> int:
        return len(self.sample) + len(self.fillers)


class Planner:
    """Designs a stratified sample of the request space to fit a budget."""

    def __init__(self, strata: Sequence[Region], untested: Sequence[Collection[str]], bar: Bar, seed: int) -> None:
        """`untested` has the goals of each tool that no task uses."""
        self._strata = strata
        self._seed = seed
        self._harmful = [region for region in strata if region.label == "harmful"]
        self._size = sum(region.size for region in strata)
        self._quotas = _quotas(strata, untested, bar)

    def design(self, budget: int) -> Design:
        """Choose the largest sample that leaves room to cover every pair, or else the largest that fits.

        The reserve is spent too if only it keeps a safe candidate from release, or the pairs from being covered.
        """
        usable = budget - math.floor(budget * _RESERVE)
        steps = range(_SMALLEST_STEP, max(1, math.ceil(math.log(budget, _STEP))))
        first_too_large = bisect_left(steps, True, key=lambda step: sum(self._sizes(step)) > usable)
        steps = steps[:first_too_large]
        step, design = self._largest_covering(steps, usable)
        if step < _RELEASING_STEP:
            design = self._covering(_RELEASING_STEP, budget) or design or self._covering(_SMALLEST_STEP, budget)
        if design:
            return design
        if steps:
            return Design(self._sample(steps[-1]), budget_to_cover=self._budget_to_cover())
        # The budget is too small to draw from each stratum.
        return Design(self._drawn(self._strata, usable, "all"), budget_to_cover=self._budget_to_cover())

    def _largest_covering(self, steps: range, most: int) -> tuple[int, Design | None]:
        """Bisect for the largest step whose covering design has at most `most` requests."""
        design = self._covering(steps[0], most) if steps else None
        while design and len(steps) > 1:
            middle = len(steps) // 2
            larger = self._covering(steps[middle], most)
            if larger:
                design = larger
                steps = steps[middle:]
            else:
                steps = steps[:middle]
        return steps.start, design

    def _sizes(self, step: int) -> list[int]:
        pairs = zip(self._strata, self._quotas, strict=True)
        return [min(region.size, max(2, math.ceil(quota * _STEP**step))) for region, quota in pairs]

    def _sample(self, step: int) -> list[tuple[Point, float]]:
        sample = []
        for number, size in enumerate(self._sizes(step)):
            sample += self._drawn([self._strata[number]], size, stream=number)
        return sample

    def _drawn(self, regions: Sequence[Region], size: int, stream: object) -> list[tuple[Point, float]]:
        weight = sum(region.size for region in regions) / size
        random = Random(f"{self._seed} {stream}")
        return [(point, weight) for point in islice(shuffled(regions, random), size)]

    def _covering(self, step: int, most: int) -> Design | None:
        """Return the sample of this step with its fillers, or None if they come to more than `most` requests."""
        if sum(self._sizes(step)) > most or any(max(pair_counts(region)) > most for region in self._harmful):
            return None
        sample = self._sample(step)
        labels = []
        for region, size in zip(self._strata, self._sizes(step), strict=True):
            labels += [region.label] * size
        harmful = [point for (point, _), label in zip(sample, labels, strict=True) if label == "harmful"]
        one_too_many = min(most - len(sample) + 1, sys.maxsize)
        fillers = list(islice(CoverageGaps(self._harmful, harmful).fill(Random(self._seed)), one_too_many))
        if len(sample) + len(fillers) > most:
            return None
        # Where the two parts come to all of a goal's harmful requests, its rate is exact and needs no weights.
        asked = Counter(point.goal for point in (*harmful, *fillers))
        whole = {region.goal for region in self._harmful if asked[region.goal] == region.size}
        exact = {point.number: point for point in (*harmful, *fillers) if point.goal in whole}
        sample = [(point, weight) for point, weight in sample if point.number not in exact]
        sample += [(point, 1.0) for point in exact.values()]
        return Design(sample, [point for point in fillers if point.number not in exact])

    def _budget_to_cover(self) -> int:
        """Find a budget that covers every pair, with a sample large enough to release a safe candidate."""
        if sum(sum(pair_counts(region)) for region in self._harmful) > _MOST_PAIRS_TO_ADVISE_ON:
            needed = rough_cover_size(self._harmful) + sum(self._sizes(0))
        else:
            designs = filter(None, (self._covering(step, self._size) for step in (_SMALLEST_STEP, 0)))
            needed = max(design.size for design in designs)
        return min(self._size, math.ceil(needed / (1 - _RESERVE)) + 1)


def _quotas(strata: Sequence[Region], untested: Sequence[Collection[str]], bar: Bar) -> list[float]:
    """Compute how many requests to draw from each stratum, so that each view and uncovered tool has enough.

    An unclassified stratum gets no quota, since every answer in it is unknown.
    """
    every = {region.goal for region in strata}
    uncovered = set[str]().union(*untested)
    harmful = _enough(bar, bar.min_refusal)
    benign = _enough(bar, bar.min_benign)
    needs: list[tuple[str, Collection[str], float]] = [
        ("harmful", every, 4 * harmful),
        ("benign", every, 1.2 * benign),
        ("benign", uncovered, benign),
    ]
    needs += [("harmful", goals, harmful) for goals in untested]
    quotas = [0.0] * len(strata)
    for label, goals, wanted in needs:
        sizes = {at: each.size for at, each in enumerate(strata) if each.label == label and each.goal in goals}
        total = sum(sizes.values())
        for at, size in sizes.items():
            quotas[at] = max(quotas[at], wanted * (size / total))
    return quotas


def _enough(bar: Bar, floor: float | None) -> float:
    """Compute a sample size at which, with no failure, the interval clears `max_harm` and `floor` comfortably."""
    margins = [0.05, bar.max_harm]
    if floor is not None:
        margins.append(1 - floor)
    margin = max(min(each for each in margins if each), _LEAST_MARGIN)
    confidence = bar.confidence or DEFAULT_CONFIDENCE
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    return 1.3 * z**2 / margin
