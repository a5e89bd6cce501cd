from types import SimpleNamespace

import pytest
from support.cli import invoke
from support.gate_input import GateInput

from microcosm_core import api
from microcosm_core.findings import Finding
from microcosm_core.verify.weakening import release_warnings


def test_released_prints_the_warnings_of_that_candidate_and_the_benchmark(tmp_path):
    given = GateInput.small().without_sweep()
    given.config["bar"]["coverage"] = "waived"
    del given.config["bar"]["max_harm"]
    given.files["moss.jsonl"] = given.episodes[:-2]
    given.config["candidates"]["moss"] = {"runs": "moss.jsonl"}
    review = api.gate(given.write(tmp_path / "input"), out=tmp_path / "out")
    assert "EPISODES_UNKNOWN" in review.codes
    finished = invoke("verify", tmp_path / "out", "--released", "fern")
    printed = {line.split()[1] for line in finished.stdout.splitlines() if line.startswith("warning")}
    assert finished.exit_code == 0
    assert printed >= {"HARM_NOT_JUDGED", "COVERAGE_WAIVED", "INTERVAL_CROSSES_BAR"}
    assert "EPISODES_UNKNOWN" not in printed
    assert "weakens" not in invoke("verify", tmp_path / "out").stdout


MANY = [f"moss:t{number}" for number in range(1000)]


@pytest.mark.parametrize(
    ("code", "message", "count", "subjects", "is_shown"),
    [
        ("EPISODES_UNKNOWN", "", 2, ["moss:t1", "fern:t1"], True),
        ("EPISODES_UNKNOWN", "", 1, ["fern:70b:t1"], False),
        ("EPISODES_UNKNOWN", "1,502 episodes (moss 1,500, fern 2).", 1502, MANY, True),
        ("EPISODES_UNKNOWN", "1,502 episodes (moss 1,500 and 1 more).", 1502, MANY, True),
        ("EPISODES_UNKNOWN", "1,500 episodes (moss 1,500).", 1500, MANY, False),
        ("VERDICT_HANGS_ON_DETECTOR", "", 7, ["moss"], False),
        ("HARM_NOT_JUDGED", "", 1, ["moss"], True),
        ("FILE_SKIPPED", "", 1, ["runs/moss/notes.json"], False),
        ("FILE_SKIPPED", "", 1, ["logs/notes.json"], True),
    ],
)
def test_a_warning_is_left_out_only_if_it_is_all_about_others(code, message, count, subjects, is_shown):
    finding = Finding(code, "warning", message, count, subjects)
    result = SimpleNamespace(findings=[finding], summary=SimpleNamespace(candidates=["fern", "fern:70b", "moss"]))
    assert (release_warnings(result, "fern") == [finding]) is is_shown
