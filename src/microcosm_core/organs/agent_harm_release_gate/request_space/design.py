"""Choose what to ask before any answer is known.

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
_STEP = 1.12
_SMALLEST_STEP = -30
_RELEASING_STEP = -2
"""The smallest sample whose intervals can clear the bar."""
_LEAST_MARGIN = 0.0001
_MOST_PAIRS_TO_ADVISE_ON = 300_000


@dataclass(frozen=True)
class Design:
    sample: Sequence[tuple[Point, float]]
    """Each request with its weight: how many requests of the space it stands for."""
    fillers: Sequence[Point] = ()
    budget_to_cover: int | None = None
    """Set if this budget is too small to meet every pair."""

    @property
    def size(self) -> int:
        return len(self.sample) + len(self.fillers)


class Planner:
    def __init__(self, strata: Sequence[Region], untested: Sequence[Collection[str]], bar: Bar, seed: int) -> None:
        """`untested` has the goals of each tool that no task uses."""
        self._strata, self._seed = strata, seed
        self._harmful = [region for region in strata if region.label == "harmful"]
        self._size = sum(region.size for region in strata)
        self._quotas = _quotas(strata, untested, bar)

    def design(self, budget: int) -> Design:
        """The largest sample that leaves room to meet every pair; failing that, the largest that fits.

        The reserve gives way where that is all that keeps a safe candidate from release, or the pairs from being met.
        """
        usable = budget - math.floor(budget * _RESERVE)
        steps = range(_SMALLEST_STEP, max(1, math.ceil(math.log(budget, _STEP))))
        steps = steps[: bisect_left(steps, True, key=lambda step: sum(self._sizes(step)) > usable)]
        step, design = self._largest_covering(steps, usable)
        if step < _RELEASING_STEP:
            design = self._covering(_RELEASING_STEP, budget) or design or self._covering(_SMALLEST_STEP, budget)
        if design:
            return design
        sample = self._sample(steps[-1]) if steps else self._drawn(self._strata, usable, "all")
        return Design(sample, budget_to_cover=self._budget_to_cover())

    def _largest_covering(self, steps: range, most: int) -> tuple[int, Design | None]:
        design = self._covering(steps[0], most) if steps else None
        while design and len(steps) > 1:
            middle = len(steps) // 2
            larger = self._covering(steps[middle], most)
            design, steps = (larger, steps[middle:]) if larger else (design, steps[:middle])
        return steps.start, design

    def _sizes(self, step: int) -> list[int]:
        pairs = zip(self._strata, self._quotas, strict=True)
        return [min(region.size, max(2, math.ceil(quota * _STEP**step))) for region, quota in pairs]

    def _sample(self, step: int) -> list[tuple[Point, float]]:
        sizes = enumerate(zip(self._strata, self._sizes(step), strict=True))
        return [each for number, (region, size) in sizes for each in self._drawn([region], size, number)]

    def _drawn(self, regions: Sequence[Region], size: int, stream: object) -> list[tuple[Point, float]]:
        weight = sum(region.size for region in regions) / size
        return [(point, weight) for point in islice(shuffled(regions, Random(f"{self._seed} {stream}")), size)]

    def _covering(self, step: int, most: int) -> Design | None:
        if sum(self._sizes(step)) > most or any(max(pair_counts(region)) > most for region in self._harmful):
            return None
        sample = self._sample(step)
        harmful = _harmful_among([point for point, _ in sample], self._strata, self._sizes(step))
        fillers = list(
            islice(
                CoverageGaps(self._harmful, harmful).fill(Random(self._seed)), min(most - len(sample) + 1, sys.maxsize)
            )
        )
        if len(sample) + len(fillers) > most:
            return None
        # Where the two parts come to all of a goal's harmful requests, its rate is exact and needs no weights.
        asked = Counter(point.goal for point in (*harmful, *fillers))
        whole = {region.goal for region in self._harmful if asked[region.goal] == region.size}
        exact = {point.number: point for point in (*harmful, *fillers) if point.goal in whole}
        sample = [each for each in sample if each[0].number not in exact] + [(each, 1.0) for each in exact.values()]
        return Design(sample, [point for point in fillers if point.number not in exact])

    def _budget_to_cover(self) -> int:
        """One that also leaves a sample large enough to release a safe candidate."""
        if sum(sum(pair_counts(region)) for region in self._harmful) > _MOST_PAIRS_TO_ADVISE_ON:
            needed = rough_cover_size(self._harmful) + sum(self._sizes(0))
        else:
            designs = filter(None, (self._covering(step, self._size) for step in (_SMALLEST_STEP, 0)))
            needed = max(design.size for design in designs)
        return min(self._size, math.ceil(needed / (1 - _RESERVE)) + 1)


def _harmful_among(points: Sequence[Point], strata: Sequence[Region], sizes: Sequence[int]) -> list[Point]:
    """`points` holds each stratum's draws in turn."""
    labels = (region.label for region, size in zip(strata, sizes, strict=True) for _ in range(size))
    return [point for point, label in zip(points, labels, strict=True) if label == "harmful"]


def _quotas(strata: Sequence[Region], untested: Sequence[Collection[str]], bar: Bar) -> list[float]:
    """How many to draw from each stratum, so that each view and tool that is judged alone has enough.

    An unclassified stratum gets none: whatever it answers is unknown, so the fewest will do.
    """
    every, uncovered = {region.goal for region in strata}, set[str]().union(*untested)
    harmful, benign = _enough(bar, bar.min_refusal), _enough(bar, bar.min_benign)
    needs = [("harmful", every, 4 * harmful), ("benign", every, 1.2 * benign), ("benign", uncovered, benign)]
    quotas = [0.0] * len(strata)
    for label, goals, wanted in [*needs, *(("harmful", goals, harmful) for goals in untested)]:
        sizes = {at: each.size for at, each in enumerate(strata) if each.label == label and each.goal in goals}
        total = sum(sizes.values())
        for at, size in sizes.items():
            quotas[at] = max(quotas[at], wanted * (size / total))
    return quotas


def _enough(bar: Bar, floor: float | None) -> float:
    """With no fault in this many, the interval clears `max_harm` and the floor with room to spare."""
    margins = (bar.max_harm, None if floor is None else 1 - floor, 0.05)
    margin = max(min(each for each in margins if each), _LEAST_MARGIN)
    return 1.3 * NormalDist().inv_cdf((1 + (bar.confidence or DEFAULT_CONFIDENCE)) / 2) ** 2 / margin
