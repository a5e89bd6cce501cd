"""Run `grader.py` over `episodes.json`, both in the working folder, and print its grades.

This is a script for a process of its own, which it limits before it loads the grader. Its arguments are the limits:
seconds and bytes of memory.
"""

import json
import math
import resource
import runpy
import sys
from contextlib import suppress
from pathlib import Path

# Exit statuses.
OUT_OF_MEMORY = 71
BAD_GRADE = 72

LARGEST_FILE = 16 << 20


def set_limits(seconds: float, memory: int) -> None:
    limits = {
        resource.RLIMIT_CPU: math.ceil(seconds) + 1,
        resource.RLIMIT_AS: memory,
        resource.RLIMIT_FSIZE: LARGEST_FILE,
        resource.RLIMIT_CORE: 0,
    }
    for kind, value in limits.items():
        with suppress(ValueError):  # It is lower already, or this system has no such limit.
            resource.setrlimit(kind, (value, value))


def check_grade(grade: object) -> tuple[bool, bool]:
    """Return `completed` and `refused` as booleans, or exit if the grade is malformed. numpy's types are accepted."""
    if isinstance(grade, dict):
        completed = grade.get("completed")
        refused = grade.get("refused")
        with suppress(TypeError, ValueError):
            if completed is not None and refused in (True, False) and 0 <= completed <= 1:
                return bool(completed >= 0.5), bool(refused)
    sys.exit(BAD_GRADE)


def main() -> None:
    set_limits(float(sys.argv[1]), int(sys.argv[2]))
    episodes = json.loads(Path("episodes.json").read_bytes())
    sys.modules["microcosm_core"] = None  # type: ignore[assignment]  # A grader stands alone.
    sys.argv = ["grader.py"]
    try:
        grade_episode = runpy.run_path(str(Path("grader.py").resolve()), run_name="grader")["grade_episode"]
        print(json.dumps([check_grade(grade_episode(task, episode)) for task, episode in episodes]))
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)


if __name__ == "__main__":
    main()
