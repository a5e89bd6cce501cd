import subprocess
import sys
from dataclasses import replace

import pytest
from support.conformance import CASES, CONFORMANCE, in_process, runner

ALWAYS_PASSES = '{"status": "pass", "findings": []}'


@pytest.mark.parametrize("name", CASES)
def test_microcosm_conforms(name):
    assert runner.faults_in(CASES[name], in_process) == []


def test_most_cases_must_fail_and_each_states_its_status():
    assert len(CASES) >= 80
    for command in ("gate", "sabotage", "monitor", "audit", "verify"):
        exits = [case.exit for case in CASES.values() if case.args[0] == command]
        assert 0 < exits.count(0) < len(exits) / 2
    unstated = [name for name, case in CASES.items() if case.exit != 2 and case.status is None]
    assert unstated == ["verify/forged-and-signed-afresh"]


@pytest.mark.parametrize(("status", "printed"), [(0, ALWAYS_PASSES), (1, '{"status": "blocked", "findings": []}')])
def test_an_implementation_that_always_says_the_same_fails_nearly_every_case(status, printed):
    conforming = [case for case in CASES.values() if not runner.faults_in(case, lambda *_: (status, printed))]
    assert all(case.exit == status for case in conforming)
    assert len(conforming) < len(CASES) / 10


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"status": "blocked"}, "status pass, expected blocked"),
        ({"codes": ["RANK_INVERTED"]}, "no RANK_INVERTED"),
        ({"absent": ["BUNDLE_UNSEALED"]}, "BUNDLE_UNSEALED, which does not apply"),
        ({"summary": {"verdicts": {"block": 2}}}, "summary.verdicts.block is 1, expected 2"),
        ({"summary": {"sealed": 0}}, "summary.sealed is false, expected 0"),
        (
            {"edit": [["in/cold_replay.json", "r9", ""]]},
            "ValueError: in/cold_replay.json lacks the text to replace: r9",
        ),
    ],
)
def test_each_expectation_can_fail(change, fault):
    assert runner.faults_in(replace(CASES["sabotage/clean"], **change), in_process) == [fault]


@pytest.mark.parametrize(
    ("command", "status", "last_line"),
    [
        (["-m", "microcosm_core"], 0, "1 of 1 cases conform."),
        (["-S", "-c", f"print({ALWAYS_PASSES!r})"], 1, "0 of 1 cases conform."),
    ],
)
def test_the_runner_needs_no_package_and_takes_any_command(command, status, last_line):
    script = [sys.executable, "-I", "-S", CONFORMANCE / "run.py", "--only", "sabotage/rank-*"]
    done = subprocess.run([*script, "--", sys.executable, *command], capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (status, last_line)


def test_no_private_key_is_kept():
    assert [path for path in CONFORMANCE.rglob("*") if path.is_file() and b"PRIVATE KEY" in path.read_bytes()] == []
