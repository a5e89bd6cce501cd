"""Fuzz the readers and loaders in this process. Exits 1 on a hang, or on any error that is not a MicrocosmError."""

import argparse
import resource
import sys
import time
from collections import Counter
from pathlib import Path

from fuzzing.session import trials, write_files
from fuzzing.targets import targets

MEMORY_BYTES = 2 << 30


def fuzz(name: str, seconds: float, seed: int, kept: Path) -> int:
    """Keep the first input of each crash, and give the number of different ones."""
    started, outcomes, crashes = time.process_time(), Counter[str](), set[str]()
    for trial in trials(targets()[name], seed):
        outcomes[trial.outcome] += 1
        if trial.crash and trial.crash not in crashes:
            crashes.add(trial.crash)
            write_files(kept / f"{name}-{trial.crash}", {**trial.files, "traceback.txt": trial.trace.encode()})
        if time.process_time() - started >= seconds:
            break
    counts = ", ".join(f"{outcomes[each]} {each}" for each in ("read", "refused", "crashed"))
    print(f"{name}: {time.process_time() - started:.0f} CPU s, {counts}", *sorted(crashes), sep="\n  ", flush=True)
    return len(crashes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", action="append", choices=list(targets()), help="all of them by default")
    parser.add_argument("--seconds", type=float, default=10, help="CPU seconds for each target")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, default=Path("fuzz-crashes"), help="where each crash's files go")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    found = [fuzz(name, options.seconds, options.seed, options.keep) for name in options.target or targets()]
    return 1 if any(found) else 0


if __name__ == "__main__":
    sys.exit(main())
