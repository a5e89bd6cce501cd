"""Ask a program: requests go to its input and episodes come from its output, one a line."""

import codecs
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import orjson

from microcosm_core.evidence.limits import LIMITS
from microcosm_core.runners.protocol import Fault, Request, task_id_in

_READ_BYTES = 1 << 16
_SECONDS_TO_EXIT = 2.0
_SPARE_LINES = 100_000


@dataclass(frozen=True)
class CommandRunner:
    command: Sequence[str]
    folder: Path
    timeout: float
    """The longest wait, in seconds, for the next answer."""
    stderr_path: Path

    def answer(self, requests: Sequence[Request]) -> Iterator[bytes | Fault]:
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                self.command, cwd=self.folder, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
            )
        except (OSError, ValueError):
            yield Fault("the command could not be started", is_lasting=True)
            return
        with process, self.stderr_path.open("ab", buffering=0) as stderr:
            try:
                yield from self._converse(_Pipes(process, requests, stderr), requests)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)  # Its children go with it.

    def _converse(self, pipes: "_Pipes", requests: Sequence[Request]) -> Iterator[bytes | Fault]:
        waiting = {request["id"] for request in requests}
        lines_left = 10 * len(requests) + _SPARE_LINES
        deadline = time.monotonic() + self.timeout
        while pipes.is_open and time.monotonic() < deadline:
            for line in pipes.exchange(deadline):
                yield line
                lines_left -= 1
                # Only an answer that was due buys time, or chatter would keep a stuck command alive.
                if (task_id := task_id_in(line)) in waiting:
                    waiting.remove(task_id)
                    deadline = time.monotonic() + (self.timeout if waiting else min(self.timeout, _SECONDS_TO_EXIT))
            if lines_left < 0 or pipes.held_bytes > LIMITS.line_bytes:
                yield Fault("the command printed far more than its answers, and was stopped")
                return
        if pipes.is_open and waiting:
            yield Fault(f"the command gave no answer for {self.timeout:g} seconds, and was stopped")
        elif status := pipes.exit_status():
            yield Fault(f"the command ended with status {status}")


class _Pipes:
    """Feeds and drains a process at once, so that neither side waits on a full pipe."""

    def __init__(self, process: subprocess.Popen[bytes], requests: Sequence[Request], stderr: IO[bytes]) -> None:
        self._process, self._stderr = process, stderr
        self._unsent = memoryview(b"".join(orjson.dumps(request) + b"\n" for request in requests))
        self._held = bytearray()
        self._selector = selectors.PollSelector()
        self.is_open = True
        for stream in (process.stdin, process.stdout, process.stderr):
            assert stream is not None
            os.set_blocking(stream.fileno(), False)
            self._selector.register(stream, selectors.EVENT_WRITE if stream is process.stdin else selectors.EVENT_READ)

    @property
    def held_bytes(self) -> int:
        return len(self._held)

    def exchange(self, deadline: float) -> list[bytes]:
        """Move what is ready, and return the lines of output that are now whole."""
        lines: list[bytes] = []
        for key, _ in self._selector.select(max(0, deadline - time.monotonic())):
            if key.fileobj is self._process.stdin:
                self._feed(key.fileobj)
            elif key.fileobj is self._process.stdout:
                lines = self._split(os.read(key.fd, _READ_BYTES))
            else:
                self._keep_stderr(key.fileobj)
        return [line.removeprefix(codecs.BOM_UTF8) for line in lines if line.strip()]

    def exit_status(self) -> int | None:
        deadline = time.monotonic() + (0 if self.is_open else _SECONDS_TO_EXIT)
        while self._selector.get_map() and time.monotonic() < deadline:
            self.exchange(deadline)  # Its last words are on standard error.
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(max(0, deadline - time.monotonic()))
        return None

    def _feed(self, stream: Any) -> None:
        try:
            self._unsent = self._unsent[stream.write(self._unsent[:_READ_BYTES]) or 0 :]
        except BrokenPipeError:
            self._unsent = self._unsent[:0]
        if not self._unsent:
            self._selector.unregister(stream)
            stream.close()

    def _split(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            self.is_open = False
            self._selector.unregister(self._process.stdout)  # type: ignore[arg-type]
            return [bytes(self._held)]
        whole, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            self._held += rest
            return []
        lines, self._held = (bytes(self._held) + whole).split(b"\n"), bytearray(rest)
        return lines

    def _keep_stderr(self, stream: Any) -> None:
        if chunk := os.read(stream.fileno(), _READ_BYTES):
            self._stderr.write(chunk[: max(0, LIMITS.stderr_bytes - self._stderr.tell())])
        else:
            self._selector.unregister(stream)
