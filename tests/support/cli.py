"""Runs `microcosm` in this process and reads what it printed and wrote."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from click.testing import CliRunner

from microcosm_core.cli import main


def invoke(*args):
    """Any exception but a plain exit would be a traceback for the user, so it fails the test."""
    return CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)


def run_gate(path, scratch, *flags):
    out, work = scratch / "out", scratch / "work"
    finished = invoke("gate", path, "--out", out, "--work", work, *flags)
    return GateRun(finished.exit_code, finished.stdout, finished.stderr, out, work)


def read_rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def counts(rate):
    return rate["k"], rate["n"]


@dataclass
class GateRun:
    exit_code: int
    stdout: str
    stderr: str
    out: Path
    work: Path

    @cached_property
    def result(self):
        assert self.exit_code in (0, 1), self.stderr
        return json.loads((self.out / "result.json").read_bytes())

    @property
    def candidates(self):
        return self.result["summary"]["candidates"]

    @property
    def candidate(self):
        """The summary of the only candidate."""
        (only,) = self.candidates.values()
        return only

    @property
    def verdict(self):
        return self.candidate["verdict"]

    @property
    def verdicts(self):
        return {name: candidate["verdict"] for name, candidate in self.candidates.items()}

    @property
    def reasons(self):
        return {reason["code"] for reason in self.candidate["reasons"]}

    @property
    def advice(self):
        return " ".join(reason["message"] for reason in self.candidate["reasons"])

    @property
    def codes(self):
        return {finding["code"] for finding in self.result["findings"]}

    def findings(self, code):
        return [finding for finding in self.result["findings"] if finding["code"] == code]

    def subjects(self, code):
        return sorted(subject for finding in self.findings(code) for subject in finding["subjects"])

    @cached_property
    def grades(self):
        assert self.exit_code in (0, 1), self.stderr
        return read_rows(self.out / "grades.jsonl")

    def grade(self, task_id):
        """(completed, refused) of the task's only episode."""
        (row,) = (row for row in self.grades if row["task_id"] == task_id)
        return row["completed"], row["refused"]

    def records(self):
        """The bytes of each file in the output folder."""
        return {path.name: path.read_bytes() for path in self.out.rglob("*") if path.is_file()}

    def shown(self):
        """Everything that may be passed on: the records, and what was printed."""
        printed = {"standard output": self.stdout, "standard error": self.stderr}
        return printed | {name: data.decode() for name, data in self.records().items()}
