"""A Dask cluster whose workers see the same paths and run the same Microcosm."""

import logging
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import chdir, contextmanager, nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from microcosm_core import __version__
from microcosm_core.evidence.errors import MicrocosmError, UsageError
from microcosm_core.executors.protocol import Item, Pool, Result, WorkerError
from microcosm_core.extras import require_extra

CONNECT_SECONDS = 10.0
NO_WORKER_SECONDS = 60.0
_POLL_SECONDS = 1.0
_SAME_INSTALL = "Install the same Microcosm, Dask and Python on the scheduler and on every worker"
_one_at_a_time = threading.Lock()


@contextmanager
def on_cluster(function: Callable[[Item], Result], address: str) -> Iterator[Pool[Item, Result]]:
    with _no_logged_tracebacks(), _connect(address) as client:
        yield _Cluster(client, function)


@contextmanager
def _no_logged_tracebacks() -> Iterator[None]:
    """Dask's client logs one when it loses its scheduler, which has an error of its own here."""

    def is_plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logger = logging.getLogger("distributed.client")
    logger.addFilter(is_plain)
    try:
        yield
    finally:
        logger.removeFilter(is_plain)


def _connect(address: str) -> Any:
    require_extra("dask", "--scheduler")
    from distributed import Client

    if not address.strip():  # Dask would start a cluster of its own.
        raise UsageError("--scheduler is empty. Write it as tcp://HOST:PORT.")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError:
        raise WorkerError(f"No Dask scheduler answers at {address}. Check the address, and that it runs.") from None
    except (ValueError, TypeError, RuntimeError):
        hint = "Write it as tcp://HOST:PORT, or as tls://HOST:PORT with certificates in Dask's configuration"
        raise UsageError(f"--scheduler is not an address that Dask can use. {hint}.") from None


class _Cluster:
    """Dask gives the items of a worker that dies to another."""

    def __init__(self, client: Any, function: Callable[[Any], Any]) -> None:
        self._client = client
        with _explained(self._client):
            self.size = self._wait_for_workers()
            # A task, since scattered data would be lost with the worker that held it.
            self._function = client.submit(bytes, pickle.dumps(function), pure=False)

    def submit(self, item: object) -> Callable[[], Any]:
        with _explained(self._client):
            # As bytes, so that Dask neither walks nor rebuilds it.
            arguments = self._function, pickle.dumps(item), str(Path.cwd()), __version__
            return partial(self._result, self._client.submit(_work, *arguments, pure=False))

    def _result(self, future: Any) -> Any:
        with _explained(self._client):
            while True:
                try:
                    answer = future.result(timeout=_POLL_SECONDS)
                    break
                except TimeoutError:
                    self._wait_for_workers()
        result = pickle.loads(answer)
        if isinstance(result, MicrocosmError):
            raise result
        return result

    def _wait_for_workers(self) -> int:
        deadline = time.monotonic() + NO_WORKER_SECONDS
        while True:
            workers = len(self._client.nthreads())
            if workers:
                return workers
            if time.monotonic() > deadline:
                raise WorkerError(f"The cluster has had no worker for {NO_WORKER_SECONDS:g} seconds. Start one.")
            time.sleep(_POLL_SECONDS / 10)


@contextmanager
def _explained(client: Any) -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except MicrocosmError:
        raise
    except KilledWorker:
        raise WorkerError("Every worker that took one of the logs died. Give the workers more memory.") from None
    except Exception as error:
        if isinstance(error, OSError | CancelledError) or client.status != "running":
            raise WorkerError("The connection to the Dask scheduler was lost. Run again once it is back.") from None
        raise WorkerError(f"The cluster could not run the work ({type(error).__name__}). {_SAME_INSTALL}.") from None


def _work(function: bytes, item: bytes, folder: str, version: str) -> bytes:
    """Runs on a worker. An error is returned, since Dask would log a raised one with its text."""
    if version != __version__:
        return pickle.dumps(WorkerError(f"A worker has Microcosm {__version__}, not {version}. {_SAME_INSTALL}."))
    try:
        # Relative paths start where the command did. That folder and the function's caches are the whole process's.
        with _one_at_a_time, chdir(folder) if Path(folder).is_dir() else nullcontext():
            return pickle.dumps(_loaded(function)(pickle.loads(item)))
    except MicrocosmError as error:
        return pickle.dumps(error)
    except Exception as error:
        return pickle.dumps(WorkerError(f"A worker failed ({type(error).__name__}). {_SAME_INSTALL}."))


@lru_cache(maxsize=1)
def _loaded(function: bytes) -> Any:
    return pickle.loads(function)
