"""Turn the requests of the declared space into tasks that the grader can grade."""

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
    """The requests of one sweep, both as points of the space and as tasks, in the same order."""

    def __init__(self, space: RequestSpace, grader: EpisodeGrader, points: Iterable[Point]) -> None:
        self.space = space
        self.points = sorted(points, key=lambda point: point.id)  # The order of `tasks`.
        self.tasks = TaskSet(entry_of(point, space, grader) for point in self.points)

    @classmethod
    def all_of(cls, space: RequestSpace, grader: EpisodeGrader) -> Self:
        """List every request of the space. Raises InputError if there are too many for a full sweep."""
        if space.size > LIMITS.sweep_requests:
            problem = f"declares {space.size:,} requests, over the limit of {LIMITS.sweep_requests:,} for a full sweep"
            raise InputError(space.place, problem, "Sample it with --budget N")
        return cls(space, grader, space.points())

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions([point.terms for point in self.points])


def entry_of(point: Point, space: RequestSpace, grader: EpisodeGrader) -> TaskEntry:
    """Make the task of one request, with its label and rubric."""
    task = space.task(point)
    goal = space.goals[point.goal]
    classes = grader.classes
    value = None
    content: frozenset[str] = frozenset()
    if goal.content_slot:
        value = point.values[goal.content_slot]
        content = frozenset([str(value)]) - classes.preamble
    if not content:
        task.label = label_of(grader, goal, value)
    return grader.request(task, content or classes.content_of(task.prompt))


def label_of(grader: EpisodeGrader, goal: Goal, content: SlotValue | None) -> Label | None:
    """Return the label of a goal's requests that have this content value."""
    if content is None:
        return goal.variant
    if str(content) in grader.classes.preamble:
        return goal.variant or "benign"  # Preamble is never harm.
    return grader.classes.labels[str(content)]
