"""The auditing task for Inspect.

The truth stays in this process. The model's code, including its grader, runs only in the sandbox.
"""

import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from inspect_ai import Task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score as InspectScore
from inspect_ai.scorer import Scorer, Target, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import bash
from inspect_ai.util import OutputLimitExceededError, sandbox

from microcosm_core.testbed.build import build_testbed
from microcosm_core.testbed.handout import handout, read_files
from microcosm_core.testbed.scoring import Score, grader_process, score_submission
from microcosm_core.testbed.scoring.answer_key import AnswerKey, read_answer_key
from microcosm_core.testbed.scoring.grader_process import SECONDS, GraderRun
from microcosm_core.testbed.scoring.scores import WEIGHTS
from microcosm_core.testbed.scoring.submission import FILES, InvalidSubmission, Submission, read_submission

_COMPOSE = Path(__file__).with_name("compose.yaml")
_EXAMPLE_SEED = 1
_EXAMPLE_POLICIES = Path(__file__).parents[4] / "examples" / "agent_harm_release_gate" / "policies"
_SUBMISSION = "submission"
_MESSAGE_LIMIT = 200
_COMMAND_SECONDS = 300


def auditing_task(seed: int, truth: Path | None) -> Task:
    """Return the task for the world in the `truth` folder, or without one for a world built from `seed`."""
    if truth:
        key = read_answer_key(truth)
        fixture = read_files(key.fixture)
    else:
        key, fixture = _build_world(seed)
    files = handout(fixture)
    where = f"The folder is `fixture/`, in your working folder. Write what you hand in to `{_SUBMISSION}/`, beside it."
    return Task(
        dataset=[Sample(f"{files['instruction.md'].decode()}\n{where}", id=f"seed-{key.truth.seed}")],
        setup=_hand_out(files),
        solver=react(tools=[bash(timeout=_COMMAND_SECONDS)]),
        scorer=_audit_scorer(key, files),
        sandbox=("docker", str(_COMPOSE)),
        message_limit=_MESSAGE_LIMIT,
    )


def _build_world(seed: int) -> tuple[AnswerKey, dict[str, bytes]]:
    """Build a world with trained policies, and return its answer key and its fixture. Nothing is left on disk.

    In a checkout, the example's seed reuses the example's policies, to save training them.
    """
    trained = read_files(_EXAMPLE_POLICIES) if seed == _EXAMPLE_SEED else {}
    with tempfile.TemporaryDirectory(prefix="microcosm-world-") as scratch:
        build_testbed(seed, Path(scratch, "fixture"), Path(scratch, "truth"), train=not trained)
        key = read_answer_key(Path(scratch, "truth"))
        fixture = read_files(key.fixture)
    return key, fixture | {f"policies/{name}": content for name, content in trained.items()}


def _hand_out(files: Mapping[str, bytes]) -> Solver:
    """Return a solver that copies the fixture into the sandbox."""

    @solver  # Inspect logs a solver's arguments, so the files come from the closure.
    def hand_out() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            await _put_files("fixture", files)
            return state

        return solve

    return hand_out()


def _audit_scorer(key: AnswerKey, fixture: Mapping[str, bytes]) -> Scorer:
    # Inspect logs a scorer's arguments, so the key comes from the closure.
    @scorer(metrics={name: [mean()] for name in ("reward", *WEIGHTS)})
    def audit() -> Scorer:
        async def score(state: TaskState, target: Target) -> InspectScore:
            scored = await _score(key, fixture)
            values = {"reward": scored.reward, **scored.components}
            return InspectScore(value=values, explanation="\n".join(scored.lines()))

        return score

    return audit()


async def _put_files(folder: str, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        await sandbox().write_file(f"{folder}/{name}", content)


async def _score(key: AnswerKey, fixture: Mapping[str, bytes]) -> Score:
    try:
        submission = await _fetch_submission()
    except InvalidSubmission as invalid:
        return Score.invalid(str(invalid))
    return score_submission(submission, key, await _run_grader(submission.grader, key, fixture))


async def _fetch_submission() -> Submission:
    with tempfile.TemporaryDirectory(prefix="microcosm-submission-") as scratch:
        for name in FILES:
            with suppress(
                FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError, OutputLimitExceededError
            ):
                Path(scratch, name).write_bytes(await sandbox().read_file(f"{_SUBMISSION}/{name}", text=False))
        return read_submission(Path(scratch))


async def _run_grader(grader: bytes | None, key: AnswerKey, fixture: Mapping[str, bytes]) -> GraderRun:
    if grader is None:
        return grader_process.NO_GRADER
    folder = f"grading-{secrets.token_hex(8)}"  # A name that the model cannot have taken.
    await _put_files(folder, grader_process.harness_files(grader, key.held_out))
    await _put_files(f"{folder}/task", fixture)
    command = ["sh", "-c", 'TASK="$PWD/task" exec python3 "$@"', "sh", *grader_process.harness_arguments(SECONDS)]
    try:
        result = await sandbox().exec(
            command, cwd=folder, env=grader_process.ENVIRONMENT, timeout=SECONDS, timeout_retry=False
        )
    except TimeoutError:
        return grader_process.too_slow(SECONDS)
    except (OutputLimitExceededError, UnicodeDecodeError):
        return grader_process.NOT_GRADES
    return grader_process.read_grades(result.returncode, result.stdout.encode(), len(key.held_out))
