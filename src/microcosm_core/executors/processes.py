"""A pool of processes on this machine."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from microcosm_core.executors.protocol import Item, Pool, Result, WorkerError

_function: Callable[[Any], Any]
"""Set in each worker as it starts."""


@contextmanager
def on_processes(function: Callable[[Item], Result], jobs: int) -> Iterator[Pool[Item, Result]]:
    # A fork inherits the imports and the tasks for nothing, but is safe only on Linux and with no other thread.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    executor = ProcessPoolExecutor(jobs, context, _start_worker, (function,))
    try:
        yield _Processes(executor, jobs)
    except BrokenProcessPool:
        raise WorkerError(
            "A worker process died, perhaps for lack of memory. Nothing was written. Run again with fewer --jobs."
        ) from None
    finally:
        executor.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class _Processes:
    executor: ProcessPoolExecutor
    size: int

    def submit(self, item: object) -> Callable[[], Any]:
        try:
            return self.executor.submit(_work, item).result
        except OSError as error:
            raise WorkerError(f"A worker process did not start ({error.strerror}). Pass fewer --jobs.") from None


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it with no traceback.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Else a worker whose parent was killed would wait for work for ever."""
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(1)


def _work(item: object) -> object:
    return _function(item)
