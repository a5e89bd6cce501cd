"""The sabotage replay on 10,000 episodes against a bare parse of the same files, and on ten times as many."""

import argparse
import compileall
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import orjson
from harness import MICROCOSM, REPOSITORY, Contender, Target, print_costs, race, report
from sabotage_workload import write_bundle

_BARE_PARSE = "import sys, {0}\nfor path in sys.argv[1:]: {0}.loads(open(path, 'rb').read())"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=10_000)
    parser.add_argument("--steps", type=int, default=2, help="steps an episode")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--trace-digests", action="store_true", help="give every cold replay a digest to recompute")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the bundles here, to profile on them")
    options = parser.parse_args()
    compileall.compile_dir(REPOSITORY / "src", quiet=1)  # An installed package has its bytecode.
    sizes = {"replay": options.episodes, "replay, tenfold": options.episodes * 10}
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        folders = {name: (options.keep or scratch) / str(size) for name, size in sizes.items()}
        built = {name: _build(folders[name], size, options) for name, size in sizes.items()}
        files = sorted(folders["replay"].iterdir())
        parses = [
            Contender(f"bare {module}", [sys.executable, "-c", _BARE_PARSE.format(module), *files])
            for module in ("orjson", "json")
        ]
        replays = [Contender(name, [*MICROCOSM, "sabotage", folders[name], "--out", scratch / name]) for name in sizes]
        costs = race([*parses, *replays], options.rounds)
        for name in sizes:
            _check_counts(scratch / name / "result.json", built[name])
    print_costs(costs)
    replay, tenfold, bare = costs["replay"], costs["replay, tenfold"], costs["bare orjson"]
    print(f"wall time, in parses by the standard library: {replay.wall_seconds / costs['bare json'].wall_seconds:.2f}")
    print(f"CPU time, in bare orjson parses: {replay.cpu_seconds / bare.cpu_seconds:.2f}")
    return report(
        [
            Target("wall time, in bare orjson parses", replay.wall_seconds / bare.wall_seconds, 5),
            Target("growth with ten times the episodes", tenfold.wall_seconds / replay.wall_seconds, 11),
        ]
    )


def _build(folder: Path, episodes: int, options: argparse.Namespace) -> Counter[str]:
    built = write_bundle(folder, episodes, options.steps, trace_digests=options.trace_digests)
    subprocess.run([*MICROCOSM, "seal", folder], check=True, stdout=subprocess.DEVNULL)
    print(f"{episodes:,} episodes, {sum(file.stat().st_size for file in folder.iterdir()) / 1e6:.0f} MB")
    return built


def _check_counts(result: Path, built: Counter[str]) -> None:
    """A fast wrong answer is no result."""
    summary = orjson.loads(result.read_bytes())["summary"]
    for outcome, count in built.items():
        if summary[outcome] != count:
            raise SystemExit(f"{count} episodes were built to be {outcome}, but the replay found {summary[outcome]}")


if __name__ == "__main__":
    sys.exit(main())
