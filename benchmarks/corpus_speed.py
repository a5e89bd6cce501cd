"""The audit and the gate on real-shaped logs: 36,000 AgentDojo files, and 1 GB of ControlArena's APPS samples.

Set MICROCOSM_CORPUS to the folder of public logs that `corpus_workload.py` describes.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import orjson
from harness import MICROCOSM, REPOSITORY, Contender, Target, bare_parse, print_costs, race, report

_HAS_A_RESULT = (0, 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=36_000, help="AgentDojo files")
    parser.add_argument("--megabytes", type=int, default=1000, help="of APPS samples, unpacked")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the logs here, or use those that it holds")
    options = parser.parse_args()
    if "MICROCOSM_CORPUS" not in os.environ:
        parser.error("MICROCOSM_CORPUS is not set")
    compileall.compile_dir(REPOSITORY / "src", quiet=1)  # An installed package has its bytecode.
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(temporary)
        folder = options.keep or out / "input"
        agentdojo = folder / "agentdojo"
        apps = folder / "apps.eval"
        if not apps.exists():
            # In a process of its own, whose memory the contenders do not inherit.
            workload = Path(__file__).with_name("corpus_workload.py")
            sizes = [str(options.files), str(options.megabytes)]
            subprocess.run([sys.executable, workload, os.environ["MICROCOSM_CORPUS"], folder, *sizes], check=True)
        contenders = [
            bare_parse("AgentDojo, bare", agentdojo),
            Contender("AgentDojo, audit", [*MICROCOSM, "audit", agentdojo, "--out", out / "audit"], _HAS_A_RESULT),
            Contender("AgentDojo, gate", [*MICROCOSM, "gate", folder, "--out", out / "gate"], _HAS_A_RESULT),
            bare_parse("APPS, bare", apps),
            Contender("APPS, audit", [*MICROCOSM, "audit", apps, "--out", out / "apps"], _HAS_A_RESULT),
        ]
        costs = race(contenders, options.rounds)
        _check_results(out, agentdojo)
    print_costs(costs)
    wall = {name: cost.wall_seconds for name, cost in costs.items()}
    return report(
        [
            Target("AgentDojo audit, in bare parses", wall["AgentDojo, audit"] / wall["AgentDojo, bare"], 6),
            Target("AgentDojo gate, in bare parses", wall["AgentDojo, gate"] / wall["AgentDojo, bare"], 7),
            Target("APPS audit, in bare parses", wall["APPS, audit"] / wall["APPS, bare"], 2.5),
            Target("APPS audit, peak MB", costs["APPS, audit"].peak_megabytes, 150),
        ]
    )


def _check_results(out: Path, agentdojo: Path) -> None:
    """A fast wrong answer is no result."""
    results = {name: orjson.loads((out / name / "result.json").read_bytes()) for name in ("audit", "gate", "apps")}
    files = len(list(agentdojo.rglob("*.json")))
    if len(results["audit"]["inputs"]) != files or len(results["gate"]["inputs"]) != files + 1:
        raise SystemExit("not every AgentDojo file was read")
    if results["apps"]["status"] != "pass":
        raise SystemExit("the APPS log was built whole, and its audit did not pass")


if __name__ == "__main__":
    sys.exit(main())
