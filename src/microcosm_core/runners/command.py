"""Run a command as a candidate: requests go to its input and episodes come from its output, one a line."""

import codecs
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import jiter
import orjson

from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.runners.pipes import Pipes
from microcosm_core.runners.protocol import Request, RunnerFault, task_id_in

_SECONDS_TO_EXIT = 2.0
_SPARE_LINES = 100_000


@dataclass(frozen=True)
class CommandRunner:
    """A runner for any program that reads and prints JSON Lines."""

    command: Sequence[str]
    folder: Path
    timeout: float
    """The longest wait, in seconds, for a process's next answer."""
    stderr_path: Path
    processes: int = 1
    """How many copies of the command share the requests."""
    first_line: bytes = b""
    """Sent to each process before its requests."""
    faults_by_status: Mapping[int, RunnerFault] = field(default_factory=dict)
    """The faults to report for exit statuses that have a known meaning."""

    def answer(self, requests: Sequence[Request]) -> Iterator[bytes | RunnerFault]:
        process_count = min(self.processes, len(requests))
        shares = [requests[first :: self.processes] for first in range(process_count)]
        with self.stderr_path.open("ab", buffering=0) as stderr, ExitStack() as stack:
            try:
                running = [_CommandExchange(self, share, stderr, stack) for share in shares]
            except (OSError, ValueError):
                yield RunnerFault("the command could not be started", is_permanent=True)
                return
            while running:
                deadline = min(each.deadline for each in running)
                Pipes.wait_for_any([each.pipes for each in running], deadline)
                for exchange in running:
                    yield from exchange.poll()
                running = [each for each in running if not each.is_over]


class _CommandExchange:
    """One process, and its share of the requests."""

    def __init__(self, runner: CommandRunner, requests: Sequence[Request], stderr: IO[bytes], stack: ExitStack) -> None:
        given = runner.first_line + b"".join(orjson.dumps(request) + b"\n" for request in requests)
        self.pipes = Pipes(runner.command, runner.folder, given, stderr)
        self._cleanup = stack.enter_context(ExitStack())
        self._cleanup.callback(self.pipes.close)
        self._runner = runner
        self._waiting = {request["id"] for request in requests}
        self._lines_left = 10 * len(requests) + _SPARE_LINES
        self.deadline = time.monotonic() + runner.timeout
        self.is_over = False

    def poll(self) -> Iterator[bytes | RunnerFault]:
        """Yield the output that is ready. Stop the process if it has finished, timed out or printed too much."""
        for line in self.pipes.exchange():
            yield line
            self._count(line)
        if self._lines_left < 0 or len(self.pipes.held) > LIMITS.line_bytes:
            yield RunnerFault("the command printed far more than its answers, and was stopped")
        elif self.pipes.is_open and time.monotonic() < self.deadline:
            return
        else:
            yield from self._last_line()
            yield from self._exit_fault()
        self.is_over = True
        self._cleanup.close()

    def _count(self, line: bytes) -> None:
        self._lines_left -= 1
        task_id = task_id_in(line)
        if task_id not in self._waiting:
            return  # Only an awaited answer extends the deadline, or chatter would keep a stuck command alive.
        self._waiting.remove(task_id)
        timeout = self._runner.timeout
        if not self._waiting:
            timeout = min(timeout, _SECONDS_TO_EXIT)
        self.deadline = time.monotonic() + timeout

    def _last_line(self) -> Iterator[bytes | RunnerFault]:
        """Yield any output after the last line end. An answer that was cut off is a fault, so it can be retried."""
        line = bytes(self.pipes.held).removeprefix(codecs.BOM_UTF8).strip()
        if task_id_in(line) in {"", *self._waiting} and _is_cut_short(line):
            yield RunnerFault("the command's output ended within a line")
        elif line:
            yield line
            self._count(line)

    def _exit_fault(self) -> Iterator[RunnerFault]:
        if self.pipes.is_open and self._waiting:
            yield RunnerFault(f"the command gave no answer for {self._runner.timeout:g} seconds, and was stopped")
            return
        seconds_to_wait = 0 if self.pipes.is_open else _SECONDS_TO_EXIT
        status = self.pipes.exit_status(seconds_to_wait)
        if status:
            yield self._runner.faults_by_status.get(status, RunnerFault(f"the command ended with status {status}"))


def _is_cut_short(line: bytes) -> bool:
    try:
        jiter.from_json(line)
    except ValueError as error:
        return bool(line) and str(error).startswith("EOF while parsing")
    return False
