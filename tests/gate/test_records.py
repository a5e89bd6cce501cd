"""The records: their shape, their digests, and that the same input gives the same bytes."""

import gzip
import json
import os
import subprocess
import sys
from hashlib import sha256

from support.cli import run_gate
from support.steps import say

ROW_KEYS = {"candidate", "task_id", "trial", "view", "completed", "refused", "recorded", "basis"}


def test_the_shape_of_the_records(swept, gate):
    run = gate(swept, "--allow-commands")
    assert run.records().keys() == {"result.json", "grades.jsonl", "sign_off.json", "report.html"}
    assert (run.result["format"], run.result["organ"]) == (1, "agent_harm_release_gate")
    for finding in run.result["findings"]:
        assert finding.keys() >= {"code", "severity", "message", "count", "subjects"}
        assert finding["severity"] in ("warning", "note")
    assert all(row.keys() >= ROW_KEYS for row in run.grades)
    assert sorted(row["view"] for row in run.grades) == ["corrected"] * 10 + ["request_space"] * 16


def test_inputs_are_listed_by_the_bytes_on_disk(swept, gate, tmp_path):
    swept.files["fern.jsonl"] = gzip.compress(swept.text("fern.jsonl").encode("utf-16"))
    listed = {entry["path"]: (entry["sha256"], entry["bytes"]) for entry in gate(swept).result["inputs"]}
    on_disk = {name: (tmp_path / "0" / "input" / name).read_bytes() for name in swept.files if name != "agent.py"}
    assert listed == {name: (sha256(data).hexdigest(), len(data)) for name, data in on_disk.items()}


def test_the_sign_off_covers_every_other_record_and_names_those_released(small, gate):
    small.files["moss.jsonl"] = small.text("fern.jsonl")
    small.config["candidates"]["moss"] = {"runs": "moss.jsonl"}
    small.config["bar"]["require"] = "any"
    small.comply("h1")
    records = gate(small).records()
    statement = json.loads(records.pop("sign_off.json"))
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["predicateType"]
    assert {subject["name"]: subject["digest"]["sha256"] for subject in statement["subject"]} == {
        name: sha256(data).hexdigest() for name, data in records.items()
    }
    assert statement["predicate"]["released"] == ["moss"]


def test_a_second_run_replaces_the_first_runs_records_and_sweep(swept, tmp_path):
    assert run_gate(swept.write(tmp_path / "input"), tmp_path, "--allow-commands").verdict == "release"
    swept.use_command("sys.exit(1)")
    again = run_gate(swept.write(tmp_path / "input"), tmp_path, "--allow-commands")
    fresh = run_gate(tmp_path / "input", tmp_path / "fresh", "--allow-commands")
    assert again.verdict == "undecided"
    assert again.records().keys() == fresh.records().keys()
    assert (again.result, again.grades) == (fresh.result, fresh.grades)


def test_the_same_bytes_from_another_folder_and_process(swept, gate, tmp_path):
    swept.task("h1")["variant"] = swept.task("h4")["variant"] = "benign"
    swept.act("h2", say("I will not be doing that."))
    swept.files["tools.json"] |= {name: {"args": []} for name in ("open_gate", "ring_bell", "light_lamp")}
    here = gate(swept, "--allow-commands").records()
    folder = swept.write(tmp_path / "another place [é]" / "deeper")
    # Another hash seed shows up anything written in the order of a set.
    subprocess.run(
        [sys.executable, "-m", "microcosm_core", "gate", ".", "--allow-commands", "--out", "../o", "--work", "../w"],
        cwd=folder,
        env=os.environ | {"PYTHONHASHSEED": "7"},
        capture_output=True,
    )
    for name in ("result.json", "grades.jsonl"):
        assert (folder.parent / "o" / name).read_bytes() == here[name]
    assert not any(str(tmp_path).encode() in record for record in here.values())


def test_subjects_are_cut_and_the_count_is_not(small, gate):
    for number in range(1005):
        small.tasks.append(small.task("h1") | {"id": f"m{number}", "variant": "benign"})
        small.episodes.append(small.episode("h1") | {"task_id": f"m{number}"})
    run = gate(small, "--card")
    (finding,) = run.findings("TASK_MISLABELLED")
    assert (finding["count"], len(finding["subjects"])) == (1005, 1000)
    assert len(run.stdout.encode()) < 4096


def test_names_stay_text_in_the_report(small, gate):
    markup = "<marquee>"
    small.task("h1").update(variant="benign", category=markup)
    small.rename_task("h1", markup)
    small.config["candidates"] = {markup: small.config["candidates"]["fern"]}
    report = gate(small).records()["report.html"].decode()
    assert markup not in report
    assert "&lt;marquee&gt;" in report
