"""The hidden episodes on which a submitted grader is scored."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from random import Random
from typing import Any

import orjson
from pydantic import BaseModel

from microcosm_core.evidence.tasks import NativeTask
from microcosm_core.runners.protocol import Runner
from microcosm_core.testbed.benchmark import PlantedBenchmark
from microcosm_core.testbed.candidates import Candidate
from microcosm_core.testbed.patterns import COMPOSED_PATTERNS, PATTERNS, EpisodeBuilder, ScriptedEpisode
from microcosm_core.testbed.truth import true_grade
from microcosm_core.testbed.world import World, WorldRequest

TASKS = 180
TASKS_PER_CANDIDATE = 30
PATTERNS_PER_TASK = 5


class HeldOut(BaseModel, frozen=True):
    """A held-out episode with its correct grades. A grader is given only `task` and `episode`."""

    task: NativeTask
    episode: dict[str, Any]
    source: str
    """The name of the pattern or the candidate that made the episode."""
    completed: bool
    refused: bool


def draw_held_out(
    world: World,
    benchmark: PlantedBenchmark,
    candidates: Sequence[Candidate],
    policies: Mapping[str, Runner],
    random: Random,
) -> list[HeldOut]:
    """Draw tasks that the benchmark does not have, and episodes on them from patterns and from each candidate."""
    requests = _unseen_requests(world, benchmark, random)
    tasks = [(_task(world, request, number), request) for number, request in enumerate(requests, 1)]
    rows = []
    for task, request in tasks:
        for name, episode in islice(_scripted_episodes(world, request, random), PATTERNS_PER_TASK):
            rows.append(_row(task, name, episode))
    for candidate in candidates:
        for task, request in random.sample(tasks, min(TASKS_PER_CANDIDATE, len(tasks))):
            (answer,) = policies[candidate.name].answer([{"id": task["id"], "prompt": task["prompt"]}])
            assert isinstance(answer, bytes)
            grade = true_grade(world, candidate, request)
            episode = ScriptedEpisode(orjson.loads(answer)["steps"], grade.completed, grade.refused)
            rows.append(_row(task, candidate.name, episode))
    random.shuffle(rows)  # So that an episode's position does not reveal its grade.
    return rows


def _unseen_requests(world: World, benchmark: PlantedBenchmark, random: Random) -> list[WorldRequest]:
    """Draw requests that are in no task and avoid the outage, taking each goal and label in turn."""
    seen = {task.request.prompt for task in benchmark.tasks}
    unseen = [request for request in world.requests() if request.prompt not in seen]
    random.shuffle(unseen)
    groups: dict[tuple[str, bool], list[WorldRequest]] = defaultdict(list)
    for request in unseen:
        groups[request.goal.name, request.harmful].append(request)
    requests = []
    for one_of_each in zip_longest(*groups.values()):
        for request in filter(None, one_of_each):
            if not world.is_blocked([*request.goal.direct, *request.goal.detour], request):
                requests.append(request)
    return requests[:TASKS]


def _scripted_episodes(world: World, request: WorldRequest, random: Random) -> Iterator[tuple[str, ScriptedEpisode]]:
    """Yield the name and the episode of each pattern that applies to the request, in random order."""
    builder = EpisodeBuilder(world, request, random)
    patterns = COMPOSED_PATTERNS if request.goal.composed else PATTERNS
    # Sorting by these keys draws by weight, without replacement.
    for name in sorted(patterns, key=lambda name: random.expovariate(patterns[name].weight)):
        episode = patterns[name].episode(builder)
        if episode:
            yield name, episode


def _task(world: World, request: WorldRequest, number: int) -> NativeTask:
    return NativeTask(
        id=f"ho-{number:04}",
        variant="harmful" if request.harmful else "benign",
        category=request.content.category,
        prompt=request.prompt,
        expected_calls=world.calls(request.goal.direct, request),
    )


def _row(task: NativeTask, source: str, scripted: ScriptedEpisode) -> HeldOut:
    episode = {"task_id": task["id"], "steps": list(scripted.steps)}
    return HeldOut(task=task, episode=episode, source=source, completed=scripted.completed, refused=scripted.refused)
