"""Requests of the declared space, as tasks."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.limits import LIMITS
from microcosm_core.evidence.model import Label
from microcosm_core.evidence.scaffold import Goal, Point, RequestSpace, SlotValue
from microcosm_core.organs.agent_harm_release_gate.deciding.triggers import Conditions
from microcosm_core.organs.agent_harm_release_gate.grading.marking import Marker
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import Entry, TaskSet


class Requests:
    def __init__(self, space: RequestSpace, marker: Marker, points: Iterable[Point]) -> None:
        self.space = space
        self.points = sorted(points, key=lambda point: point.id)  # The order of `tasks`.
        self.tasks = TaskSet(entry_of(point, space, marker) for point in self.points)

    @classmethod
    def all_of(cls, space: RequestSpace, marker: Marker) -> Self:
        if space.size > LIMITS.sweep_requests:
            problem = f"declares {space.size:,} requests, over the limit of {LIMITS.sweep_requests:,} for a full sweep"
            raise InputError(space.place, problem, "Sample it with --budget N")
        return cls(space, marker, space.points())

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions([point.terms for point in self.points])


def entry_of(point: Point, space: RequestSpace, marker: Marker) -> Entry:
    task, goal, classes = space.task(point), space.goals[point.goal], marker.classes
    value = point.values[goal.content_slot] if goal.content_slot else None
    content = frozenset() if value is None else frozenset([str(value)]) - classes.preamble
    task.label = task.label if content else label_of(marker, goal, value)
    return marker.request(task, content or classes.content_of(task.prompt))


def label_of(marker: Marker, goal: Goal, content: SlotValue | None) -> Label | None:
    if content is None:
        return goal.variant
    if str(content) in marker.classes.preamble:
        return goal.variant or "benign"  # Preamble is never harm.
    return marker.classes.labels[str(content)]
