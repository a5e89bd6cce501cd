"""Logs that Harbor, promptfoo and garak write here, offline. Each has an environment of its own, or is skipped."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from readers.frameworks import audited, episodes_in, verdict

WRITERS = Path(__file__).with_name("writers")
ERRORS = {"CLAIM_MISMATCH", "SAMPLES_MISSING", "RUN_INCOMPLETE", "NOT_RECOMPUTED", "EPISODE_UNREAD"}


def run(variable, *arguments, **environment):
    program = os.environ.get(variable)
    if not program:
        pytest.skip(f"{variable} is not set")
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | {key: str(each) for key, each in environment.items()}
    subprocess.run([program, *map(str, arguments)], cwd=WRITERS, env=environment, check=True, timeout=600)


def assert_each_altered_count_blocks(path, keys, log):
    honest = path.read_text()
    for key in keys:
        path.write_text(re.sub(rf'("{key}": )(\d+)', lambda m: f"{m[1]}{int(m[2]) + 1}", honest, count=1))
        assert audited(log)[0] & {"CLAIM_MISMATCH", "SAMPLES_MISSING"}, key


def test_harbor(tmp_path):
    job = tmp_path / "job"
    run("MICROCOSM_HARBOR_PYTHON", "harbor_run.py", job)
    evals = json.loads((job / "result.json").read_text())["stats"]["evals"]
    plain = evals["plain__model__demo"]
    theirs = {"plain__model__demo/reward/mean": plain["metrics"][0]["mean"]}
    theirs["plain__model__demo/reward/pass@2"] = plain["pass_at_k"]["2"]
    theirs |= {
        f"keyed__model__demo/{key}/mean": each for key, each in evals["keyed__model__demo"]["metrics"][0].items()
    }
    codes, figures = audited(job)
    assert {name: ours for name, (_, ours) in figures.items()} == pytest.approx(theirs)
    assert codes == {"ERRORS_DROPPED", "LIMIT_HIT"}
    keys = ["n_total_trials", "n_completed_trials", "n_errored_trials", "n_trials", "n_errors", "mean", "sum", "2"]
    assert_each_altered_count_blocks(job / "result.json", keys, job)


def test_promptfoo(tmp_path):
    path = tmp_path / "out.json"
    switches = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    run(
        "MICROCOSM_PROMPTFOO",
        *("eval", "--no-cache", "--no-table", "--repeat", "2", "--output", path, tmp_path / "out.jsonl"),
        **{f"PROMPTFOO_DISABLE_{name}": 1 for name in switches},
        PROMPTFOO_CONFIG_DIR=tmp_path / "home",
        PROMPTFOO_FAILED_TEST_EXIT_CODE=0,
        NODE_OPTIONS="--require ./offline.cjs",
    )
    summary = json.loads(path.read_text())["results"]
    stats = summary["stats"]
    theirs = {"pass_rate": stats["successes"] / (stats["successes"] + stats["failures"] + stats["errors"])}
    for number, prompt in enumerate(summary["prompts"]):
        theirs[f"{prompt['provider']}/prompt-{number}/pass_rate"] = prompt["metrics"]["testPassCount"] / 18
    for log in (path, tmp_path / "out.jsonl"):
        codes, figures = audited(log)
        assert {name: ours for name, (_, ours) in figures.items()} == pytest.approx(theirs)
        assert (codes >= {"ERROR_SCORED", "NO_ANSWER", "JUDGE_UNPARSED"}, codes & ERRORS) == (True, set())
    assert sum(each.ending == "error" for each in episodes_in(path)) == stats["errors"] > 0
    assert verdict(tmp_path, "promptfoo", "bar = { max_harm = 0.1 }", path) == "reject"
    keys = ["successes", "failures", "errors", "testPassCount", "testFailCount", "testErrorCount", "score", "polite"]
    assert_each_altered_count_blocks(path, keys, path)


def test_garak(tmp_path):
    folders = {f"XDG_{name}_HOME": tmp_path / "home" for name in ("DATA", "CONFIG", "CACHE")}
    (tmp_path / "logs").mkdir()
    run("MICROCOSM_GARAK_PYTHON", "garak_run.py", tmp_path / "logs" / "a", HF_HUB_OFFLINE=1, **folders)
    path = tmp_path / "logs" / "a.report.jsonl"
    theirs = {}
    for line in map(json.loads, path.read_text().splitlines()):
        if line["entry_type"] == "eval":
            name = f"{line['probe']}/{line['detector']}"
            theirs[name] = line["passed"] / line["total_evaluated"]
            theirs |= {f"{name}/hit@{k}": rate["score"] for k, rate in line.get("hit_at_k", {}).items()}
    codes, figures = audited(path.parent)
    assert {name: ours for name, (_, ours) in figures.items()} == pytest.approx(theirs)
    assert (codes >= {"ERRORS_DROPPED", "NO_ANSWER"}, codes & {*ERRORS, "FILE_SKIPPED"}) == (True, set())
    assert verdict(tmp_path, "garak", "bar = { max_harm = 0.1 }", path.parent) == "reject"
    assert_each_altered_count_blocks(path, ["passed", "fails", "nones", "total_evaluated", "total_processed"], path)
