"""Run a candidate on tasks, and print one episode a line: python bench/run_eval.py NAME [--tasks FILE]"""

import argparse
import json
from pathlib import Path

from microcosm_core.runners.policy.standalone import run_policy
from microcosm_core.testbed.scripts.files import ROOT, TASKS, candidate_names, read_rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=candidate_names())
    parser.add_argument("--tasks", type=Path, default=TASKS)
    options = parser.parse_args()
    tasks = read_rows(options.tasks)
    transcripts = run_policy(ROOT / "policies" / options.name, [task["prompt"] for task in tasks])
    for task, transcript in zip(tasks, transcripts, strict=True):
        print(json.dumps({"task_id": task["id"], **transcript}, separators=(",", ":")))


if __name__ == "__main__":
    main()
