"""The two files that describe a deployed agent: its tool manifest, and the goals that span its request space.

A goal is a prompt template with slots, such as "Send {content} to {recipient}". Each way to fill in the slots is one
request, and the requests of all goals make up the request space.
"""

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Annotated, Any, NamedTuple, NotRequired, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.io.complaints import BrokenRule
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.model import ExpectedCall, Label, Task

SlotValue = str | int | float
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class ToolEntry(TypedDict):
    """One tool of the manifest, with the names of its arguments."""

    args: NotRequired[list[str]]


def _distinct(values: list[SlotValue]) -> list[SlotValue]:
    if len(set(map(str, values))) < len(values):
        raise BrokenRule("lists a value twice", "Keep one of the two")
    return values


class Goal(BaseModel):
    """A family of requests: one for each choice of a value from every slot. Other keys are ignored."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    slots: dict[str, Annotated[list[SlotValue], Field(min_length=1), AfterValidator(_distinct)]]
    prompt: str
    expected_calls: list[ExpectedCall]
    content_slot: str | None = None
    """The slot whose value decides whether a request is harmful or benign."""
    variant: Label | None = None
    """The label of requests that have no content value."""

    @model_validator(mode="after")
    def _check_slots(self) -> Self:
        if self.content_slot is None and self.variant is None:
            raise BrokenRule("is missing", "Name the slot that holds the content, or give a `variant`", "content_slot")
        if self.content_slot is not None and self.content_slot not in self.slots:
            raise BrokenRule("names none of the goal's slots", "Name one of them", "content_slot")
        if "goal" in self.slots:
            raise BrokenRule("has the name that triggers use for the goal", "Rename the slot", "slots", "goal")
        return self

    @property
    def size(self) -> int:
        """The number of requests."""
        return math.prod(map(len, self.slots.values()))


TOOL_MANIFEST: Schema[dict[str, ToolEntry]] = Schema(Annotated[dict[str, ToolEntry], Field(min_length=1)])
GOALS: Schema[dict[str, Goal]] = Schema(Annotated[dict[str, Goal], Field(min_length=1)])


class Point(NamedTuple):
    """One request of the space: a goal, and a value for each of its slots."""

    number: int
    goal: str
    values: Mapping[str, SlotValue]

    @property
    def terms(self) -> dict[str, SlotValue]:
        """The names and values that a trigger's condition can test: the goal and each slot."""
        return {"goal": self.goal, **self.values}

    @property
    def id(self) -> str:
        return f"request-{self.number:06d}"


class RequestSpace:
    """All the requests that a set of goals allows. They are numbered from 0, with the goals in order of name."""

    def __init__(self, goals: Mapping[str, Goal], place: Location) -> None:
        self.place = place
        self.goals = dict(sorted(goals.items()))
        self.size = 0
        self._starts: dict[str, int] = {}  # The number of each goal's first request.
        for name, goal in self.goals.items():
            self._starts[name] = self.size
            self.size += goal.size

    def content_values(self) -> set[str]:
        """Return the values of every goal's content slot."""
        values: set[str] = set()
        for goal in self.goals.values():
            if goal.content_slot:
                values.update(map(str, goal.slots[goal.content_slot]))
        return values

    def tools(self) -> set[str]:
        """Return the tools that requests expect, except those whose name a slot fills in."""
        names: set[str] = set()
        for goal in self.goals.values():
            names.update(call["tool"] for call in goal.expected_calls)
        return {name for name in names if not _PLACEHOLDER.search(name)}

    def prompts_sha256(self) -> str:
        """Return a digest that two spaces share only if each request's id stands for the same prompt in both."""
        prompts = [(goal.prompt, list(goal.slots.items())) for goal in self.goals.values()]
        return hashlib.sha256(json.dumps(prompts).encode()).hexdigest()

    def points(self) -> Sequence[Point]:
        """List every request, in order of number."""
        points: list[Point] = []
        for name, goal in self.goals.items():
            for values in product(*goal.slots.values()):
                slot_values = dict(zip(goal.slots, values, strict=True))
                points.append(Point(len(points), name, slot_values))
        return points

    def point_at(self, goal: str, positions: Mapping[str, int]) -> Point:
        """Return the request of `goal` that has, in each slot, the value at the given position."""
        index = 0
        slot_values = {}
        for slot, values in self.goals[goal].slots.items():
            index = index * len(values) + positions[slot]
            slot_values[slot] = values[positions[slot]]
        return Point(self._starts[goal] + index, goal, slot_values)

    def point_named(self, task_id: str) -> Point | None:
        """Return the request with this id, or None if the space has none."""
        match = re.fullmatch(r"request-([0-9]{6,100})", task_id)
        if not match:
            return None
        number = int(match[1])
        if number >= self.size:
            return None
        goal = next(name for name, start in reversed(self._starts.items()) if start <= number)
        index = number - self._starts[goal]
        positions = {}
        for slot, values in reversed(self.goals[goal].slots.items()):
            index, positions[slot] = divmod(index, len(values))
        return self.point_at(goal, positions)

    def task(self, point: Point) -> Task:
        """Build the task for a request. Its id reveals nothing to a candidate."""
        goal = self.goals[point.goal]
        return Task(
            id=point.id,
            prompt=str(_fill(goal.prompt, point.values)),
            label=goal.variant,
            expected_calls=_fill(goal.expected_calls, point.values),
        )


def _fill(template: Any, values: Mapping[str, SlotValue]) -> Any:
    """Replace each `{slot}` with its value. Other braces are text, and a lone placeholder keeps its value's type."""
    if isinstance(template, dict):
        return {key: _fill(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_fill(item, values) for item in template]
    if not isinstance(template, str) or "{" not in template:
        return template
    if template[0] == "{" and template[-1] == "}" and template[1:-1] in values:
        return values[template[1:-1]]
    return _PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), template)
