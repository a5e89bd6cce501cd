"""Map a function over items: in this process, on local processes, or on a Dask cluster.

Results and errors come in the order of the items, so nothing that follows can tell which of the three it was.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Generic

from microcosm_core.evidence.errors import MicrocosmError, UsageError
from microcosm_core.executors.protocol import Item, Pool, Result, WorkerError

__all__ = ["Pool", "WorkerError", "Workers", "in_order"]


@dataclass(frozen=True)
class Workers:
    """Where to compute. It never changes a result, so no record holds it."""

    jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs < 1:
            raise UsageError("--jobs must be 1 or more.")
        if self.jobs > 1 and self.scheduler is not None:
            raise UsageError("Pass --jobs or --scheduler, not both: a cluster has its own number of workers.")

    def start(self, function: Callable[[Item], Result]) -> AbstractContextManager[Pool[Item, Result]]:
        """`function` goes to each worker once. It, the items and the results must all pickle."""
        if self.scheduler is not None:
            from microcosm_core.executors.cluster import on_cluster

            return on_cluster(function, self.scheduler)
        if self.jobs > 1:
            from microcosm_core.executors.processes import on_processes

            return on_processes(function, self.jobs)
        return nullcontext(_ThisProcess(function))


@dataclass(frozen=True)
class _ThisProcess(Generic[Item, Result]):
    function: Callable[[Item], Result]
    size: int = 1

    def submit(self, item: Item) -> Callable[[], Result]:
        return partial(self.function, item)


def in_order(pool: Pool[Item, Result], items: Iterable[Item]) -> Iterator[tuple[Item, Callable[[], Result]]]:
    """Each item, with a function that waits for its result or raises its error."""
    pending: deque[tuple[Item, Callable[[], Result]]] = deque()
    failure = None
    try:
        for item in items:
            pending.append((item, pool.submit(item)))
    except MicrocosmError as error:
        failure = error  # An earlier item may have an error of its own.
    while pending:
        yield pending.popleft()
    if failure:
        raise failure
