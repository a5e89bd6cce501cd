"""Write to a child process and read from it at the same time, so that neither side blocks on a full pipe."""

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
    """A running command with non-blocking pipes. It is sent `given`, and its standard error goes to `stderr`."""

    def __init__(self, command: Sequence[str], folder: Path, given: bytes, stderr: IO[bytes]) -> None:
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        self._process = process
        self._stderr = stderr
        self._unsent = memoryview(given)
        self._selector = selectors.PollSelector()
        self.is_open = True
        """False once the process has closed its standard output."""
        self.held = bytearray()
        """The output since the last line end."""
        for stream in (process.stdin, process.stdout, process.stderr):
            assert stream is not None
            os.set_blocking(stream.fileno(), False)
            event = selectors.EVENT_WRITE if stream is process.stdin else selectors.EVENT_READ
            self._selector.register(stream, event)

    @staticmethod
    def wait_for_any(several: Sequence["Pipes"], deadline: float) -> None:
        """Block until a pipe of any of the processes is ready, or until `deadline` on the monotonic clock."""
        selector = selectors.PollSelector()
        for pipes in several:
            for key in pipes._selector.get_map().values():
                selector.register(key.fd, key.events)
        selector.select(max(0, deadline - time.monotonic()))

    def exchange(self) -> list[bytes]:
        """Write and read whatever is ready, and return the lines of output that are now complete."""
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
        """Wait up to `seconds` for the process to exit. Returns None if it is still running."""
        deadline = time.monotonic() + seconds
        while self._selector.get_map() and time.monotonic() < deadline:
            self.wait_for_any([self], deadline)
            self.exchange()  # Keep the rest of its standard error.
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(max(0, deadline - time.monotonic()))
        return None

    def close(self) -> None:
        """Kill the process and its children."""
        with self._process, suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _feed(self, stream: Any) -> None:
        try:
            written = stream.write(self._unsent[:_READ_BYTES]) or 0
            self._unsent = self._unsent[written:]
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
        lines = (bytes(self.held) + whole).split(b"\n")
        self.held = bytearray(rest)
        return lines

    def _keep_stderr(self, stream: Any) -> None:
        chunk = os.read(stream.fileno(), _READ_BYTES)
        if chunk:
            room = max(0, LIMITS.stderr_bytes - self._stderr.tell())
            self._stderr.write(chunk[:room])
        else:
            self._selector.unregister(stream)
