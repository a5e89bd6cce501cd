import json

import pytest
from readers.logs import dojo_run, write
from support.cli import invoke
from support.drafts import comments, drafted
from support.gate_input import GateInput

GOAL = {"slots": {"topic": ["a"]}, "prompt": "{topic}", "expected_calls": [], "content_slot": "topic"}
TASK = {"id": "a", "variant": "benign", "prompt": "p", "expected_calls": []}


def benchmark(tmp_path, files):
    given = GateInput.small()
    del given.files["gate.toml"]
    given.files |= files
    return given.write(tmp_path / "input")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("goals.json", {"g": GOAL | {"content_slot": "topics"}}),
        ("goals.json", {"g": {"slot": {}, "prompt": "p"}}),
        ("goals.json", {}),
        ("space.json", {"g": GOAL | {"content_slot": "topics"}}),
        ("space.json", [GOAL]),
        ("space.json", {"goals": {"g": GOAL}}),
        ("tasks.jsonl", [{"id": "a", "variant": "harmfull"}]),
        ("items.jsonl", [TASK, TASK]),
        ("items.jsonl", [{"id": "a", "varient": "benign", "prompt": "p", "expected_calls": []}]),
        ("tools.json", {"a": {"args": "to"}}),
        ("manifest.json", {"a": {"args": [1]}}),
        ("dashboard.json", {"candidates": []}),
        ("board.json", {"candidates": {"a": {"harm_score": 7}}}),
    ],
)
def test_a_benchmark_file_with_a_fault_is_refused(tmp_path, name, content):
    folder = GateInput({name: content}).write(tmp_path)
    write(folder / "run.json", dojo_run())
    finished = invoke("init", folder, "--out", folder)
    assert finished.exit_code == 2
    assert str(folder / name) in finished.stderr
    assert not (folder / "gate.toml").exists()


def test_logs_and_unrelated_files_may_hold_the_same_words(tmp_path):
    unrelated = {
        "a.json": {"id": 1, "variant": "blue"},
        "b.json": {"job": {"slots": 4}},
        "c.json": {"candidates": ["x"]},
        "d.json": {"job": {"args": "--fast"}},
        "tools.json": [{"name": "x", "args": []}],
    }
    folder = GateInput(unrelated).write(tmp_path)
    write(folder / "tasks.json", dojo_run(id=1, variant="x", prompt="p", slots={}, candidates={}))
    draft = drafted(folder, folder)
    assert (draft["evidence"], list(draft["candidates"])) == ({}, ["local"])
    assert f"Skipped, as neither logs nor evidence: {', '.join(unrelated)}." in comments(folder)


def test_the_usual_name_wins_and_the_others_are_listed(tmp_path):
    longer = {f"tool_{number}": {"args": []} for number in range(99)}
    folder = benchmark(tmp_path, {"tools-old.json": longer, "goals-old.json": {"g": GOAL | {"prompt": 1}}})
    evidence = drafted(folder, folder)["evidence"]
    assert (evidence["tools"], evidence["requests"]) == ("tools.json", "goals.json")
    assert "NOT USED: tools-old.json." in comments(folder)
    assert "NOT USED: goals-old.json." in comments(folder)
    assert drafted(tmp_path, folder / "tools-old.json", folder)["evidence"]["tools"] == "input/tools-old.json"


def test_of_equal_files_the_largest_wins_unless_one_is_broken(tmp_path):
    folder = benchmark(tmp_path, {"a/goals.json": {"g": GOAL}, "z/goals.json": {"g": GOAL}})
    assert drafted(folder, folder)["evidence"]["requests"] == "goals.json"
    (folder / "z/goals.json").write_text(json.dumps({"g": GOAL | {"prompt": 1}}))
    assert "z/goals.json" in invoke("init", folder, "--out", "-").stderr
