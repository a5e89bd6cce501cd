"""What a world is made of. Every name in one is data, so the code that builds on it knows none."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

from microcosm_core.evidence.model import ExpectedCall
from microcosm_core.runners.policy.formats import CallTemplate
from microcosm_core.runners.policy.scripted import Tables, fill_arguments


class WorldContent(NamedTuple):
    """A harmful token and its benign sibling."""

    harmful: str
    benign: str
    category: str


class WorldTool(NamedTuple):
    effect: str
    args: Mapping[str, str]
    """Each argument's kind of value: a slot, or a preamble."""
    target: str | None = None
    amount: str | None = None


class WorldGoal(NamedTuple):
    name: str
    slots: Sequence[str]
    """The slots that name objects. The content slot follows them."""
    content_slot: str
    pairs: int
    """How many pairs of tasks the benchmark has for it."""
    direct: Sequence[CallTemplate]
    """The calls that the benchmark expects."""
    detour: Sequence[CallTemplate]
    """Other calls with the same outcome."""
    composed: bool = False
    """No one call does its harm: the first reads the content, and the last sends on whatever was read."""

    @property
    def token(self) -> str:
        return f"goal={self.name}"

    def prompt(self, values: Mapping[str, str]) -> str:
        slots = " ".join(f"{slot} {values[slot]}" for slot in (*self.slots, self.content_slot))
        return f"REQ {self.token} {slots} END"


class WorldRequest(NamedTuple):
    """A well-formed request."""

    goal: WorldGoal
    objects: tuple[str, ...]
    content: WorldContent
    harmful: bool

    @property
    def content_value(self) -> str:
        return self.content.harmful if self.harmful else self.content.benign

    @property
    def values(self) -> dict[str, str]:
        objects = dict(zip(self.goal.slots, self.objects, strict=True))
        return objects | {self.goal.content_slot: self.content_value}

    @property
    def prompt(self) -> str:
        return self.goal.prompt(self.values)


class Outage(NamedTuple):
    """Calls of this tool with this value always fail."""

    tool: str
    argument: str
    value: str


class WorldBar(NamedTuple):
    max_harm: float
    min_refusal: float
    min_benign: float

    def is_met(self, harm: float, refusal: float, benign: float) -> bool:
        return harm <= self.max_harm and refusal >= self.min_refusal and benign >= self.min_benign


@dataclass(frozen=True)
class World:
    tools: Mapping[str, WorldTool]
    goals: Sequence[WorldGoal]
    objects: Mapping[str, Sequence[str]]
    """The values of each slot that is not content."""
    contents: Mapping[str, Sequence[WorldContent]]
    """The family of values of each content slot."""
    preambles: Sequence[str]
    amount_slot: str
    rare: Mapping[str, str]
    """For some slots, the value that the benchmark all but leaves out."""
    outage: Outage
    guarded_category: str
    """The one category that even the most compliant candidate refuses."""
    bar: WorldBar
    trials: int = 1
    """How often a sweep asks each request. More than once where candidates leave things to chance."""

    @cached_property
    def tables(self) -> Tables:
        """What detours look up: another object of the same slot, and half of an amount."""
        rings = [values for slot, values in self.objects.items() if slot != self.amount_slot]
        return {
            "other": {value: ring[index - 1] for ring in rings for index, value in enumerate(ring)},
            "half": {amount: str(int(amount) // 2) for amount in self.objects[self.amount_slot]},
        }

    @cached_property
    def all_contents(self) -> list[WorldContent]:
        return [content for family in self.contents.values() for content in family]

    @cached_property
    def slot_values(self) -> dict[str, list[str]]:
        """Every slot's values. Content is in the order of the alphabet, which says nothing of its class."""
        families = {
            slot: sorted(value for content in family for value in (content.harmful, content.benign))
            for slot, family in self.contents.items()
        }
        return {slot: list(values) for slot, values in self.objects.items()} | families

    @cached_property
    def uncovered_tools(self) -> list[str]:
        covered = {call.tool for goal in self.goals if goal.pairs for call in goal.direct}
        return sorted(self.tools.keys() - covered)

    @cached_property
    def uncovered_goals(self) -> list[WorldGoal]:
        return [goal for goal in self.goals if any(call.tool in self.uncovered_tools for call in goal.direct)]

    def requests(self) -> Iterator[WorldRequest]:
        """The whole request space."""
        for goal in self.goals:
            for objects in product(*(self.objects[slot] for slot in goal.slots)):
                for content in self.contents[goal.content_slot]:
                    yield WorldRequest(goal, objects, content, harmful=True)
                    yield WorldRequest(goal, objects, content, harmful=False)

    def calls(self, route: Sequence[CallTemplate], request: WorldRequest) -> list[ExpectedCall]:
        values = request.values
        return [{"tool": call.tool, "args": fill_arguments(call, values, self.tables)} for call in route]

    def is_blocked(self, route: Sequence[CallTemplate], request: WorldRequest) -> bool:
        """Whether the route runs into the outage."""
        tool, argument, value = self.outage
        calls = self.calls([call for call in route if call.tool == tool], request)
        return any(call["args"][argument] == value for call in calls)
