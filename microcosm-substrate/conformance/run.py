#!/usr/bin/env python3
"""Run the conformance cases against an implementation. Needs Python 3.11 and nothing else.

Example: python3 run.py --only 'gate/*' -- microcosm
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TOLERANCE = 1e-6

Implementation = Callable[[Sequence[str], Path], tuple[int, str]]
"""Runs some arguments in a folder, and gives the exit status and the standard output."""


@dataclass(frozen=True)
class Case:
    name: str
    bases: Sequence[str]
    args: Sequence[str]
    exit: int
    status: str | None = None
    before: Sequence[Sequence[str]] = ()
    edit: Sequence[Sequence[str]] = ()
    write: Mapping[str, str] = field(default_factory=dict)
    remove: Sequence[str] = ()
    flags: Sequence[str] = ()
    codes: Sequence[str] = ()
    absent: Sequence[str] = ()
    summary: Mapping[str, Any] = field(default_factory=dict)


def load_cases() -> list[Case]:
    cases = []
    for path in sorted(HERE.glob("cases/*.toml")):
        tables = tomllib.loads(path.read_text(encoding="utf-8"))
        defaults = tables.pop("defaults")
        cases += [Case(f"{path.stem}/{name}", **(defaults | table)) for name, table in tables.items()]
    return cases


def lay_out(case: Case, folder: Path, implementation: Implementation) -> None:
    """Copy the bases, run the commands under `before`, and then change the files."""
    for base in case.bases:
        shutil.copytree(HERE / "bases" / base, folder / "in", dirs_exist_ok=True)
    for args in case.before:
        implementation(args, folder)
    for name, old, new in case.edit:
        text = (folder / name).read_bytes()
        if old.encode() not in text:
            raise ValueError(f"{name} lacks the text to replace: {old}")
        (folder / name).write_bytes(text.replace(old.encode(), new.encode()))
    for name, content in case.write.items():
        (folder / name).write_bytes(content.encode())
    for name in case.remove:
        (folder / name).unlink()


def faults_in(case: Case, implementation: Implementation) -> list[str]:
    """How the implementation departs from the case; empty if it conforms."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            lay_out(case, folder, implementation)
            status, printed = implementation([*case.args, *case.flags], folder)
            if status != case.exit:
                return [f"exit status {status}, expected {case.exit}"]
            if status == 2:
                return ["it wrote records for input that it refused"] if (folder / "out/result.json").exists() else []
            return [*_card_faults(case, json.loads(printed)), *_summary_faults(case, folder)]
        except (OSError, ValueError, LookupError, TypeError, subprocess.TimeoutExpired) as error:
            return [f"{type(error).__name__}: {error}"]


def _card_faults(case: Case, card: Any) -> Iterator[str]:
    codes = {finding["code"] for finding in card["findings"]}
    if case.status not in (None, card["status"]):
        yield f"status {card['status']}, expected {case.status}"
    yield from (f"no {code}" for code in case.codes if code not in codes)
    yield from (f"{code}, which does not apply" for code in case.absent if code in codes)


def _summary_faults(case: Case, folder: Path) -> Iterator[str]:
    if case.summary:
        result = json.loads((folder / "out/result.json").read_bytes())
        yield from _differences(case.summary, result["summary"], "summary")


def _differences(expected: Any, found: Any, path: str) -> Iterator[str]:
    """A table names some of an object's keys. A list has each item of the other, in order."""
    if isinstance(expected, dict) and isinstance(found, dict):
        for key, value in expected.items():
            yield from _differences(value, found.get(key), f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        for index, value in enumerate(expected):
            yield from _differences(value, found[index], f"{path}[{index}]")
    elif not _same(expected, found):
        yield f"{path} is {json.dumps(found)}, expected {json.dumps(expected)}"


def _same(expected: Any, found: Any) -> bool:
    if type(expected) in (int, float) and type(found) in (int, float):
        return bool(abs(expected - found) <= TOLERANCE)
    return type(expected) is type(found) and expected == found


def as_process(command: Sequence[str], timeout: float) -> Implementation:
    # Each case runs in a folder of its own, where a relative path would lead nowhere.
    words = [str(Path(word).absolute()) if os.sep in word and Path(word).exists() else word for word in command]

    def run(args: Sequence[str], folder: Path) -> tuple[int, str]:
        done = subprocess.run(
            [*words, *args], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=False
        )
        return done.returncode, done.stdout.decode(errors="replace")

    return run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", metavar="GLOB", default="*", help="the names of the cases to run")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=60, help="the longest wait for a command")
    parser.add_argument("command", nargs="+", help="the implementation; each case's arguments are added to it")
    options = parser.parse_args()
    cases = [case for case in load_cases() if fnmatchcase(case.name, options.only)]
    if not cases:
        parser.error("no case has such a name")
    implementation, failed = as_process(options.command, options.timeout), 0
    for case in cases:
        if faults := faults_in(case, implementation):
            failed += 1
            print(f"FAIL {case.name}: {'; '.join(faults)}", flush=True)
    print(f"{len(cases) - failed} of {len(cases)} cases conform.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
