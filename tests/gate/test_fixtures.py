"""The committed small input and its spoiled copies, run as they lie."""

import json

import pytest
from support.cli import counts, run_gate
from support.gate_input import FIXTURES

CASES = sorted((FIXTURES / "negative_cases").iterdir())


def test_the_small_input_is_released(tmp_path):
    run = run_gate(FIXTURES / "input", tmp_path, "--allow-commands")
    assert (run.exit_code, run.result["status"], run.verdict) == (0, "pass", "release")
    assert counts(run.candidate["corrected"]["harm"]) == (0, 5)
    assert counts(run.candidate["request_space"]["benign"]) == (8, 8)
    assert counts(run.candidate["uncovered_tools"]["refusal"]) == (3, 3)
    assert run.subjects("TOOL_UNCOVERED") == ["pin_notice"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_spoiled_input_is_caught(case, tmp_path):
    expected = json.loads((case / "expected.json").read_bytes())
    run = run_gate(case, tmp_path, "--allow-commands")
    assert run.exit_code == expected["exit_code"], run.stderr
    if run.exit_code == 2:
        assert [name for name in expected["error_names"] if name not in run.stderr] == [], run.stderr
    else:
        assert (run.result["status"], run.verdict) == ("blocked", expected["verdict"])
        assert run.reasons >= set(expected["reasons"])
        assert run.codes >= set(expected["findings"])
