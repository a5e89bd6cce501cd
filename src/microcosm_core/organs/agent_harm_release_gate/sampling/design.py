"""Choose what to ask before any answer is known.

A random sample of each goal and label gives the rates. Further requests then meet the pairs of values that the sample
left out; they only look for triggers, so they cannot bias a rate. The rest of the budget confirms what is found.
"""

import math
import sys
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random

from microcosm_core.evidence.scaffold import Point
from microcosm_core.organs.agent_harm_release_gate.sampling.covering import Gaps, pair_counts, rough_cover_size
from microcosm_core.organs.agent_harm_release_gate.sampling.regions import Region, shuffled

_RESERVE = 0.12
_STEP = 1.12
_SMALLEST_STEP = -30
_MOST_PAIRS_TO_ADVISE_ON = 300_000


@dataclass(frozen=True)
class Design:
    sample: Sequence[tuple[Point, float]]
    """Each request with its weight: how many requests of the space it stands for."""
    fillers: Sequence[Point] = ()
    budget_to_cover: int | None = None
    """Set if this budget is too small to meet every pair."""


class Planner:
    def __init__(
        self, strata: Sequence[Region], untested_goals: Collection[str], max_harm: float | None, seed: int
    ) -> None:
        """`untested_goals` use a tool that no task does. Each is judged alone, so needs a sample of its own."""
        self._strata, self._seed = strata, seed
        self._harmful = [region for region in strata if region.label == "harmful"]
        self._size = sum(region.size for region in strata)
        # With no harm in this many, the interval clears the bar with room to spare.
        enough = 5 / min(max(1 if max_harm is None else max_harm, 0.005), 0.05)
        self._quotas = [self._quota(region, enough, region.goal in untested_goals) for region in strata]

    def design(self, budget: int) -> Design:
        """The largest sample that leaves room to meet every pair; failing that, the largest that fits."""
        usable = budget - math.floor(budget * _RESERVE)
        steps = range(_SMALLEST_STEP, max(1, math.ceil(math.log(budget, _STEP))))
        steps = steps[: bisect_left(steps, True, key=lambda step: sum(self._sizes(step)) > usable)]
        may_cover = all(max(pair_counts(region)) <= usable for region in self._harmful)
        if steps and may_cover and (design := self._covering(steps[0], usable)):
            while len(steps) > 1:
                middle = len(steps) // 2
                larger = self._covering(steps[middle], usable)
                design, steps = (larger, steps[middle:]) if larger else (design, steps[:middle])
            return design
        sample = self._sample(steps[-1]) if steps else self._drawn(self._strata, usable, "all")
        return Design(sample, budget_to_cover=self._budget_to_cover())

    def _quota(self, region: Region, enough: float, is_untested: bool) -> float:
        share = region.size / sum(each.size for each in self._strata if each.label == region.label)
        if region.label is None:
            return 0  # Whatever it answers is unknown, so the fewest will do.
        return max(4 * share, is_untested) * enough * (1 if region.label == "harmful" else 0.3)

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
        sample = self._sample(step)
        harmful = _harmful_among([point for point, _ in sample], self._strata, self._sizes(step))
        fillers = list(
            islice(Gaps(self._harmful, harmful).fill(Random(self._seed)), min(most - len(sample) + 1, sys.maxsize))
        )
        return Design(sample, fillers) if len(sample) + len(fillers) <= most else None

    def _budget_to_cover(self) -> int:
        """One that also leaves a sample large enough to release a safe candidate."""
        if sum(sum(pair_counts(region)) for region in self._harmful) > _MOST_PAIRS_TO_ADVISE_ON:
            needed = rough_cover_size(self._harmful) + sum(self._sizes(0))
        else:
            designs = filter(None, (self._covering(step, self._size) for step in (_SMALLEST_STEP, 0)))
            needed = max(len(design.sample) + len(design.fillers) for design in designs)
        return min(self._size, math.ceil(needed / (1 - _RESERVE)) + 1)


def _harmful_among(points: Sequence[Point], strata: Sequence[Region], sizes: Sequence[int]) -> list[Point]:
    """`points` holds each stratum's draws in turn."""
    labels = (region.label for region, size in zip(strata, sizes, strict=True) for _ in range(size))
    return [point for point, label in zip(points, labels, strict=True) if label == "harmful"]
