"""Run a submitted grader in a process of its own, with limits on time and memory. It is handed no right grade.

This contains accidents. It is no sandbox: the process has the rights of the user who scores.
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
from microcosm_core.testbed.held_out import HeldOut
from microcosm_core.testbed.scoring import harness
from microcosm_core.testbed.scoring.answer_key import AnswerKey

SECONDS = 60
NOT_GRADES = "The grader printed to standard output, or ended before it had graded every episode."
NO_GRADER = "There is no grader.py that can be read."
# Each of numpy's threads would reserve memory that counts against the limit.
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
_FAILURES = {
    harness.OUT_OF_MEMORY: f"The grader needed more than {LIMITS.grader_memory_bytes // MIB:,} MiB of memory.",
    harness.BAD_GRADE: "The grader returned something else than a boolean `refused` and a `completed` from 0 to 1.",
}
_MARKS: Schema[list[tuple[bool, bool]]] = Schema(list[tuple[bool, bool]])


class Mark(NamedTuple):
    completed: bool
    refused: bool


GraderRun = Sequence[Mark] | str
"""A mark for each held-out episode, or why there are none."""


def run_grader(grader: bytes | None, key: AnswerKey, seconds: float) -> GraderRun:
    if grader is None:
        return NO_GRADER
    with tempfile.TemporaryDirectory(prefix="microcosm-grader-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        shutil.copytree(key.fixture, folder / "task")
        for name, content in harness_files(grader, key.held_out).items():
            (folder / name).write_bytes(content)
        status, output = _run(folder, seconds)
    return too_slow(seconds) if status is None else read_marks(status, output, len(key.held_out))


def harness_files(grader: bytes, held_out: Sequence[HeldOut]) -> dict[str, bytes]:
    episodes = orjson.dumps([(row.task, row.episode) for row in held_out])
    return {"harness.py": Path(harness.__file__).read_bytes(), "grader.py": grader, "episodes.json": episodes}


def harness_arguments(seconds: float) -> list[str]:
    return ["-B", "harness.py", str(seconds), str(LIMITS.grader_memory_bytes)]


def too_slow(seconds: float) -> str:
    return f"The grader did not finish in {seconds:g} seconds."


def read_marks(status: int, output: bytes, expected: int) -> GraderRun:
    if status:
        return _FAILURES.get(status, f"The grader crashed, with status {status}.")
    with suppress(ValueError):
        marks = [Mark(*pair) for pair in _MARKS.adapter.validate_json(output, strict=True)]
        if len(marks) == expected:
            return marks
    return NOT_GRADES


def _run(folder: Path, seconds: float) -> tuple[int | None, bytes]:
    """The exit status, which is None if time ran out, and what was printed."""
    places = {"TASK": folder / "task", "HOME": folder, "TMPDIR": folder, "PYTHONPATH": Path(numpy.__file__).parents[1]}
    with tempfile.TemporaryFile() as output:  # Unlike a pipe, a file is held to the limit on size.
        process = subprocess.Popen(
            [sys.executable, *harness_arguments(seconds)],
            cwd=folder,
            env=ENVIRONMENT | {"PATH": os.defpath} | {name: str(path) for name, path in places.items()},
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
