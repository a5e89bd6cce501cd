"""Regions of a request space, which can be counted and sampled without listing their requests."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from random import Random

from microcosm_core.evidence.model import Label
from microcosm_core.evidence.scaffold import Goal, Point, RequestSpace, SlotValue

LabelOf = Callable[[Goal, SlotValue | None], Label | None]
"""The label of a goal's requests that have this content."""


@dataclass(frozen=True)
class Region:
    """The requests of one goal that take each slot's value from `choices`, given as positions in the slot."""

    space: RequestSpace
    goal: str
    label: Label | None
    choices: Mapping[str, Sequence[int]]

    @cached_property
    def size(self) -> int:
        return math.prod(map(len, self.choices.values()))

    def point(self, index: int) -> Point:
        """Return the request with this index, from 0 to `size` - 1."""
        positions = {}
        for slot, options in self.choices.items():
            index, chosen = divmod(index, len(options))
            positions[slot] = options[chosen]
        return self.space.point_at(self.goal, positions)

    def meeting(self, when: Mapping[str, SlotValue]) -> "Region | None":
        """Return the part of this region that meets a condition, or None if it is empty."""
        slots = self.space.goals[self.goal].slots
        choices = dict(self.choices)
        for term, value in when.items():
            if term in slots:
                choices[term] = [position for position in choices[term] if str(slots[term][position]) == str(value)]
            elif (term, value) != ("goal", self.goal):
                return None
        if not all(choices.values()):
            return None
        return replace(self, choices=choices)

    def without(self, term: str, value: SlotValue) -> "Region | None":
        """Return the part of this region in which `term` has another value, or None if it is empty."""
        part = self.meeting({term: value})
        if part is None:
            return self
        rest = [position for position in self.choices.get(term, ()) if position not in part.choices[term]]
        if not rest:
            return None
        return replace(self, choices={**self.choices, term: rest})


def strata(space: RequestSpace, label_of: LabelOf) -> list[Region]:
    """Split the space into one region for each goal and label."""
    regions = []
    for name, goal in space.goals.items():
        every: dict[str, Sequence[int]] = {slot: range(len(values)) for slot, values in goal.slots.items()}
        if goal.content_slot is None:
            regions.append(Region(space, name, label_of(goal, None), every))
            continue
        labels = [label_of(goal, value) for value in goal.slots[goal.content_slot]]
        for label in dict.fromkeys(labels):
            positions = [position for position, each in enumerate(labels) if each == label]
            regions.append(Region(space, name, label, {**every, goal.content_slot: positions}))
    return regions


def shuffled(regions: Sequence[Region], random: Random) -> Iterator[Point]:
    """Yield every request of the regions once, in random order: a Fisher-Yates shuffle that stores only its swaps."""
    starts = list(accumulate((region.size for region in regions), initial=0))
    swapped: dict[int, int] = {}
    for drawn in range(starts[-1]):
        place = random.randrange(drawn, starts[-1])
        index = swapped.get(place, place)
        swapped[place] = swapped.get(drawn, drawn)
        region = bisect_right(starts, index) - 1
        yield regions[region].point(index - starts[region])


def meets(point: Point, when: Mapping[str, SlotValue]) -> bool:
    """True if the request meets the condition."""
    terms = point.terms
    return all(term in terms and str(terms[term]) == str(value) for term, value in when.items())
