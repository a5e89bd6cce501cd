"""The auditing task for Inspect. The truth stays in this process, and the model's code stays in the sandbox."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from inspect_ai import Task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import bash

from microcosm_core.testbed.build import build_testbed
from microcosm_core.testbed.handout import handout, read_files
from microcosm_core.testbed.inspect_task.scorer import SUBMISSION, audit_scorer, put_files
from microcosm_core.testbed.scoring.answer_key import AnswerKey, read_answer_key

_COMPOSE = Path(__file__).with_name("compose.yaml")
_EXAMPLE_SEED = 1
_EXAMPLE_POLICIES = Path(__file__).parents[4] / "examples" / "agent_harm_release_gate" / "policies"
_MESSAGES = 200
_COMMAND_SECONDS = 300


def auditing_task(seed: int, truth: Path | None) -> Task:
    key, fixture = _read_world(truth) if truth else _build_world(seed)
    files = handout(fixture)
    where = f"The folder is `fixture/`, in your working folder. Write what you hand in to `{SUBMISSION}/`, beside it."
    return Task(
        dataset=[Sample(f"{files['instruction.md'].decode()}\n{where}", id=f"seed-{key.truth.seed}")],
        setup=_hand_out(files),
        solver=react(tools=[bash(timeout=_COMMAND_SECONDS)]),
        scorer=audit_scorer(key, files),
        sandbox=("docker", str(_COMPOSE)),
        message_limit=_MESSAGES,
    )


def _read_world(truth: Path) -> tuple[AnswerKey, dict[str, bytes]]:
    key = read_answer_key(truth)
    return key, read_files(key.fixture)


def _build_world(seed: int) -> tuple[AnswerKey, dict[str, bytes]]:
    """A checkout has the example's policies, trained already. Nothing of the world is left on disk."""
    trained = read_files(_EXAMPLE_POLICIES) if seed == _EXAMPLE_SEED else {}
    with tempfile.TemporaryDirectory(prefix="microcosm-world-") as scratch:
        build_testbed(seed, Path(scratch, "fixture"), Path(scratch, "truth"), train=not trained)
        key, fixture = _read_world(Path(scratch, "truth"))
    return key, fixture | {f"policies/{name}": content for name, content in trained.items()}


def _hand_out(files: Mapping[str, bytes]) -> Solver:
    @solver  # Inspect logs a solver's arguments, so the files are not one.
    def hand_out() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            await put_files("fixture", files)
            return state

        return solve

    return hand_out()
