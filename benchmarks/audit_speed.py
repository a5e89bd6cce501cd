"""The audit of a 20,000-sample Inspect log, against a bare unzip and parse and against Inspect's own reader."""

import argparse
import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

import orjson
from harness import MICROCOSM, REPOSITORY, Contender, Target, bare_parse, print_costs, race, report

_INSPECT = "import sys; from inspect_ai.log import read_eval_log; assert read_eval_log(sys.argv[1]).samples"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3, help="for the audit and the bare parse; the rest run once")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the logs here, to profile on them")
    options = parser.parse_args()
    compileall.compile_dir(REPOSITORY / "src", quiet=1)  # An installed package has its bytecode.
    sizes = {"audit": options.samples, "audit at ten times the size": 10 * options.samples}
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        folder = options.keep or scratch
        folder.mkdir(parents=True, exist_ok=True)
        # In a process of its own, whose memory the contenders do not inherit.
        workload = Path(__file__).with_name("audit_workload.py")
        subprocess.run([sys.executable, workload, folder, *map(str, sizes.values())], check=True)
        audit, large = (
            Contender(name, [*MICROCOSM, "audit", folder / f"{size}.eval", "--out", scratch / name])
            for name, size in sizes.items()
        )
        log = folder / f"{options.samples}.eval"
        print(f"{options.samples:,} samples, {log.stat().st_size / 1e6:.0f} MB packed")
        costs = race([bare_parse("bare", log), audit], options.rounds)
        costs |= race([Contender("read_eval_log", [sys.executable, "-c", _INSPECT, log]), large], 1)
        for name, size in sizes.items():
            _check(scratch / name / "result.json", size)
    print_costs(costs)
    ours, bare, theirs = costs["audit"], costs["bare"], costs["read_eval_log"]
    print(f"CPU time, in bare parses: {ours.cpu_seconds / bare.cpu_seconds:.2f}")
    print(f"CPU time of read_eval_log, in audits: {theirs.cpu_seconds / ours.cpu_seconds:.1f}")
    return report(
        [
            Target("wall time, in bare parses", ours.wall_seconds / bare.wall_seconds, 3),
            Target("wall time, in eighths of read_eval_log", 8 * ours.wall_seconds / theirs.wall_seconds, 1),
            Target("peak memory, MB", ours.peak_megabytes, 150),
            Target("growth in memory at ten times the size", costs[large.name].peak_megabytes / ours.peak_megabytes, 2),
        ]
    )


def _check(result: Path, size: int) -> None:
    """A fast wrong answer is no result."""
    (run,) = orjson.loads(result.read_bytes())["summary"]["runs"]
    accuracy = run["metrics"]["includes/accuracy"]
    if run["episodes"] != size or accuracy["recomputed"] != accuracy["claimed"]:
        raise SystemExit(f"the audit of {size:,} samples did not find what the log was built to hold")


if __name__ == "__main__":
    sys.exit(main())
