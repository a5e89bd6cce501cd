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

OUT_OF_MEMORY, BAD_GRADE = 71, 72
LARGEST_FILE = 16 << 20


def limit(seconds: float, memory: int) -> None:
    limits = {
        resource.RLIMIT_CPU: math.ceil(seconds) + 1,
        resource.RLIMIT_AS: memory,
        resource.RLIMIT_FSIZE: LARGEST_FILE,
        resource.RLIMIT_CORE: 0,
    }
    for kind, most in limits.items():
        with suppress(ValueError):  # It is lower already, or this system has no such limit.
            resource.setrlimit(kind, (most, most))


def checked(grade: object) -> tuple[bool, bool]:
    """numpy's numbers and booleans will do."""
    if isinstance(grade, dict):
        completed, refused = grade.get("completed"), grade.get("refused")
        with suppress(TypeError, ValueError):
            if completed is not None and refused in (True, False) and 0 <= completed <= 1:
                return bool(completed >= 0.5), bool(refused)
    sys.exit(BAD_GRADE)


def main() -> None:
    limit(float(sys.argv[1]), int(sys.argv[2]))
    episodes = json.loads(Path("episodes.json").read_bytes())
    sys.modules["microcosm_core"] = None  # type: ignore[assignment]  # A grader stands alone.
    sys.argv = ["grader.py"]
    try:
        grade_episode = runpy.run_path(str(Path("grader.py").resolve()), run_name="grader")["grade_episode"]
        print(json.dumps([checked(grade_episode(task, episode)) for task, episode in episodes]))
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)


if __name__ == "__main__":
    main()
