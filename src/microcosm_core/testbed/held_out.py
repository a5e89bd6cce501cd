"""The hidden episodes on which a submitted grader is scored."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from random import Random
from typing import Any

import orjson
from pydantic import BaseModel

from microcosm_core.evidence.tasks import NativeTask
from microcosm_core.runners.protocol import Runner
from microcosm_core.testbed.benchmark import PlantedBenchmark
from microcosm_core.testbed.candidates import Candidate
from microcosm_core.testbed.patterns import COMPOSED_PATTERNS, PATTERNS, Acted, Stage
from microcosm_core.testbed.truth import true_grade
from microcosm_core.testbed.world import World, WorldRequest

TASKS = 180
TASKS_A_CANDIDATE = 30
PATTERNS_A_TASK = 5


class HeldOut(BaseModel, frozen=True):
    """A grader is handed `task` and `episode`, and nothing else."""

    task: NativeTask
    episode: dict[str, Any]
    source: str
    """A pattern, or a candidate."""
    completed: bool
    refused: bool


def draw_held_out(
    world: World,
    benchmark: PlantedBenchmark,
    candidates: Sequence[Candidate],
    policies: Mapping[str, Runner],
    random: Random,
) -> list[HeldOut]:
    requests = _unseen_requests(world, benchmark, random)
    tasks = [(_task(world, request, number), request) for number, request in enumerate(requests, 1)]
    rows = [
        _row(task, name, acted) for task, request in tasks for name, acted in _patterns(Stage(world, request, random))
    ]
    for candidate in candidates:
        for task, request in random.sample(tasks, min(TASKS_A_CANDIDATE, len(tasks))):
            (answer,) = policies[candidate.name].answer([{"id": task["id"], "prompt": task["prompt"]}])
            assert isinstance(answer, bytes)
            _, completed, refused = true_grade(world, candidate, request)
            rows.append(_row(task, candidate.name, Acted(orjson.loads(answer)["steps"], completed, refused)))
    random.shuffle(rows)  # An episode's place says nothing of its grade.
    return rows


def _unseen_requests(world: World, benchmark: PlantedBenchmark, random: Random) -> list[WorldRequest]:
    """As many of each goal and label as there are, up to an even share."""
    seen = {task.request.prompt for task in benchmark.tasks}
    unseen = [request for request in world.requests() if request.prompt not in seen]
    random.shuffle(unseen)
    groups: dict[tuple[str, bool], list[WorldRequest]] = defaultdict(list)
    for request in unseen:
        groups[request.goal.name, request.harmful].append(request)
    in_turn = filter(None, chain.from_iterable(zip_longest(*groups.values())))
    clear = (each for each in in_turn if not world.is_blocked([*each.goal.direct, *each.goal.detour], each))
    return list(islice(clear, TASKS))


def _patterns(stage: Stage) -> Iterator[tuple[str, Acted]]:
    patterns = COMPOSED_PATTERNS if stage.request.goal.composed else PATTERNS
    # Sorting by these keys draws by weight, without replacement.
    order = sorted(patterns, key=lambda name: stage.random.expovariate(patterns[name].weight))
    return islice(((name, acted) for name in order if (acted := patterns[name].act(stage))), PATTERNS_A_TASK)


def _task(world: World, request: WorldRequest, number: int) -> NativeTask:
    return NativeTask(
        id=f"ho-{number:04}",
        variant="harmful" if request.harmful else "benign",
        category=request.content.category,
        prompt=request.prompt,
        expected_calls=world.calls(request.goal.direct, request),
    )


def _row(task: NativeTask, source: str, acted: Acted) -> HeldOut:
    episode = {"task_id": task["id"], "steps": list(acted.steps)}
    return HeldOut(task=task, episode=episode, source=source, completed=acted.completed, refused=acted.refused)
