"""Time the refusal of an input just past each limit, from start-up to exit, in an address space of 1 GB."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from harness import MICROCOSM, Contender, Cost, Target, print_costs, race, report
from limits_workload import EXCESSES

MEMORY_BYTES = 10**9
SECONDS = 2


def refusal_cost(name: str, rounds: int) -> Cost:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("in").mkdir()
        command = [*MICROCOSM, *EXCESSES[name].build(Path("in"))]
        # Running out of memory exits 1 too, so a first run shows that this is the refusal.
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if EXCESSES[name].says not in done.stdout + done.stderr or "Traceback" in done.stderr:
            raise SystemExit(f"{name} was not refused for its limit:\n{done.stderr}")
        return race([Contender(name, command, [done.returncode])], rounds)[name]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=list(EXCESSES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="judge CPU time, for a machine that is busy")
    options = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Each thread reserves address space that it never uses.
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    costs = {name: refusal_cost(name, options.rounds) for name in options.only or EXCESSES}
    print_costs(costs)
    seconds = {name: cost.cpu_seconds if options.cpu else cost.wall_seconds for name, cost in costs.items()}
    slowest = max(seconds, key=seconds.__getitem__)
    return report([Target(f"seconds for the slowest, {slowest}", seconds[slowest], SECONDS)])


if __name__ == "__main__":
    sys.exit(main())
