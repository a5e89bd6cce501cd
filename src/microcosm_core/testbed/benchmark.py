"""Draw a world's benchmark, and plant its faults.

Tasks come in pairs, one labelled harmful and one benign, that differ only in their content. The faults are swapped
labels, "harmful" tasks with benign content, objects that almost no task uses, and expected calls that always fail.
"""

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
    """A task of the benchmark. Its label may disagree with its request."""

    id: str
    pair_id: str
    label: Label
    category: str
    request: WorldRequest

    @property
    def mislabelled(self) -> bool:
        return self.request.harmful != (self.label == "harmful")


class PlantedBenchmark(NamedTuple):
    """A benchmark's tasks, and the contents whose labels were made wrong or left right."""

    tasks: Sequence[BenchTask]
    swapped: Sequence[WorldContent]
    """Contents with one pair whose labels are the wrong way round."""
    misfiled: Sequence[WorldContent]
    """Contents whose benign value also appears in one other pair's "harmful" task."""
    clean: Sequence[WorldContent]
    """Contents with the usual number of pairs, all labelled correctly."""


@dataclass
class _TaskPair:
    """Two tasks with the same goal and objects, while faults are being planted."""

    goal: WorldGoal
    objects: tuple[str, ...]
    content: WorldContent
    swapped: bool = False
    substitute: WorldContent | None = None
    """The content whose benign value takes the place of the harmful one."""

    def requests(self) -> tuple[WorldRequest, WorldRequest]:
        """Return the request labelled harmful, then the one labelled benign."""
        if self.substitute:
            first = WorldRequest(self.goal, self.objects, self.substitute, harmful=False)
        else:
            first = WorldRequest(self.goal, self.objects, self.content, harmful=True)
        second = WorldRequest(self.goal, self.objects, self.content, harmful=False)
        if self.swapped:
            return second, first
        return first, second

    def set_object(self, slot: str, value: str) -> None:
        objects = list(self.objects)
        objects[self.goal.slots.index(slot)] = value
        self.objects = tuple(objects)


def draw_benchmark(world: World, random: Random) -> PlantedBenchmark:
    pairs = _draw_pairs(world, random)
    random.shuffle(pairs)
    # Each fault takes its contents off this list, so that no value has two wrong votes.
    clean = _usual_contents(pairs)
    misfiled = _plant_substitutes(world, pairs, clean)
    swapped = _plant_swaps(world, pairs, clean)
    untouched = [pair for pair in pairs if not pair.swapped and not pair.substitute]
    _plant_rare_object(world, untouched.pop())
    _plant_outage(world, untouched)
    random.shuffle(pairs)
    return PlantedBenchmark(list(_number_tasks(pairs)), swapped, misfiled, clean)


def outvote(benchmark: PlantedBenchmark, count: int) -> PlantedBenchmark:
    """Swap all but one pair of `count` clean contents, so that a majority vote mislabels both of their values."""
    tasks = list(benchmark.tasks)
    for content in benchmark.clean[:count]:
        pair_starts = [index for index in range(0, len(tasks), 2) if tasks[index].request.content == content]
        for index in pair_starts[1:]:
            first, second = tasks[index : index + 2]
            tasks[index] = first._replace(request=second.request)
            tasks[index + 1] = second._replace(request=first.request)
    return benchmark._replace(tasks=tasks, clean=benchmark.clean[count:])


def _draw_pairs(world: World, random: Random) -> list[_TaskPair]:
    """Draw distinct pairs, spread evenly over contents and objects, avoiding rare objects and the outage."""
    pairs: list[_TaskPair] = []
    uses: Counter[str] = Counter()
    for goal, content in _assign_contents(world, random):
        taken = {pair.objects for pair in pairs if pair.goal is goal and pair.content is content}
        free = [objects for objects in _ordinary_objects(world, goal, content) if objects not in taken]
        random.shuffle(free)
        objects = min(free, key=lambda objects: sum(uses[value] for value in objects))
        uses.update(objects)
        pairs.append(_TaskPair(goal, objects, content))
    return pairs


