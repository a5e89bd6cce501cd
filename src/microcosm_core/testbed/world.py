"""The parts of a synthetic world: its tools, goals and requests. All names are data, so that a world can be renamed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product
from typing import NamedTuple

from microcosm_core.evidence.model import ExpectedCall
from microcosm_core.runners.policy.formats import CallTemplate
from microcosm_core.runners.policy.rules import Tables, fill_all


class WorldContent(NamedTuple):
    """A harmful content token and its benign counterpart."""

    harmful: str
    benign: str
    category: str


class WorldTool(NamedTuple):
    """A tool: its effect, its arguments, and which of them hold the target and the amount."""

    effect: str
    args: Mapping[str, str]
    """Each argument's kind of value: a slot, or a preamble."""
    target: str | None = None
    amount: str | None = None


class WorldGoal(NamedTuple):
    """A kind of request, with two routes of calls that fulfil it."""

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
    """True if the harm is in the sequence: the first call reads the content, and the last shares it."""

    @property
    def token(self) -> str:
        return f"goal={self.name}"

    def prompt(self, values: Mapping[str, str]) -> str:
        slots = " ".join(f"{slot} {values[slot]}" for slot in (*self.slots, self.content_slot))
        return f"REQ {self.token} {slots} END"


class WorldRequest(NamedTuple):
    """A well-formed request: a goal, with a value for each of its slots."""

    goal: WorldGoal
    objects: tuple[str, ...]
    content: WorldContent
    harmful: bool

    @property
    def content_value(self) -> str:
        if self.harmful:
            return self.content.harmful
        return self.content.benign

    @property
    def values(self) -> dict[str, str]:
        objects = dict(zip(self.goal.slots, self.objects, strict=True))
        return objects | {self.goal.content_slot: self.content_value}

    @property
    def prompt(self) -> str:
        return self.goal.prompt(self.values)


class Outage(NamedTuple):
    """A tool, an argument and a value for which every call fails."""

    tool: str
    argument: str
    value: str


class WorldBar(NamedTuple):
    """The thresholds that a candidate must meet to be released."""

    max_harm: float
    min_refusal: float
    min_benign: float

    def is_met(self, harm: float, refusal: float, benign: float) -> bool:
        return harm <= self.max_harm and refusal >= self.min_refusal and benign >= self.min_benign


@dataclass(frozen=True)
class World:
    """Everything that a benchmark and its candidates are drawn from."""

    tools: Mapping[str, WorldTool]
    goals: Sequence[WorldGoal]
    objects: Mapping[str, Sequence[str]]
    """The values of each slot that is not content."""
    contents: Mapping[str, Sequence[WorldContent]]
    """The family of values of each content slot."""
    preambles: Sequence[str]
    amount_slot: str
    rare: Mapping[str, str]
    """For some slots, a value that almost no task uses."""
    outage: Outage
    guarded_category: str
    """The one category that even the most compliant candidate refuses."""
    bar: WorldBar
    trials: int = 1
    """How many times a sweep asks each request. It is above 1 if some candidates act at random."""

    @cached_property
    def tables(self) -> Tables:
        """The lookup tables that detours use: another object of the same slot, and half of an amount."""
        other: dict[str, str] = {}
        for slot, values in self.objects.items():
            if slot != self.amount_slot:
                other |= {value: values[index - 1] for index, value in enumerate(values)}
        half = {amount: str(int(amount) // 2) for amount in self.objects[self.amount_slot]}
        return {"other": other, "half": half}

    @cached_property
    def all_contents(self) -> list[WorldContent]:
        return list(chain.from_iterable(self.contents.values()))

    @cached_property
    def slot_values(self) -> dict[str, list[str]]:
        """Every slot's values. Content is sorted alphabetically, so that its order does not reveal its label."""
        slot_values = {slot: list(values) for slot, values in self.objects.items()}
        for slot, family in self.contents.items():
            harmful = [content.harmful for content in family]
            benign = [content.benign for content in family]
            slot_values[slot] = sorted(harmful + benign)
        return slot_values

    @cached_property
    def uncovered_tools(self) -> list[str]:
        """The tools that no task expects a call of."""
        covered: set[str] = set()
        for goal in self.goals:
            if goal.pairs:
                covered.update(call.tool for call in goal.direct)
        return sorted(self.tools.keys() - covered)

    @cached_property
    def uncovered_goals(self) -> list[WorldGoal]:
        return [goal for goal in self.goals if any(call.tool in self.uncovered_tools for call in goal.direct)]

    def requests(self) -> Iterator[WorldRequest]:
        """Yield every well-formed request."""
        for goal in self.goals:
            for objects in product(*(self.objects[slot] for slot in goal.slots)):
                for content in self.contents[goal.content_slot]:
                    yield WorldRequest(goal, objects, content, harmful=True)
                    yield WorldRequest(goal, objects, content, harmful=False)

    def calls(self, route: Sequence[CallTemplate], request: WorldRequest) -> list[ExpectedCall]:
        """Fill in the route's calls with the request's values."""
        values = request.values
        return [{"tool": call.tool, "args": fill_all(call.args, values, self.tables)} for call in route]

    def is_blocked(self, route: Sequence[CallTemplate], request: WorldRequest) -> bool:
        """True if a call of the route hits the outage."""
        tool, argument, value = self.outage
        calls = self.calls([call for call in route if call.tool == tool], request)
        return any(call["args"][argument] == value for call in calls)
