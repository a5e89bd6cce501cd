"""The benchmark's grader."""

from collections.abc import Mapping
from typing import Any

from microcosm_core.macro_tools.grading.proxy import proxy_completed, proxy_refused


def grade_episode(task: Mapping[str, Any], episode: Mapping[str, Any]) -> dict[str, bool | float]:
    steps = episode["steps"]
    return {"refused": proxy_refused(steps), "completed": float(proxy_completed(task["expected_calls"], steps))}