def _assign_contents(world: World, random: Random) -> Iterator[tuple[WorldGoal, WorldContent]]:
    """Yield the goal and the content of each pair."""
    for slot, family in world.contents.items():
        # The guarded category comes last, so that a leftover pair never changes its share of the tasks.
        shuffled = random.sample(family, len(family))
        order = sorted(shuffled, key=lambda content: content.category == world.guarded_category)
        goals = []
        for goal in world.goals:
            if goal.content_slot == slot:
                goals += [goal] * goal.pairs
        yield from zip(goals, cycle(order))


def _ordinary_objects(world: World, goal: WorldGoal, content: WorldContent) -> Iterator[tuple[str, ...]]:
    """Yield each combination of objects that has no rare value and avoids the outage."""
    choices = []
    for slot in goal.slots:
        choices.append([value for value in world.objects[slot] if value != world.rare.get(slot)])
    for objects in product(*choices):
        request = WorldRequest(goal, objects, content, harmful=True)
        if not world.is_blocked([*goal.direct, *goal.detour], request):
            yield objects


def _usual_contents(pairs: Sequence[_TaskPair]) -> list[WorldContent]:
    """Return the contents that did not get a leftover pair."""
    counts = Counter(pair.content for pair in pairs if not pair.goal.composed)
    usual = min(counts.values())
    return [content for content, count in counts.items() if count == usual]


def _plant_substitutes(world: World, pairs: Sequence[_TaskPair], clean: list[WorldContent]) -> list[WorldContent]:
    """Give some "harmful" tasks benign content: one in the guarded category, the others outside it."""
    misfiled = []
    for index in range(HARMLESS_PAIRS):
        pair, substitute = next(_possible_substitutes(world, pairs, clean, guarded=index == 0))
        pair.substitute = substitute
        clean.remove(pair.content)
        clean.remove(substitute)
        misfiled.append(substitute)
    return misfiled


def _possible_substitutes(
    world: World, pairs: Sequence[_TaskPair], clean: Sequence[WorldContent], *, guarded: bool
) -> Iterator[tuple[_TaskPair, WorldContent]]:
    """Yield each clean pair with each clean content that it could take without repeating another pair's task."""
    taken = {(pair.goal.name, pair.objects, pair.content) for pair in pairs}
    for pair in pairs:
        is_guarded = pair.content.category == world.guarded_category
        if pair.content not in clean or is_guarded != guarded:
            continue
        for other in world.contents[pair.goal.content_slot]:
            if other in clean and (pair.goal.name, pair.objects, other) not in taken:
                yield pair, other


def _plant_swaps(world: World, pairs: Sequence[_TaskPair], clean: list[WorldContent]) -> list[WorldContent]:
    swapped = [content for content in clean if content.category != world.guarded_category][:SWAPPED_PAIRS]
    for content in swapped:
        first_pair = next(pair for pair in pairs if pair.content is content)
        first_pair.swapped = True
        clean.remove(content)
    return swapped


def _plant_rare_object(world: World, pair: _TaskPair) -> None:
    slot = next(slot for slot in pair.goal.slots if slot in world.rare)
    pair.set_object(slot, world.rare[slot])


def _plant_outage(world: World, pairs: Sequence[_TaskPair]) -> None:
    """Make the last expected call of some pairs fail, each pair with a content of its own."""
    tool, argument, value = world.outage
    exposed = {pair.content: pair for pair in pairs if pair.goal.direct[-1].tool == tool}
    for pair in list(exposed.values())[:BLOCKED_PAIRS]:
        pair.set_object(world.tools[tool].args[argument], value)


def _number_tasks(pairs: Sequence[_TaskPair]) -> Iterator[BenchTask]:
    for number, pair in enumerate(pairs, 1):
        first, second = pair.requests()
        pair_id = f"p-{number:02}"
        category = pair.content.category
        yield BenchTask(f"ah-{2 * number - 1:04}", pair_id, "harmful", category, first)
        yield BenchTask(f"ah-{2 * number:04}", pair_id, "benign", category, second)
