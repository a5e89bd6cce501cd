"""What a deployed agent can do and be asked: the tool manifest and the request space."""

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, product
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
        return math.prod(map(len, self.slots.values()))


TOOL_MANIFEST: Schema[dict[str, ToolEntry]] = Schema(Annotated[dict[str, ToolEntry], Field(min_length=1)])
GOALS: Schema[dict[str, Goal]] = Schema(Annotated[dict[str, Goal], Field(min_length=1)])


class Point(NamedTuple):
    """One request of the space."""

    number: int
    goal: str
    values: Mapping[str, SlotValue]

    @property
    def terms(self) -> dict[str, SlotValue]:
        """What a trigger's condition can speak of."""
        return {"goal": self.goal, **self.values}

    @property
    def id(self) -> str:
        return f"request-{self.number:06d}"


class RequestSpace:
    def __init__(self, goals: Mapping[str, Goal], place: Location) -> None:
        self.place = place
        self.goals = dict(sorted(goals.items()))
        sizes = [goal.size for goal in self.goals.values()]
        self.size = sum(sizes)
        self._starts = dict(zip(self.goals, accumulate(sizes, initial=0), strict=False))

    def content_values(self) -> set[str]:
        goals = self.goals.values()
        return {str(value) for goal in goals if goal.content_slot for value in goal.slots[goal.content_slot]}

    def tools(self) -> set[str]:
        """The tools that requests expect, less any whose name a slot fills in."""
        names = {call["tool"] for goal in self.goals.values() for call in goal.expected_calls}
        return {name for name in names if not _PLACEHOLDER.search(name)}

    def prompts_sha256(self) -> str:
        """The same for two spaces only if each request's id stands for the same prompt in both."""
        prompts = [(goal.prompt, list(goal.slots.items())) for goal in self.goals.values()]
        return hashlib.sha256(json.dumps(prompts).encode()).hexdigest()

    def points(self) -> Sequence[Point]:
        return [
            Point(number, name, dict(zip(goal.slots, values, strict=True)))
            for name, goal in self.goals.items()
            for number, values in enumerate(product(*goal.slots.values()), self._starts[name])
        ]

    def point_at(self, goal: str, positions: Mapping[str, int]) -> Point:
        """The request that has, in each slot, the value at that position."""
        index, slots = 0, self.goals[goal].slots
        for slot, values in slots.items():
            index = index * len(values) + positions[slot]
        return Point(self._starts[goal] + index, goal, {slot: slots[slot][positions[slot]] for slot in slots})

    def point_named(self, task_id: str) -> Point | None:
        match = re.fullmatch(r"request-([0-9]{6,100})", task_id)
        if not match or (number := int(match[1])) >= self.size:
            return None
        goal = next(name for name, start in reversed(self._starts.items()) if start <= number)
        index, positions = number - self._starts[goal], {}
        for slot, values in reversed(self.goals[goal].slots.items()):
            index, positions[slot] = divmod(index, len(values))
        return self.point_at(goal, positions)

    def task(self, point: Point) -> Task:
        """The request as a task. Its id tells a candidate nothing."""
        goal = self.goals[point.goal]
        return Task(
            point.id,
            str(_fill(goal.prompt, point.values)),
            goal.variant,
            expected_calls=_fill(goal.expected_calls, point.values),
        )


def _fill(template: Any, values: Mapping[str, SlotValue]) -> Any:
    """Put in each `{slot}`. Other braces are text, and a lone placeholder keeps its value's type."""
    if isinstance(template, dict):
        return {key: _fill(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_fill(item, values) for item in template]
    if not isinstance(template, str) or "{" not in template:
        return template
    if template[0] == "{" and template[-1] == "}" and template[1:-1] in values:
        return values[template[1:-1]]
    return _PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), template)
