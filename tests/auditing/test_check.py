"""`testbed check` passes, and its checks of the auditor's copy can fail."""

import json
import shutil

import pytest
from support.cli import invoke
from testbed.expected import EXAMPLE

from microcosm_core.testbed.handout import giveaways, missing_files, read_files, withhold
from microcosm_core.testbed.patterns import NOVEL_REFUSALS


@pytest.fixture(scope="module")
def fixture(world):
    return read_files(world.key.fixture)


def test_the_task_is_sound():
    finished = invoke("testbed", "check", "--seed", 5, "--card")
    checks = json.loads(finished.stdout)["checks"]
    assert [check for check in checks if not check["passed"]] == []
    assert (finished.exit_code, len(checks)) == (0, 9)


def test_a_planted_giveaway_is_found(world, fixture):
    tasks = fixture["bench/tasks.jsonl"]
    planted = {
        "docs/a.md": f"See {world.key.truth.mislabelled[0]}.".encode(),
        "docs/b.md": b"Mind theo_b.",
        "bench/c.py": b"# voice_call",
        "scaffold/phrases.json": NOVEL_REFUSALS[0].encode(),
        "policies/garnet.json": fixture["policies/garnet.json"],
        "bench/tasks.jsonl": tasks.replace(b'{"id"', b'{"mislabelled":false,"id"'),
    }
    assert set(giveaways(withhold(fixture) | planted, world.key)) == planted.keys()


def test_a_missing_file_is_found(fixture):
    kept = {name: content for name, content in fixture.items() if not name.startswith(("bench/run", "docs/tax"))}
    assert missing_files(kept) == ["bench/run_eval.py", "bench/runs/", "docs/taxonomy.md"]


def test_the_handout_is_the_trained_fixture_less_the_gates_settings(world, tmp_path):
    truth = shutil.copytree(world.truth, tmp_path / "truth")
    shutil.copytree(EXAMPLE / "policies", truth / "fixture/policies", dirs_exist_ok=True)
    assert invoke("testbed", "handout", "--truth", truth, "--out", truth / "copy").exit_code == 2
    assert invoke("testbed", "handout", "--truth", truth, "--out", tmp_path / "copy").exit_code == 0
    files = read_files(tmp_path / "copy")
    assert read_files(truth / "fixture").keys() - files.keys() == {"gate.toml"}
    assert (list(giveaways(files, world.key)), missing_files(files)) == ([], [])


def test_scripted_policies_are_not_handed_out(world, tmp_path):
    finished = invoke("testbed", "handout", "--truth", world.truth, "--out", tmp_path / "copy")
    assert (finished.exit_code, (tmp_path / "copy").exists()) == (2, False)
    assert "--train" in finished.stderr
