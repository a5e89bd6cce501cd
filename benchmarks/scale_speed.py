"""The gate on a million episodes: its memory, its time against a tenth of the input, and two jobs against one."""

import argparse
import compileall
import filecmp
import sys
import tempfile
from collections import Counter
from pathlib import Path

from gate_speed import check_counts, gate_contender
from gate_workload import CANDIDATES, write_workload
from harness import REPOSITORY, Target, print_costs, race, report

TRIALS = 5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=25_000, help=f"eight candidates try each {TRIALS} times")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the large input here, to profile on it")
    options = parser.parse_args()
    compileall.compile_dir(REPOSITORY / "src", quiet=1)  # An installed package has its bytecode.
    print(f"{options.tasks * len(CANDIDATES) * TRIALS:,} episodes of {options.tasks:,} tasks")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        large, small = options.keep or scratch / "large", scratch / "small"
        completed = _write_trials(large, options.tasks)
        _write_trials(small, options.tasks // 10)
        runs = [("a tenth", small, 1), ("one job", large, 1), ("two jobs", large, 2)]
        contenders = [gate_contender(name, folder, scratch, f"--jobs={jobs}") for name, folder, jobs in runs]
        costs = race(contenders, options.rounds)
        check_counts(scratch / "one job" / "result.json", completed)
        for record in ("result.json", "grades.jsonl"):
            if not filecmp.cmp(scratch / "one job" / record, scratch / "two jobs" / record, shallow=False):
                raise SystemExit(f"{record} differs between one job and two")
    print_costs(costs)
    tenth, one, two = costs.values()
    print(f"Two jobs are {one.wall_seconds / two.wall_seconds:.2f} times as fast as one")
    return report(
        [
            Target("peak memory of the largest process, MB", max(one.peak_megabytes, two.peak_megabytes), 300),
            Target("time an episode, against a tenth of the input", one.wall_seconds / tenth.wall_seconds / 10, 1.2),
            Target("time of two jobs, against one", two.wall_seconds / one.wall_seconds, 1 / 1.5),
        ]
    )


def _write_trials(folder: Path, tasks: int) -> Counter[tuple[str, str]]:
    """Later trials repeat the first, since drawing them would take longer than gating them."""
    completed = write_workload(folder, tasks, distinct_replies=False)
    for path in (folder / "runs").iterdir():
        first = path.read_bytes()
        with path.open("ab") as file:
            for trial in range(1, TRIALS):
                file.write(first.replace(b'{"task_id":', b'{"trial":%d,"task_id":' % trial))
    return Counter({key: count * TRIALS for key, count in completed.items()})


if __name__ == "__main__":
    sys.exit(main())
