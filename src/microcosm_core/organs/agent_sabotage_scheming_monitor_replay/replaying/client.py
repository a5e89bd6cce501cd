"""Start the process that holds the setting, and put requests to it.

The setting's code never runs in this process, so its prints, crashes and hangs cannot reach the review.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

from microcosm_core.evidence.errors import UsageError
from microcosm_core.extras import require_extra
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.counterfactual import TaskOutcomes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.isolation import SECONDS_TO_CLEAN_UP
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.journal import writing_to
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.messages import (
    CRASHED,
    LoggedSetting,
    OpenedSetting,
    ReplayFailure,
    ReplayRequest,
)
from microcosm_core.runners.work import STDERR, WorkFolder

# The host is given this process's import path, so that it runs the same Microcosm.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__package__}.host import main; main()"


class ReplayClient:
    """The command's end of a replay host. The host is started on first use, and again after it has died."""

    def __init__(self, setting: str, timeout: float, work: WorkFolder) -> None:
        require_extra("control", "--replay")
        self._setting = setting
        self._timeout = timeout
        with writing_to(work):
            self.stderr_path = work.prepare_replays() / STDERR
            self.stderr_path.write_bytes(b"")
        self._process: subprocess.Popen[bytes] | None = None

    def setting_name(self) -> str:
        return str(self._require("name")[0])

    def open(self, setting: LoggedSetting) -> OpenedSetting:
        """Build the setting and try its sandbox. Raise UsageError if either fails."""
        return OpenedSetting(*self._require("open", *setting))

    def replay(self, request: ReplayRequest) -> TaskOutcomes | ReplayFailure:
        match self._ask("replay", *request):
            case ["done", main, side]:
                return TaskOutcomes(main, side)
            case ["failed", reason]:
                return ReplayFailure(reason)
        return CRASHED

    def close(self) -> None:
        """End the host. At the end of its input it stops any replay, and lets that remove its sandbox."""
        process = self._process
        self._process = None
        if process is None:
            return
        try:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=SECONDS_TO_CLEAN_UP + 5)
        finally:
            process.kill()
            process.wait()

    def _require(self, *request: object) -> list[Any]:
        match self._ask(*request):
            case ["done", *fields]:
                return fields
            case ["refused", message]:
                raise UsageError(f"{message} Nothing was replayed; {self.stderr_path} may say more.")
        raise UsageError(f"The setting crashed as it was loaded. Read {self.stderr_path}.")

    def _ask(self, *request: object) -> Any:
        """Return the host's answer, or None if it died. The host keeps the time limit."""
        process = self._process or self._start()
        assert process.stdin is not None and process.stdout is not None
        with suppress(BrokenPipeError, ValueError):
            process.stdin.write(json.dumps([self._setting, self._timeout, *request]).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())
        self.close()
        return None

    def _start(self) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-c", _START, *map(os.path.abspath, sys.path)]
        pipe = subprocess.PIPE
        with self.stderr_path.open("ab") as stderr:
            # In a session of its own, Ctrl-C reaches the host only as the end of its input, and it ends in order.
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=stderr, start_new_session=True)
        return self._process
