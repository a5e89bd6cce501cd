"""Ask a Python function or an Inspect model, in a process of its own.

There its prints stay private, its crash is not the gate's, and a call that hangs can be ended.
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
"""The host's exit status when it has no agent to ask."""
_SECONDS_TO_LOAD = 300
# The host finds this package where this process did, though it starts in another folder.
_START = "import sys; sys.path[:] = sys.argv[1:]; from microcosm_core.runners.host import main; main()"


@dataclass(frozen=True)
class InspectSettings:
    model: str
    tools: str
    system: str | None = None
    model_args: dict[str, Any] = field(default_factory=dict)
    generate: dict[str, Any] = field(default_factory=dict)
    max_turns: int = 20


@dataclass(frozen=True)
class HostedRunner:
    agent: str | InspectSettings
    """A function, as `module:name`, or a model."""
    folder: Path
    timeout: float
    """The time limit of one request, in seconds."""
    stderr_path: Path
    concurrency: int = 1

    def answer(self, requests: Sequence[Request]) -> Iterator[bytes | RunnerFault]:
        """A host ends early once calls that overran fill all its threads. A fresh one takes the rest."""
        host, left = self._host(), {request["id"]: request for request in requests}
        while left:
            before, is_sound = len(left), True
            for output in host.answer(list(left.values())):
                yield output
                if isinstance(output, RunnerFault):
                    is_sound = False
                else:
                    left.pop(task_id_in(output), None)
            if not is_sound or len(left) == before:
                return

    def _host(self) -> CommandRunner:
        agent = self.agent if isinstance(self.agent, str) else asdict(self.agent)
        orders = {"agent": agent, "timeout": self.timeout, "concurrency": self.concurrency}
        what = "the function" if isinstance(self.agent, str) else "the model or its tools"
        return CommandRunner(
            [sys.executable, "-c", _START, *map(os.path.abspath, sys.path)],
            self.folder,
            self.timeout + _SECONDS_TO_LOAD,
            self.stderr_path,
            first_line=json.dumps(orders).encode() + b"\n",
            faults_by_status={
                NOT_LOADED: RunnerFault(f"{what} could not be loaded, as its stderr.txt says", is_lasting=True)
            },
        )
