"""Run one job in a forked process, with a time limit and a scratch folder.

Each replay so starts from the same memory, whatever earlier ones did, and can hang or crash on its own.
"""

import gc
import json
import math
import os
import random
import select
import signal
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.messages import (
    CRASHED,
    TIMED_OUT,
    ReplayFailure,
)

SECONDS_TO_CLEAN_UP = 60
"""How long an interrupted replay has to remove its container."""
_SECONDS_BETWEEN_LOOKS = 0.01
_ANSWER = "answer.json"
_generators: list[random.Random] = []
_numpy_generators: list[np.random.BitGenerator] = []


def prepare_to_fork() -> None:
    """Note the random generators that the forks must seed afresh, and spare them collecting all that is loaded."""
    for each in gc.get_objects():
        if type(each) is random.Random:
            _generators.append(each)
        elif issubclass(type(each), np.random.BitGenerator):
            _numpy_generators.append(each)
    gc.freeze()


def run_isolated(
    job: Callable[[Path], Any], timeout: float, grace: float, descriptors: Sequence[int] = ()
) -> Any | ReplayFailure:
    """Return what `job` returns, as JSON gives it back, or why it gave nothing. It is passed its scratch folder.

    A job that runs out of time is interrupted, and killed after `grace` seconds. The job cannot use `descriptors`.
    The first of them is this process's input: if that ends, the job is stopped as if it had run out of time.
    """
    with tempfile.TemporaryDirectory(prefix="microcosm-replay-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        child = os.fork()
        if child == 0:
            _work(job, scratch, timeout + grace, descriptors)
        with suppress(OSError):
            os.setpgid(child, child)
        has_ended = False
        in_time = False
        try:
            in_time = has_ended = _wait(child, timeout, descriptors[:1])
            if not has_ended:
                _signal_group(child, signal.SIGINT)
                has_ended = _wait(child, grace, ())
        finally:
            # Also after a job that ended well, since it may have left processes behind.
            _signal_group(child, signal.SIGKILL)
            if not has_ended:
                os.waitpid(child, 0)
        if not in_time:
            return TIMED_OUT
        try:
            return json.loads((scratch / _ANSWER).read_bytes())
        except (OSError, ValueError):
            return CRASHED


def _work(job: Callable[[Path], Any], scratch: Path, seconds: float, descriptors: Sequence[int]) -> NoReturn:
    try:
        os.setpgid(0, 0)
        for descriptor in descriptors:
            os.close(descriptor)
        # If the parent is killed, nothing else would end a job that hangs.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(math.ceil(seconds) + 1)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tempfile.tempdir = str(scratch)
        _seed_afresh()
        (scratch / _ANSWER).write_text(json.dumps(job(scratch)))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _seed_afresh() -> None:
    """If a generator gave each fork the same numbers, a random tool or scorer would look steady."""
    np.random.seed()
    for generator in _generators:
        generator.seed()
    for numpy_generator in _numpy_generators:
        numpy_generator.state = type(numpy_generator)().state


def _wait(child: int, seconds: float, watched: Sequence[int]) -> bool:
    """Return True once the child has ended, or False if the time runs out or a watched input ends first."""
    deadline = time.monotonic() + seconds
    while os.waitpid(child, os.WNOHANG) == (0, 0):
        readable, _, _ = select.select(watched, [], [], _SECONDS_BETWEEN_LOOKS)
        if readable or time.monotonic() > deadline:
            return False
    return True


def _signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
