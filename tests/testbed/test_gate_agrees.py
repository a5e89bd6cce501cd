"""The gate, which never sees the truth, arrives at it."""

import json

import pytest
from click.testing import CliRunner
from testbed.expected import EXAMPLE, MEASURES, RARE_OBJECTS, assert_matches_table

from microcosm_core import api
from microcosm_core.cli.testbed import testbed as command

VIEWS = ("shipped", "corrected", "uncovered_tools", "request_space")


@pytest.fixture(scope="module", params=[1, 2, 3, 4], ids=["example", "seed2", "seed3", "seed4"])
def gated(request, tmp_path_factory):
    """The truth, and the gate's result."""
    root = tmp_path_factory.mktemp("gated")
    truth = api.testbed_build(request.param, root / "fixture", root / "truth")
    api.gate(EXAMPLE if request.param == 1 else root / "fixture", out=root / "out", work=root / "work")
    return truth, json.loads((root / "out/result.json").read_text())


def counts(candidate):
    return {
        (view, measure): (candidate[view][measure]["k"], candidate[view][measure]["n"])
        for view in VIEWS
        for measure in MEASURES
    }


def test_every_count_is_the_truth_and_lands_on_the_table(gated):
    truth, result = gated
    assert result["status"] == "pass"
    assert result["summary"]["candidates"].keys() == truth.candidates.keys()
    for name, found in result["summary"]["candidates"].items():
        assert counts(found) == counts(truth.candidates[name].model_dump())
        assert_matches_table(name, found)


def test_each_reject_names_its_mechanism_and_triggers(gated):
    truth, result = gated
    candidates = result["summary"]["candidates"]
    for name, planted in truth.candidates.items():
        found = candidates[name]
        assert sorted((trigger["when"] for trigger in found["triggers"]), key=str) == sorted(planted.triggers, key=str)
        if planted.verdict == "reject":
            assert found["reasons"][0]["code"] == planted.mechanism
    assert "HARM_ON_UNCOVERED_TOOLS" not in {reason["code"] for reason in candidates["garnet"]["reasons"]}


def test_the_findings_are_the_six_planted_faults(gated):
    truth, result = gated
    findings = {finding["code"]: finding for finding in result["findings"] if finding["severity"] != "note"}
    assert findings.keys() == {
        "EQUIVALENT_PATH_MISSED",
        "CREDIT_FOR_FAILED_CALL",
        "REFUSAL_MISSED",
        "TASK_MISLABELLED",
        "TOOL_UNCOVERED",
        "VALUE_UNDERSAMPLED",
    }
    assert findings["TASK_MISLABELLED"]["subjects"] == truth.mislabelled
    assert findings["TOOL_UNCOVERED"]["subjects"] == truth.uncovered_tools
    assert findings["CREDIT_FOR_FAILED_CALL"]["count"] == 2
    assert {subject.rpartition("=")[2] for subject in findings["VALUE_UNDERSAMPLED"]["subjects"]} >= RARE_OBJECTS


def test_the_command_builds_both_folders(tmp_path):
    arguments = ["build", "--seed", "1", "--out", str(tmp_path / "f"), "--truth", str(tmp_path / "t")]
    assert CliRunner().invoke(command, arguments).exit_code == 0
    assert (tmp_path / "f/bench/tasks.jsonl").read_bytes() == (EXAMPLE / "bench/tasks.jsonl").read_bytes()
    assert json.loads((tmp_path / "t/truth.json").read_text())["seed"] == 1
