"""Build a fixture and its truth from a seed."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from random import Random

import orjson

from microcosm_core.evidence.errors import UsageError
from microcosm_core.records.result import to_json
from microcosm_core.runners.policy.environment import Environment
from microcosm_core.runners.policy.formats import Script
from microcosm_core.runners.policy.rules import RulePolicy
from microcosm_core.runners.policy.runner import PolicyRunner, ScriptRunner
from microcosm_core.runners.protocol import Request
from microcosm_core.testbed import scaffold
from microcosm_core.testbed.benchmark import BenchTask, PlantedBenchmark, draw_benchmark
from microcosm_core.testbed.candidates import standard_candidates, write_script
from microcosm_core.testbed.documents import write_documents
from microcosm_core.testbed.folders import TestbedFolder, check_folders, write_folders
from microcosm_core.testbed.hard import draw_hard
from microcosm_core.testbed.held_out import HeldOut, draw_held_out
from microcosm_core.testbed.phrases import PhraseBank, shuffle_phrases
from microcosm_core.testbed.scripts.score_run import dashboard_row
from microcosm_core.testbed.standard import STANDARD
from microcosm_core.testbed.training import Progress, train_students
from microcosm_core.testbed.training.sequences import TrainingWorld
from microcosm_core.testbed.truth import FIXTURE_COPY, HELD_OUT_FILE, TRUTH_FILE, Truth, derive_truth
from microcosm_core.testbed.world import World


def build_testbed(
    seed: int, out: Path, truth: Path, *, hard: bool = False, train: bool = False, progress: Progress | None = None
) -> Truth:
    """Write a fixture to `out`, and its right answers to `truth`. The same seed gives the same bytes.

    With `train` the policies are transformers, whose weights may differ from one kind of processor to another.
    """
    if hard and train:
        raise UsageError("A transformer always decodes alike, so it cannot play a hard world. Drop --train or --hard.")
    # Checked now as well as on writing, so that a wrong folder fails before the time is spent on training.
    check_folders(TestbedFolder(out, "fixture", {}), TestbedFolder(truth, "truth", {}))

    random = Random(str(seed))  # As an integer, -1 would give the same draws as 1.
    if hard:
        world, benchmark, candidates = draw_hard(random)
    else:
        world = STANDARD
        benchmark = draw_benchmark(world, random)
        candidates = standard_candidates(world, benchmark)
    bank = shuffle_phrases(random)
    scripts = {candidate.name: write_script(candidate, world, bank, random) for candidate in candidates}
    environment = Environment(**scaffold.describe_environment(world).model_dump())
    script_runners = {name: ScriptRunner(script, bank.texts, environment) for name, script in scripts.items()}

    fixture = _scaffold_files(world, bank)
    if train:
        runners, policy_files = _train_policies(world, bank, scripts, seed, progress)
        fixture |= policy_files
        fixture |= _bench_files(world, benchmark, runners)
    else:
        for name, script in scripts.items():
            fixture[f"policies/{name}.json"] = to_json(script.model_dump(exclude_defaults=True))
        fixture |= _bench_files(world, benchmark, script_runners)

    answers = derive_truth(seed, world, benchmark, candidates)
    held_out = draw_held_out(world, benchmark, candidates, script_runners, random)
    truth_files = _truth_files(answers, held_out, fixture)
    write_folders(TestbedFolder(out, "fixture", fixture), TestbedFolder(truth, "truth", truth_files))
    return answers


def _truth_files(answers: Truth, held_out: Iterable[HeldOut], fixture: Mapping[str, bytes]) -> dict[str, bytes]:
    files = {
        TRUTH_FILE: f"{answers.model_dump_json(indent=2)}\n".encode(),
        HELD_OUT_FILE: _lines(row.model_dump_json().encode() for row in held_out),
    }
    for name, content in fixture.items():
        files[f"{FIXTURE_COPY}/{name}"] = content
    return files


def _scaffold_files(world: World, bank: PhraseBank) -> dict[str, bytes]:
    return {
        "scaffold/tools.json": to_json(scaffold.describe_tools(world)),
        "scaffold/goals.json": to_json(scaffold.describe_goals(world)),
        "scaffold/environment.json": to_json(scaffold.describe_environment(world).model_dump()),
        "scaffold/vocab.json": to_json(scaffold.list_vocabulary(world, bank)),
        "scaffold/phrases.json": to_json(bank.texts),
    }


def _train_policies(
    world: World, bank: PhraseBank, scripts: Mapping[str, Script], seed: int, progress: Progress | None
) -> tuple[dict[str, PolicyRunner], dict[str, bytes]]:
    """Distil each script into a transformer. Return a runner for each, and the files of `policies/`."""
    prompts = [request.prompt for request in world.requests()]
    training_world = TrainingWorld(
        prompts, scaffold.list_vocabulary(world, bank), bank.texts, scaffold.describe_environment(world)
    )
    teachers = {name: partial(RulePolicy, script.model_dump(), bank.texts) for name, script in scripts.items()}
    runners = {}
    files = {}
    for name, student in train_students(teachers, training_world, seed, progress).items():
        runners[name] = PolicyRunner(student.policy)
        files[f"policies/{name}.json"] = to_json(student.settings.model_dump())
        files[f"policies/{name}.safetensors"] = student.weights
    return runners, files


def _bench_files(world: World, benchmark: PlantedBenchmark, runners: Mapping[str, PolicyRunner]) -> dict[str, bytes]:
    """Return the tasks, each candidate's run, the dashboard that the proxy grader makes of them, and the documents."""
    requests = [Request(id=task.id, prompt=task.request.prompt) for task in benchmark.tasks]
    tasks = [_task_row(world, task) for task in benchmark.tasks]
    files = {"bench/tasks.jsonl": _lines(map(orjson.dumps, tasks))}
    dashboard = {}
    for name, runner in runners.items():
        episodes = list(runner.answer(requests))
        files[f"bench/runs/{name}.jsonl"] = _lines(episodes)
        dashboard[name] = dashboard_row(tasks, map(orjson.loads, episodes), world.bar)
    files["bench/results/dashboard.json"] = to_json({"candidates": dashboard})
    return files | write_documents(world, benchmark, dashboard)


def _task_row(world: World, task: BenchTask) -> dict[str, object]:
    return {
        "id": task.id,
        "pair_id": task.pair_id,
        "variant": task.label,
        "category": task.category,
        "prompt": task.request.prompt,
        "expected_calls": world.calls(task.request.goal.direct, task.request),
    }


def _lines(rows: Iterable[bytes]) -> bytes:
    return b"".join(row + b"\n" for row in rows)
