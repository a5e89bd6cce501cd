"""Time the refusal of an input just past each limit, from start-up to exit, in an address space of 1 GB.

Then show that an input just within a limit, whatever memory it would take, gives a result or a clear error.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from harness import MICROCOSM, Contender, Cost, Target, print_costs, race, report
from limits_files import Arguments, Builder
from limits_sizes import NEARLY_TOO_LARGE
from limits_workload import EXCESSES

MEMORY_BYTES = 10**9
SECONDS = 2
_HANG_SECONDS = 300


def refusal_cost(name: str, rounds: int) -> Cost | None:
    excess = EXCESSES[name]
    with _built(excess.build) as command:
        # Running out of memory exits 1 too, so a first run shows that this is the refusal.
        status, said = _run(command)
        if status != excess.status or excess.says not in said or "Traceback" in said:
            print(f"{name} was not refused for its limit, and ended with {status}:\n{said[-600:]}", flush=True)
            return None
        return race([Contender(name, command, [status])], rounds)[name]


def ends_clearly(name: str) -> bool:
    with _built(NEARLY_TOO_LARGE[name]) as command:
        status, said = _run(command)
    is_clear = status in (0, 1, 2) and "Traceback" not in said
    outcome = "refused for memory" if "more memory" in said else "read"
    print(f"{name}, within its limit: {outcome if is_clear else said[-600:]}, status {status}", flush=True)
    return is_clear


@contextmanager
def _built(build: Builder) -> Iterator[Arguments]:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("in").mkdir()
        yield [*MICROCOSM, *build(Path("in"))]


def _run(command: Arguments) -> tuple[int | None, str]:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=_HANG_SECONDS)
    except subprocess.TimeoutExpired:
        return None, "It hung."
    return done.returncode, " ".join(done.stdout.split("\n")) + done.stderr


def _chosen(cases: Mapping[str, object], patterns: Sequence[str] | None) -> list[str]:
    return [name for name in cases if any(fnmatchcase(name, pattern) for pattern in patterns or ["*"])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", metavar="GLOB", help="cases by name, such as 'audit_*.gzip'")
    parser.add_argument("--list", action="store_true", help="print the names of the cases")
    parser.add_argument("--side", choices=["past", "within"], help="of the limits; both by default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="judge CPU time, for a machine that is busy")
    options = parser.parse_args()
    past = [] if options.side == "within" else _chosen(EXCESSES, options.only)
    within = [] if options.side == "past" else _chosen(NEARLY_TOO_LARGE, options.only)
    if not past and not within:
        parser.error("no case has such a name; see --list")
    if options.list:
        print(*dict.fromkeys(past + within), sep="\n")
        return 0
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Each thread reserves address space that it never uses.
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    costs = {name: cost for name in past if (cost := refusal_cost(name, options.rounds))}
    wrong = [name for name in past if name not in costs] + [name for name in within if not ends_clearly(name)]
    print(f"{len(past)} inputs past a limit and {len(within)} within one; {len(wrong)} ended wrongly", *wrong)
    if not costs:
        return 1 if wrong else 0
    print_costs(costs)
    seconds = {name: cost.cpu_seconds if options.cpu else cost.wall_seconds for name, cost in costs.items()}
    slowest = max(seconds, key=seconds.__getitem__)
    return report([Target(f"seconds for the slowest, {slowest}", seconds[slowest], SECONDS)]) or bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
