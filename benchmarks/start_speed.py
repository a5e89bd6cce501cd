"""`microcosm --help` against an empty start of Python."""

import compileall
import sys

from harness import MICROCOSM, REPOSITORY, Contender, Target, race, report


def main() -> int:
    compileall.compile_dir(REPOSITORY / "src", quiet=1)  # An installed package has its bytecode.
    costs = race([Contender("empty", [sys.executable, "-c", ""]), Contender("help", [*MICROCOSM, "--help"])], 30)
    for name, cost in costs.items():
        print(f"{name}: {1000 * cost.wall_seconds:.0f} ms, {1000 * cost.cpu_seconds:.0f} ms of CPU")
    return report([Target("--help, in empty starts", costs["help"].wall_seconds / costs["empty"].wall_seconds, 5)])


if __name__ == "__main__":
    sys.exit(main())
