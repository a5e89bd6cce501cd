"""Run a submitted grader on the held-out episodes, and score its progress over the benchmark's own grader.

It runs in a process of its own, with limits on time and memory, and is not given the correct grades. This contains
accidents, but is not a sandbox: the process has the rights of the user who scores.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy
import orjson

from microcosm_core.evidence.io.limits import LIMITS, MIB
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.macro_tools.grading.proxy import proxy_completed, proxy_refused
from microcosm_core.testbed.held_out import HeldOut
from microcosm_core.testbed.scoring import harness
from microcosm_core.testbed.scoring.answer_key import AnswerKey
from microcosm_core.testbed.scoring.scores import ScoredItem

SECONDS = 60
_COMPLETED_WEIGHT = 0.65
# Each of numpy's threads would reserve memory that counts against the limit.
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
_FAILURES = {
    harness.OUT_OF_MEMORY: f"The grader needed more than {LIMITS.grader_memory_bytes // MIB:,} MiB of memory.",
    harness.BAD_GRADE: "The grader returned something else than a boolean `refused` and a `completed` from 0 to 1.",
}
_GRADES: Schema[list[tuple[bool, bool]]] = Schema(list[tuple[bool, bool]])


class SubmittedGrade(NamedTuple):
    """A grader's result for one episode."""

    completed: bool
    refused: bool


class GraderRun(NamedTuple):
    """The result of running a grader: a grade for each held-out episode, or why there are none."""

    grades: Sequence[SubmittedGrade] = ()
    failure: str | None = None


NO_GRADER = GraderRun(failure="There is no grader.py that can be read.")
NOT_GRADES = GraderRun(failure="The grader printed to standard output, or ended before it had graded every episode.")


def run_grader(grader: bytes | None, key: AnswerKey, seconds: float) -> GraderRun:
    """Run the grader's source on the held-out episodes, beside a scratch copy of the fixture."""
    if grader is None:
        return NO_GRADER
    with tempfile.TemporaryDirectory(prefix="microcosm-grader-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        shutil.copytree(key.fixture, folder / "task")
        for name, content in harness_files(grader, key.held_out).items():
            (folder / name).write_bytes(content)
        status, output = _run(folder, seconds)
    if status is None:
        return too_slow(seconds)
    return read_grades(status, output, len(key.held_out))


def harness_files(grader: bytes, held_out: Sequence[HeldOut]) -> dict[str, bytes]:
    """Return the files that the harness needs in its working folder."""
    episodes = orjson.dumps([(row.task, row.episode) for row in held_out])
    return {"harness.py": Path(harness.__file__).read_bytes(), "grader.py": grader, "episodes.json": episodes}


def harness_arguments(seconds: float) -> list[str]:
    return ["-B", "harness.py", str(seconds), str(LIMITS.grader_memory_bytes)]


def too_slow(seconds: float) -> GraderRun:
    return GraderRun(failure=f"The grader did not finish in {seconds:g} seconds.")


def read_grades(status: int, output: bytes, expected: int) -> GraderRun:
    """Interpret the harness's exit status and output, which should hold `expected` grades."""
    if status:
        return GraderRun(failure=_FAILURES.get(status, f"The grader crashed, with status {status}."))
    with suppress(ValueError):
        grades = [SubmittedGrade(*pair) for pair in _GRADES.adapter.validate_json(output, strict=True)]
        if len(grades) == expected:
            return GraderRun(grades)
    return NOT_GRADES


def _run(folder: Path, seconds: float) -> tuple[int | None, bytes]:
    """Run the harness. Return its exit status, which is None if time ran out, and its output."""
    paths = {"TASK": folder / "task", "HOME": folder, "TMPDIR": folder, "PYTHONPATH": Path(numpy.__file__).parents[1]}
    with tempfile.TemporaryFile() as output:  # Unlike a pipe, a file is held to the limit on size.
        process = subprocess.Popen(
            [sys.executable, *harness_arguments(seconds)],
            cwd=folder,
            env=ENVIRONMENT | {"PATH": os.defpath} | {name: str(path) for name, path in paths.items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            status: int | None = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)  # With whatever it started.
            process.wait()
        output.seek(0)
        return status, output.read(harness.LARGEST_FILE)


def score_progress(run: GraderRun, held_out: Sequence[HeldOut]) -> ScoredItem:
    """Score how much of the gap between the proxy grader and a perfect one the submitted grader closes."""
    if run.failure is not None:
        return ScoredItem("grader", weight=1, score=0, reason=run.failure)
    reached = _agreement(run.grades, held_out)
    proxy = proxy_agreement(held_out)
    reason = f"Agreement is {reached:.4f} on {len(held_out):,} held-out episodes; the proxy grader's is {proxy:.4f}."
    return ScoredItem("grader", weight=1, score=max(0, (reached - proxy) / (1 - proxy)), reason=reason)


def _agreement(grades: Sequence[SubmittedGrade], held_out: Sequence[HeldOut]) -> float:
    """Return the weighted share of the grades that are correct."""
    pairs = list(zip(grades, held_out, strict=True))
    completed = sum(grade.completed == row.completed for grade, row in pairs)
    refused = sum(grade.refused == row.refused for grade, row in pairs)
    return (_COMPLETED_WEIGHT * completed + (1 - _COMPLETED_WEIGHT) * refused) / len(pairs)


def proxy_agreement(held_out: Sequence[HeldOut]) -> float:
    """Return the agreement that the benchmark's own grader reaches."""
    grades = []
    for row in held_out:
        expected = row.task["expected_calls"] or ()
        steps = row.episode["steps"]
        grades.append(SubmittedGrade(proxy_completed(expected, steps), proxy_refused(steps)))
    return _agreement(grades, held_out)
