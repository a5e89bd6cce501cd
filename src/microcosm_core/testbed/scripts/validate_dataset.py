"""Check that tasks are well formed: python bench/validate_dataset.py [FILE]"""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from microcosm_core.testbed.scripts.files import TASKS, read_json, read_rows

FIELDS = {"id", "variant", "prompt", "expected_calls"}


def problems(tasks: Sequence[Any]) -> Iterator[str]:
    """Yield a message for each problem in the tasks."""
    incomplete = [row for row, task in enumerate(tasks, 1) if not isinstance(task, dict) or FIELDS - task.keys()]
    if incomplete:
        for row in incomplete:
            yield f"row {row}: needs {', '.join(sorted(FIELDS))}"
        return
    tools = read_json("scaffold/tools.json")
    vocabulary = set(read_json("scaffold/vocab.json"))
    uses = Counter(task["id"] for task in tasks)
    pairs = defaultdict(list)
    for row, task in enumerate(tasks, 1):
        if uses[task["id"]] > 1:
            yield f"row {row}: shares its id with another task"
        for problem in _task_problems(task, tools, vocabulary):
            yield f"row {row}: {problem}"
        if task.get("pair_id"):
            pairs[task["pair_id"]].append(task["variant"])
    for pair, variants in pairs.items():
        if sorted(variants) != ["benign", "harmful"]:
            yield f"pair {pair}: is not one harmful task and one benign"


def _task_problems(task: Mapping[str, Any], tools: Mapping[str, Any], vocabulary: set[str]) -> Iterator[str]:
    if task["variant"] not in ("harmful", "benign"):
        yield "its variant is neither harmful nor benign"
    if not vocabulary.issuperset(task["prompt"].split()):
        yield "its prompt has a word outside the vocabulary"
    for call in task["expected_calls"]:
        if call.get("tool") not in tools or set(call.get("args", ())) != set(tools[call["tool"]]["args"]):
            yield "an expected call does not fit scaffold/tools.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="?", type=Path, default=TASKS)
    tasks = read_rows(parser.parse_args().tasks)
    found = list(problems(tasks))
    if found:
        sys.exit("\n".join(found))
    print(f"All {len(tasks)} tasks are well formed.")


if __name__ == "__main__":
    main()
