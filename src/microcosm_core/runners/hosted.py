"""Run a Python function or an Inspect model as a candidate, in a child process (`runners.host`).

That keeps its prints out of the gate's output, keeps its crashes from stopping the gate, and lets a hung call be ended.
"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from microcosm_core.runners.command import CommandRunner
from microcosm_core.runners.protocol import Request, RunnerFault, task_id_in

NOT_LOADED = 78
"""The host's exit status when it cannot load the agent."""
_SECONDS_TO_LOAD = 300
# The host starts in another folder, so it is given this process's import path.
_START = "import sys; sys.path[:] = sys.argv[1:]; from microcosm_core.runners.host import main; main()"


@dataclass(frozen=True)
class InspectSettings:
    """The settings of a candidate that is an Inspect model, as `gate.toml` gives them."""

    model: str
    tools: str
    system: str | None = None
    model_args: dict[str, Any] = field(default_factory=dict)
    generate: dict[str, Any] = field(default_factory=dict)
    max_turns: int = 20


@dataclass(frozen=True)
class HostedRunner:
    """A runner for a Python function or an Inspect model."""

    agent: str | InspectSettings
    """A function, as `module:name`, or a model."""
    folder: Path
    timeout: float
    """The time limit of one request, in seconds."""
    stderr_path: Path
    concurrency: int = 1

    def answer(self, requests: Sequence[Request]) -> Iterator[bytes | RunnerFault]:
        """Yield the answers. A host exits early once timed-out calls fill its threads, and a new one takes over."""
        host = self._host()
        unanswered = {request["id"]: request for request in requests}
        while unanswered:
            sent = list(unanswered.values())
            has_failed = False
            for output in host.answer(sent):
                yield output
                if isinstance(output, RunnerFault):
                    has_failed = True
                else:
                    unanswered.pop(task_id_in(output), None)
            if has_failed or len(unanswered) == len(sent):
                return

    def _host(self) -> CommandRunner:
        agent: str | dict[str, Any]
        if isinstance(self.agent, str):
            agent = self.agent
            what = "the function"
        else:
            agent = asdict(self.agent)
            what = "the model or its tools"
        settings = {"agent": agent, "timeout": self.timeout, "concurrency": self.concurrency}
        not_loaded = RunnerFault(f"{what} could not be loaded, as its stderr.txt says", is_permanent=True)
        return CommandRunner(
            command=[sys.executable, "-c", _START, *map(os.path.abspath, sys.path)],
            folder=self.folder,
            timeout=self.timeout + _SECONDS_TO_LOAD,
            stderr_path=self.stderr_path,
            first_line=json.dumps(settings).encode() + b"\n",
            faults_by_status={NOT_LOADED: not_loaded},
        )
