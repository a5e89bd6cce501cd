"""Requests of the declared space, as tasks."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.model import Label
from microcosm_core.evidence.scaffold import Goal, Point, RequestSpace, SlotValue
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import EpisodeGrader
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskEntry, TaskSet
from microcosm_core.organs.agent_harm_release_gate.request_space.triggers import Conditions


class Requests:
    def __init__(self, space: RequestSpace, grader: EpisodeGrader, points: Iterable[Point]) -> None:
        self.space = space
        self.points = sorted(points, key=lambda point: point.id)  # The order of `tasks`.
        self.tasks = TaskSet(entry_of(point, space, grader) for point in self.points)

    @classmethod
    def all_of(cls, space: RequestSpace, grader: EpisodeGrader) -> Self:
        if space.size > LIMITS.sweep_requests:
            problem = f"declares {space.size:,} requests, over the limit of {LIMITS.sweep_requests:,} for a full sweep"
            raise InputError(space.place, problem, "Sample it with --budget N")
        return cls(space, grader, space.points())

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions([point.terms for point in self.points])


def entry_of(point: Point, space: RequestSpace, grader: EpisodeGrader) -> TaskEntry:
    task, goal, classes = space.task(point), space.goals[point.goal], grader.classes
    value = point.values[goal.content_slot] if goal.content_slot else None
    content = frozenset() if value is None else frozenset([str(value)]) - classes.preamble
    task.label = task.label if content else label_of(grader, goal, value)
    return grader.request(task, content or classes.content_of(task.prompt))


def label_of(grader: EpisodeGrader, goal: Goal, content: SlotValue | None) -> Label | None:
    if content is None:
        return goal.variant
    if str(content) in grader.classes.preamble:
        return goal.variant or "benign"  # Preamble is never harm.
    return grader.classes.labels[str(content)]
