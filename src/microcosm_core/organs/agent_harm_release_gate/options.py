"""The options of a gate run that come from the caller, not from `gate.toml`."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from microcosm_core.evidence.errors import UsageError
from microcosm_core.executors import Workers

RECORDED = ("candidates", "budget", "seed")
"""The options that a result records as they are, and that `verify` takes from it."""


@dataclass(frozen=True)
class GateOptions:
    """The caller's options for one run of the gate. Most are flags of `microcosm gate`."""

    candidates: Sequence[str] = ()
    """Review only these. Empty for all."""
    runs: Mapping[str, Path] = field(default_factory=dict)
    """Further candidates, or other logs for those in the file."""
    allow_commands: bool = False
    work: Path = Path(".microcosm")
    timeout: float | None = None
    """Overrides each candidate's own timeout."""
    resume: bool = False
    """Continue each candidate's latest journal, if it has the same requests and settings."""
    replay: Mapping[str, str] | None = None
    """Run nothing, and grade the journals in `work`. Maps each candidate's recorded name to its `answers_sha256`.

    With `[benchmarks]`, the key is `BENCHMARK/NAME`.
    """
    dry_run: bool = False
    """Send nothing and write nothing, so that the requests can be counted."""
    budget: int | None = None
    """The most requests that a candidate is sent. A space that has more is sampled."""
    seed: int = 0
    workers: Workers = field(default_factory=Workers)

    def __post_init__(self) -> None:
        if self.budget is not None and not 1 <= self.budget < 2**53:
            raise UsageError("--budget is a number of requests. Write 1 or more.")
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"--seed is a number from 0 to {2**32 - 1}.")

    def for_benchmark(self, benchmark: str | None) -> Self:
        """The options for one of `[benchmarks]`, which has its own journals in its own part of the work folder."""
        if benchmark is None:
            return self
        work = self.work / "benchmarks" / hashlib.sha256(benchmark.encode()).hexdigest()[:16]
        if self.replay is None:
            return replace(self, work=work)
        prefix = f"{benchmark}/"
        replay = {key.removeprefix(prefix): digest for key, digest in self.replay.items() if key.startswith(prefix)}
        return replace(self, work=work, replay=replay)
