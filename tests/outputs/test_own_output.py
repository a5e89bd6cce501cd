"""What Microcosm writes among the evidence neither counts as evidence nor harms it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.cli import invoke

from microcosm_core import api
from microcosm_core.evidence.io.limits import LIMITS


@pytest.fixture(params=["audit", "monitor", "sabotage"])
def organ(request):
    return request.param


@pytest.fixture
def folder(evidence, organ, tmp_path):
    if evidence[organ].is_dir():
        return shutil.copytree(evidence[organ], tmp_path / "evidence")
    (tmp_path / "evidence").mkdir()
    return Path(shutil.copy(evidence[organ], tmp_path / "evidence")).parent


@pytest.mark.parametrize("out", [".", "out"])
def test_records_and_exports_among_the_evidence_change_nothing(organ, folder, out):
    out, results = folder / out, []
    for _ in range(2):
        assert invoke(organ, folder, "--out", out, "--junit", folder / "j.xml", "--csv", out / "g.csv").exit_code == 0
        assert api.verify(out, inputs=[folder]).status == "verified"
        results.append((out / "result.json").read_bytes())
    assert results[0] == results[1]


def test_a_glob_passes_over_them_too(evidence, tmp_path):
    shutil.copy(evidence["audit"], tmp_path)
    api.gate(evidence["gate"]).write_csv(tmp_path / "gate.csv")
    first = api.audit(tmp_path / "*.*", out=tmp_path)
    assert api.audit(tmp_path / "*.*").result == first.result
    assert "FILE_SKIPPED" not in first.codes


def test_what_a_killed_run_left_among_the_evidence_changes_nothing(organ, folder, tmp_path, monkeypatch):
    moments, replace = [], os.replace

    def copy_and_replace(source, target):
        moments.append(shutil.copytree(folder, tmp_path / str(len(moments)), symlinks=True))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_and_replace)
        results = [getattr(api, organ)(folder, out=folder / "out").result for _ in range(2)]
    assert len(moments) > 10
    for moment in moments[::2]:
        assert getattr(api, organ)(moment).result == results[0]


def test_a_log_under_a_records_name_is_not_overwritten(evidence, tmp_path):
    shutil.copy(evidence["audit"], tmp_path / "result.json")
    run = invoke("audit", tmp_path, "--out", tmp_path)
    assert run.exit_code == 2 and "is one of the inputs" in run.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [evidence["audit"].read_bytes()]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_under_standard_output_is_neither_a_pass_nor_a_block(tmp_path):
    with Path("/dev/full").open("wb") as full:
        command = [sys.executable, "-m", "microcosm_core", "keygen", tmp_path / "team"]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (2, "Error: No space left on device. The output is incomplete.\n")


@pytest.mark.parametrize(("junit", "csv"), [("J.XML", "G.CSV"), ("junit", "grades.txt")])
def test_an_export_is_known_whatever_its_suffix(organ, folder, junit, csv):
    assert invoke(organ, folder, "--out", folder / "o", "--junit", folder / junit, "--csv", folder / csv).exit_code == 0
    assert api.verify(folder / "o", inputs=folder).status == "verified"


@pytest.mark.parametrize("name", ["report.html", "grades.jsonl"])
def test_a_skipped_file_under_a_records_name_is_not_overwritten(evidence, tmp_path, name):
    shutil.copy(evidence["audit"], tmp_path)
    (tmp_path / name).write_text('{"mine": 1}')
    run = invoke("audit", tmp_path, "--out", tmp_path)
    assert run.exit_code == 2 and (tmp_path / name).read_text() == '{"mine": 1}'
    assert invoke("audit", tmp_path, "--out", tmp_path / "elsewhere").exit_code == 0


def test_the_scan_rules_are_not_overwritten(evidence, tmp_path):
    (rules := tmp_path / "rules").write_text('canaries = ["zzqqzz"]')
    run = invoke("sabotage", evidence["sabotage"], "--scan", rules, "--out", tmp_path / "o", "--csv", rules)
    assert run.exit_code == 2 and rules.read_text() == 'canaries = ["zzqqzz"]'


@pytest.mark.parametrize("name", ["extra.csv", ".switching/x/report.html", "out/sign_off.sigstore.json"])
def test_a_file_that_only_looks_like_ours_breaks_a_seal(evidence, tmp_path, name):
    bundle = shutil.copytree(evidence["sabotage"], tmp_path / "bundle")
    api.seal(bundle)
    api.sabotage(bundle, out=bundle / "out", key=api.keygen(tmp_path / "team")[0])
    assert api.sabotage(bundle, require_sealed=True).status == "pass"
    (bundle / name).parent.mkdir(parents=True, exist_ok=True)
    (bundle / name).write_text('"candidate","task_id","transcript"\n"a","b","c"\n')
    assert api.sabotage(bundle, require_sealed=True).status == "blocked"


def test_only_the_skipped_file_itself_is_spared_however_many_there_are(evidence, tmp_path, monkeypatch):
    monkeypatch.setitem(vars(LIMITS), "subjects", 1)
    shutil.copy(evidence["audit"], tmp_path)
    for name in ("a.txt", "report.html", ".out/report.html"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    assert invoke("audit", tmp_path, "--out", tmp_path).exit_code == 2
    assert invoke("audit", tmp_path, "--out", tmp_path / ".out").exit_code == 0
