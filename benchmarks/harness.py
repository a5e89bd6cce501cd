"""Times whole processes against one another. Every benchmark here is built on it.

Contenders take turns, so that a busy spell on the machine falls on all of them, and each keeps its best
time. Results are meant to be read as ratios within one run: seconds do not carry over between machines.
"""

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
MICROCOSM = (sys.executable, "-m", "microcosm_core")
_MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Contender:
    """A command to time, and the exit codes that mean that it did its job."""

    name: str
    command: Sequence[str | Path]
    exit_codes: Sequence[int] = (0,)


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    """User and system time, with that of the child processes it waited for."""
    peak_megabytes: float
    """Resident memory of its largest process. Linux starts this count at the peak of the process that
    launched it, so a benchmark must stream its input to disk and not hold it."""


@dataclass(frozen=True)
class Target:
    """A measured figure, and the most that it may be."""

    name: str
    measured: float
    limit: float

    @property
    def met(self) -> bool:
        return self.measured <= self.limit

    def __str__(self) -> str:
        outcome = "met" if self.met else f"missed by {self.measured / self.limit - 1:.0%}"
        return f"{self.name}: {self.measured:.2f} (at most {self.limit:g}: {outcome})"


def bare_parse(name: str, *paths: Path) -> Contender:
    """The yardstick: a process that only parses these files."""
    return Contender(name, [sys.executable, Path(__file__).with_name("bare_parse.py"), *paths])


def measure(contender: Contender) -> Cost:
    """Run the command once, from start-up to exit. A run that fails is no measurement."""
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            contender.command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in contender.exit_codes:
            errors.seek(0)
            said = errors.read().decode(errors="replace")
            raise SystemExit(f"{contender.name} exited with {process.returncode}:\n{said}")
    return Cost(wall_seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * _MAXRSS_UNIT_BYTES / 1e6)


def race(contenders: Sequence[Contender], rounds: int) -> dict[str, Cost]:
    """Each contender's best times and worst memory over interleaved rounds."""
    costs: dict[str, list[Cost]] = {contender.name: [] for contender in contenders}
    for _ in range(rounds):
        for contender in contenders:
            costs[contender.name].append(measure(contender))
    return {name: _summarise(runs) for name, runs in costs.items()}


def _summarise(runs: Sequence[Cost]) -> Cost:
    return Cost(
        wall_seconds=min(run.wall_seconds for run in runs),
        cpu_seconds=min(run.cpu_seconds for run in runs),
        peak_megabytes=max(run.peak_megabytes for run in runs),
    )


def describe_machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}"
    )


def print_costs(costs: dict[str, Cost]) -> None:
    width = max(map(len, costs))
    print(describe_machine())
    print(f"{'':{width}}  {'wall s':>8}  {'CPU s':>8}  {'peak MB':>8}")
    for name, cost in costs.items():
        print(f"{name:{width}}  {cost.wall_seconds:8.2f}  {cost.cpu_seconds:8.2f}  {cost.peak_megabytes:8.0f}")


def report(targets: Sequence[Target]) -> int:
    """Print each target, and give the exit code: 1 if any was missed."""
    for target in targets:
        print(target)
    return 0 if all(target.met for target in targets) else 1
