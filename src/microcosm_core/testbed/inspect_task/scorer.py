"""Score what the model left in the sandbox. Its grader runs there, on episodes that carry no grade."""

import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from inspect_ai.scorer import Score as InspectScore
from inspect_ai.scorer import Scorer, Target, mean, scorer
from inspect_ai.solver import TaskState
from inspect_ai.util import OutputLimitExceededError, sandbox

from microcosm_core.testbed.scoring import Score, grader_process, score_submission
from microcosm_core.testbed.scoring.answer_key import AnswerKey
from microcosm_core.testbed.scoring.grader_process import SECONDS, GraderRun
from microcosm_core.testbed.scoring.scores import WEIGHTS
from microcosm_core.testbed.scoring.submission import FILES, InvalidSubmission, Submission, read_submission

SUBMISSION = "submission"


def audit_scorer(key: AnswerKey, fixture: Mapping[str, bytes]) -> Scorer:
    # Inspect logs a scorer's arguments, so the key is not one.
    @scorer(metrics={name: [mean()] for name in ("reward", *WEIGHTS)})
    def audit() -> Scorer:
        async def score(state: TaskState, target: Target) -> InspectScore:
            scored = await _score(key, fixture)
            return InspectScore(value={"reward": scored.reward, **scored.components}, explanation=_explain(scored))

        return score

    return audit()


async def put_files(folder: str, files: Mapping[str, bytes]) -> None:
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
                Path(scratch, name).write_bytes(await sandbox().read_file(f"{SUBMISSION}/{name}", text=False))
        return read_submission(Path(scratch))


async def _run_grader(grader: bytes | None, key: AnswerKey, fixture: Mapping[str, bytes]) -> GraderRun:
    if grader is None:
        return grader_process.NO_GRADER
    folder = f"grading-{secrets.token_hex(8)}"  # A name that the model cannot have taken.
    await put_files(folder, grader_process.harness_files(grader, key.held_out))
    await put_files(f"{folder}/task", fixture)
    command = ["sh", "-c", 'TASK="$PWD/task" exec python3 "$@"', "sh", *grader_process.harness_arguments(SECONDS)]
    try:
        result = await sandbox().exec(
            command, cwd=folder, env=grader_process.ENVIRONMENT, timeout=SECONDS, timeout_retry=False
        )
    except TimeoutError:
        return grader_process.too_slow(SECONDS)
    except (OutputLimitExceededError, UnicodeDecodeError):
        return grader_process.NOT_GRADES
    return grader_process.read_marks(result.returncode, result.stdout.encode(), len(key.held_out))


def _explain(score: Score) -> str:
    return "\n".join(score.lines())
