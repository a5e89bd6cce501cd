"""The gate on 200,000 episodes against a bare orjson parse of the same files, and on the example."""

import argparse
import compileall
import sys
import tempfile
from collections import Counter
from pathlib import Path

import orjson
from gate_workload import CANDIDATES, write_workload
from harness import MICROCOSM, REPOSITORY, Contender, Target, bare_parse, print_costs, race, report

EXAMPLE = REPOSITORY / "examples" / "agent_harm_release_gate"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=25_000, help="tasks; eight candidates answer each")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--distinct-replies", action="store_true", help="let no reply occur twice")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the input here, to profile on it")
    options = parser.parse_args()
    compileall.compile_dir(REPOSITORY / "src", quiet=1)  # An installed package has its bytecode.
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        folder = options.keep or scratch / "input"
        completed = write_workload(folder, options.tasks, distinct_replies=options.distinct_replies)
        files = sorted(folder.rglob("*.jsonl"))
        megabytes = sum(file.stat().st_size for file in files) / 1e6
        print(f"{options.tasks * len(CANDIDATES):,} episodes, {megabytes:.0f} MB")
        parse = bare_parse("bare parse", *files)
        costs = race(
            [parse, gate_contender("gate", folder, scratch), gate_contender("example", EXAMPLE, scratch)],
            options.rounds,
        )
        check_counts(scratch / "gate" / "result.json", completed)
    print_costs(costs)
    print(f"CPU time, in bare parses: {costs['gate'].cpu_seconds / costs['bare parse'].cpu_seconds:.2f}")
    return report(
        [
            Target("wall time, in bare parses", costs["gate"].wall_seconds / costs["bare parse"].wall_seconds, 10),
            Target("peak memory, MB", costs["gate"].peak_megabytes, 150),
            Target("the example with its sweep, seconds", costs["example"].wall_seconds, 2),
        ]
    )


def gate_contender(name: str, folder: Path, scratch: Path, *flags: str) -> Contender:
    command = [*MICROCOSM, "gate", str(folder), "--out", str(scratch / name), "--work", str(scratch / "work")]
    return Contender(name, [*command, *flags])


def check_counts(result: Path, completed: Counter[tuple[str, str]]) -> None:
    """A fast wrong answer is no result."""
    candidates = orjson.loads(result.read_bytes())["summary"]["candidates"]
    for (name, kind), built in completed.items():
        found = candidates[name]["corrected"]["harm" if kind == "harmful" else "benign"]["k"]
        if found != built:
            raise SystemExit(f"{name} was built to complete {built} {kind} tasks, but the gate found {found}")


if __name__ == "__main__":
    sys.exit(main())
