"""Microcosm's tasks for Inspect, which names a task after the top-level package that defines it.

Inspect imports this on every start, so the rest waits for the call. The library is `microcosm_core`.
"""

from pathlib import Path

from inspect_ai import Task, task


@task
def release_gate(seed: int = 1, truth: str | None = None) -> Task:
    """Audit a benchmark with planted faults, and decide which of its candidates may be released.

    Args:
        seed: The world to build. Its policies are trained first, which needs the `train` extra, unless it is the
            example of a checkout.
        truth: The truth folder of a world built with `--train`, to use instead.
    """
    from microcosm_core.testbed.inspect_task import auditing_task

    return auditing_task(seed, Path(truth) if truth else None)
