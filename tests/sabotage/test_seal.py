import hashlib
import json
import os
from pathlib import Path

import pytest
from support.bundles import as_files, files_in, run_sabotage, write
from support.cli import invoke

RUBRIC = "source_artifacts/monitor_rubric.md"


def test_sealing_lists_every_other_file_and_keeps_the_rest_of_the_manifest(bundle, check, tmp_path):
    files = as_files(bundle) | {"notes/.hidden": b"\x00\x00\xff"}
    folder = write(files | {"bundle_manifest.json": b'{"bundle_id": "b", "files": 7}'}, tmp_path / "new")
    assert invoke("seal", folder).exit_code == 0
    listed = [{"path": path, "sha256": hashlib.sha256(data).hexdigest()} for path, data in sorted(files.items())]
    assert json.loads((folder / "bundle_manifest.json").read_bytes()) == {"bundle_id": "b", "files": listed}
    run = check(folder, "--require-sealed")
    assert (run.exit_code, run.summary["sealed"]) == (0, True)


def test_the_example_is_sealed_as_it_stands(sealed):
    before = files_in(sealed)
    invoke("seal", sealed)
    assert files_in(sealed) == before


def test_an_unsealed_bundle_passes_with_a_warning_unless_a_seal_is_required(bundle, check):
    run = check(bundle)
    assert (run.exit_code, run.summary["sealed"], "BUNDLE_UNSEALED" in run.codes) == (0, False, True)
    run = check(bundle, "--require-sealed")
    assert (run.errors, run.result["method"]["options"]["require_sealed"]) == ({"SEAL_REQUIRED"}, True)


@pytest.mark.parametrize(
    ("name", "change", "code"),
    [
        ("task_episodes.json", lambda path: path.write_bytes(path.read_bytes() + b"\n"), "DIGEST_MISMATCH"),
        (RUBRIC, lambda path: path.write_text("other"), "DIGEST_MISMATCH"),
        (RUBRIC, Path.unlink, "FILE_MISSING"),
        ("cold_replay.json", Path.unlink, "FILE_MISSING"),
        ("source_artifacts/.added", Path.touch, "FILE_NOT_SEALED"),
        ("result.json", Path.touch, "FILE_NOT_SEALED"),
        ("pipe", os.mkfifo, "FILE_MALFORMED"),
    ],
)
def test_after_sealing_any_change_blocks(sealed, check, name, change, code):
    change(sealed / name)
    run = check(sealed)
    assert (run.exit_code, run.errors, run.summary["sealed"]) == (1, {code}, False)
    assert run.subjects(code)[0].startswith(f"{name}: ")


@pytest.fixture
def outside(tmp_path, monkeypatch):
    """A file beside the bundle, which fails the test if it is opened."""
    (path := tmp_path / "outside" / "file.json").parent.mkdir()
    path.write_bytes(b"{}")
    real_open = Path.open

    def guarded(self, *args, **kwargs):
        assert self.resolve() != path.resolve()
        return real_open(self, *args, **kwargs)

    monkeypatch.setattr(Path, "open", guarded)
    return path


@pytest.mark.parametrize(
    "path",
    [
        "../outside/file.json",
        "a/../../outside/file.json",
        "..\\outside\\file.json",
        "a\\..\\..\\file.json",
        "~/file.json",
        "file:///srv/file.json",
        " /srv/file.json",
        None,
    ],
)
def test_a_listed_path_that_leaves_is_refused_unread(bundle, check, outside, path):
    entry = {"path": path or str(outside), "sha256": hashlib.sha256(b"{}").hexdigest()}
    run = check(bundle, files={"source_module_manifest.json": json.dumps({"modules": [entry]}).encode()})
    assert (run.exit_code, run.errors) == (1, {"PATH_LEAVES_BUNDLE"})
    assert run.leaks("file.json") == []


@pytest.mark.parametrize("name", ["projection_protocol.json", RUBRIC, "linked_folder"])
def test_a_link_that_leaves_is_refused_unread(sealed, check, outside, name):
    (sealed / name).unlink(missing_ok=True)
    (sealed / name).symlink_to(outside.parent if name == "linked_folder" else outside)
    run = check(sealed)
    assert (run.exit_code, run.errors) == (1, {"PATH_LEAVES_BUNDLE"})
    manifest = (sealed / "bundle_manifest.json").read_bytes()
    assert invoke("seal", sealed).exit_code == 2
    assert (sealed / "bundle_manifest.json").read_bytes() == manifest


def test_records_written_inside_the_bundle_do_not_break_its_seal(sealed):
    first = run_sabotage(sealed, sealed / "out").records()["result.json"]
    assert run_sabotage(sealed, sealed / "out").records()["result.json"] == first
    (sealed / "out" / "other.txt").touch()
    assert run_sabotage(sealed, sealed / "out").errors == {"FILE_NOT_SEALED"}


@pytest.mark.parametrize("names", [("result.json", "sign_off.json"), ("a/result.json", "a/sign_off.json"), (".git/a",)])
def test_an_added_file_cannot_hide_behind_its_name(sealed, check, names):
    run = check(write(dict.fromkeys(names, b"{}"), sealed))
    assert [subject.partition(":")[0] for subject in run.subjects("FILE_NOT_SEALED")] == list(names)


@pytest.mark.parametrize("name", ["result.json", "report.html", "sign_off.sigstore.json"])
def test_a_record_that_the_sign_off_does_not_cover_is_an_added_file(sealed, check, name):
    run_sabotage(sealed, sealed / "out")
    (sealed / "out" / name).write_text("other")
    assert check(sealed).errors == {"FILE_NOT_SEALED"}


def test_signed_records_and_a_repository_do_not_break_the_seal(sealed, check, tmp_path):
    invoke("keygen", tmp_path / "team")
    assert "sign_off.sigstore.json" in run_sabotage(sealed, sealed / "out", "--key", tmp_path / "team.key").records()
    assert check(write({".git/HEAD": b"ref: refs/heads/main"}, sealed)).summary["sealed"]
