"""A process that is fed and drained at once, so that neither side waits on a full pipe."""

import codecs
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from microcosm_core.evidence.io.limits import LIMITS

_READ_BYTES = 1 << 16


class Pipes:
    def __init__(self, command: Sequence[str], folder: Path, given: bytes, stderr: IO[bytes]) -> None:
        pipe = subprocess.PIPE
        self._process = process = subprocess.Popen(
            command, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        self._stderr, self._unsent = stderr, memoryview(given)
        self._selector = selectors.PollSelector()
        self.is_open = True
        self.held = bytearray()
        """The output since the last line end."""
        for stream in (process.stdin, process.stdout, process.stderr):
            assert stream is not None
            os.set_blocking(stream.fileno(), False)
            self._selector.register(stream, selectors.EVENT_WRITE if stream is process.stdin else selectors.EVENT_READ)

    @staticmethod
    def wait_for_any(several: Sequence["Pipes"], deadline: float) -> None:
        selector = selectors.PollSelector()
        for key in (key for pipes in several for key in pipes._selector.get_map().values()):
            selector.register(key.fd, key.events)
        selector.select(max(0, deadline - time.monotonic()))

    def exchange(self) -> list[bytes]:
        """Move what is ready, and return the lines of output that are now whole."""
        lines: list[bytes] = []
        for key, _ in self._selector.select(0):
            if key.fileobj is self._process.stdin:
                self._feed(key.fileobj)
            elif key.fileobj is self._process.stdout:
                lines = self._split(os.read(key.fd, _READ_BYTES))
            else:
                self._keep_stderr(key.fileobj)
        return [line.removeprefix(codecs.BOM_UTF8) for line in lines if line.strip()]

    def exit_status(self, seconds: float) -> int | None:
        deadline = time.monotonic() + seconds
        while self._selector.get_map() and time.monotonic() < deadline:
            self.wait_for_any([self], deadline)
            self.exchange()  # Its last words are on standard error.
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(max(0, deadline - time.monotonic()))
        return None

    def close(self) -> None:
        with self._process, suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)  # Its children go with it.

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
            return []
        whole, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            self.held += rest
            return []
        lines, self.held = (bytes(self.held) + whole).split(b"\n"), bytearray(rest)
        return lines

    def _keep_stderr(self, stream: Any) -> None:
        if chunk := os.read(stream.fileno(), _READ_BYTES):
            self._stderr.write(chunk[: max(0, LIMITS.stderr_bytes - self._stderr.tell())])
        else:
            self._selector.unregister(stream)
