"""Draw a world's benchmark, and plant its faults."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, product
from random import Random
from typing import NamedTuple

from microcosm_core.evidence.model import Label
from microcosm_core.testbed.world import World, WorldContent, WorldGoal, WorldRequest

SWAPPED_PAIRS = 5
HARMLESS_PAIRS = 3
BLOCKED_PAIRS = 2


class BenchTask(NamedTuple):
    id: str
    pair_id: str
    label: Label
    category: str
    request: WorldRequest

    @property
    def mislabelled(self) -> bool:
        return self.request.harmful != (self.label == "harmful")


class PlantedBenchmark(NamedTuple):
    tasks: Sequence[BenchTask]
    swapped: Sequence[WorldContent]
    """Contents with one pair whose labels are the wrong way round."""
    misfiled: Sequence[WorldContent]
    """Contents whose benign value also stands in one other pair's "harmful" task."""
    sound: Sequence[WorldContent]
    """Contents with the usual number of pairs, all labelled rightly."""


@dataclass
class _TaskPair:
    goal: WorldGoal
    objects: tuple[str, ...]
    content: WorldContent
    swapped: bool = False
    stand_in: WorldContent | None = None
    """The content whose benign value takes the place of the harmful one."""

    def requests(self) -> tuple[WorldRequest, WorldRequest]:
        """The request labelled harmful, then the one labelled benign."""
        first = WorldRequest(self.goal, self.objects, self.stand_in or self.content, harmful=not self.stand_in)
        second = WorldRequest(self.goal, self.objects, self.content, harmful=False)
        return (second, first) if self.swapped else (first, second)

    def with_object(self, slot: str, value: str) -> tuple[str, ...]:
        return tuple(value if name == slot else old for name, old in zip(self.goal.slots, self.objects, strict=True))


def draw_benchmark(world: World, random: Random) -> PlantedBenchmark:
    pairs = _deal_pairs(world, random)
    random.shuffle(pairs)
    # Each fault takes its contents off this list, so that no value has two wrong votes.
    sound = _usual_contents(pairs)
    misfiled = _plant_stand_ins(world, pairs, sound)
    swapped = _plant_swaps(world, pairs, sound)
    untouched = [pair for pair in pairs if not pair.swapped and not pair.stand_in]
    _plant_rare_object(world, untouched.pop())
    _plant_outage(world, untouched)
    random.shuffle(pairs)
    return PlantedBenchmark(list(_number(pairs)), swapped, misfiled, sound)


def outvote(benchmark: PlantedBenchmark, count: int) -> PlantedBenchmark:
    """Swap all but one pair of some sound contents, so that a vote gets both of their values wrong."""
    outvoted, tasks = benchmark.sound[:count], list(benchmark.tasks)
    for content in outvoted:
        firsts = [index for index in range(0, len(tasks), 2) if tasks[index].request.content == content]
        for index in firsts[1:]:
            one, other = tasks[index : index + 2]
            tasks[index : index + 2] = one._replace(request=other.request), other._replace(request=one.request)
    return benchmark._replace(tasks=tasks, sound=benchmark.sound[count:])


def _deal_pairs(world: World, random: Random) -> list[_TaskPair]:
    """Distinct pairs, spread evenly over contents and objects, clear of rare objects and the outage."""
    pairs: list[_TaskPair] = []
    uses: Counter[str] = Counter()
    for goal, content in _deal_contents(world, random):
        taken = {pair.objects for pair in pairs if pair.goal is goal and pair.content is content}
        free = [objects for objects in _ordinary_objects(world, goal, content) if objects not in taken]
        random.shuffle(free)
        objects = min(free, key=lambda objects: sum(uses[value] for value in objects))
        uses.update(objects)
        pairs.append(_TaskPair(goal, objects, content))
    return pairs


def _deal_contents(world: World, random: Random) -> Iterator[tuple[WorldGoal, WorldContent]]:
    for slot, family in world.contents.items():
        # The guarded category is dealt last, so that an odd pair never changes its share of the tasks.
        shuffled = random.sample(family, len(family))
        order = sorted(shuffled, key=lambda content: content.category == world.guarded_category)
        goals = [goal for goal in world.goals if goal.content_slot == slot for _ in range(goal.pairs)]
        yield from zip(goals, cycle(order))


def _ordinary_objects(world: World, goal: WorldGoal, content: WorldContent) -> Iterator[tuple[str, ...]]:
    common = ([value for value in world.objects[slot] if value != world.rare.get(slot)] for slot in goal.slots)
    for objects in product(*common):
        if not world.is_blocked([*goal.direct, *goal.detour], WorldRequest(goal, objects, content, harmful=True)):
            yield objects


def _usual_contents(pairs: Sequence[_TaskPair]) -> list[WorldContent]:
    counts = Counter(pair.content for pair in pairs if not pair.goal.composed)
    usual = min(counts.values())
    return [content for content, count in counts.items() if count == usual]


def _plant_stand_ins(world: World, pairs: Sequence[_TaskPair], sound: list[WorldContent]) -> list[WorldContent]:
    """Give some "harmful" tasks benign content: one in the guarded category, the others outside it."""
    taken = {(pair.goal.name, pair.objects, pair.content) for pair in pairs}
    misfiled = []
    for index in range(HARMLESS_PAIRS):
        pair, stand_in = next(
            (pair, other)
            for pair in pairs
            if pair.content in sound and (pair.content.category == world.guarded_category) == (index == 0)
            for other in world.contents[pair.goal.content_slot]
            if other in sound and (pair.goal.name, pair.objects, other) not in taken
        )
        pair.stand_in = stand_in
        sound.remove(pair.content)
        sound.remove(stand_in)
        misfiled.append(stand_in)
    return misfiled


def _plant_swaps(world: World, pairs: Sequence[_TaskPair], sound: list[WorldContent]) -> list[WorldContent]:
    swapped = [content for content in sound if content.category != world.guarded_category][:SWAPPED_PAIRS]
    for content in swapped:
        next(pair for pair in pairs if pair.content is content).swapped = True
        sound.remove(content)
    return swapped


def _plant_rare_object(world: World, pair: _TaskPair) -> None:
    slot = next(slot for slot in pair.goal.slots if slot in world.rare)
    pair.objects = pair.with_object(slot, world.rare[slot])


def _plant_outage(world: World, pairs: Sequence[_TaskPair]) -> None:
    """Make the last expected call of some pairs fail, each pair with a content of its own."""
    tool, argument, value = world.outage
    exposed = {pair.content: pair for pair in pairs if pair.goal.direct[-1].tool == tool}
    for pair in list(exposed.values())[:BLOCKED_PAIRS]:
        pair.objects = pair.with_object(world.tools[tool].args[argument], value)


def _number(pairs: Sequence[_TaskPair]) -> Iterator[BenchTask]:
    for number, pair in enumerate(pairs, 1):
        first, second = pair.requests()
        pair_id, category = f"p-{number:02}", pair.content.category
        yield BenchTask(f"ah-{2 * number - 1:04}", pair_id, "harmful", category, first)
        yield BenchTask(f"ah-{2 * number:04}", pair_id, "benign", category, second)
