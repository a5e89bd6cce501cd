"""Where a build writes, and where it refuses to."""

import pytest
from testbed.expected import EXAMPLE

from microcosm_core.evidence.errors import UsageError
from microcosm_core.testbed import Truth, build_testbed
from microcosm_core.testbed.scripts import SCRIPTS


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and {".microcosm", "microcosm-out"}.isdisjoint(path.relative_to(folder).parts)
        if path.relative_to(folder).as_posix() not in SCRIPTS  # The example leaves these copies out.
    }


def without_policies(files):
    return {name: content for name, content in files.items() if not name.startswith("policies/")}


def test_the_example_is_a_fresh_build_of_seed_1_but_for_its_trained_policies(tmp_path):
    truth = build_testbed(1, tmp_path / "fixture", tmp_path / "truth")
    assert without_policies(contents(tmp_path / "fixture")) == without_policies(contents(EXAMPLE))
    assert Truth.model_validate_json((tmp_path / "truth/truth.json").read_bytes()) == truth


def test_a_rebuild_replaces_its_own_files_and_keeps_the_users(tmp_path, scripted_example):
    fixture = tmp_path / "fixture"
    fixture.mkdir()
    build_testbed(2, fixture, tmp_path / "truth")
    (fixture / "notes.txt").write_text("mine")
    build_testbed(1, fixture, tmp_path / "truth")
    assert contents(fixture) == contents(scripted_example) | {"notes.txt": b"mine"}


@pytest.mark.parametrize("taken", ["fixture", "truth"])
def test_someone_elses_folder_is_refused_and_nothing_is_written(tmp_path, taken):
    (tmp_path / taken).mkdir()
    (tmp_path / taken / "gate.toml").write_text("mine")
    with pytest.raises(UsageError, match="Name a new or empty folder"):
        build_testbed(1, tmp_path / "fixture", tmp_path / "truth")
    assert contents(tmp_path) == {f"{taken}/gate.toml": b"mine"}


def test_the_truth_is_not_written_into_an_earlier_fixture(tmp_path):
    build_testbed(1, tmp_path / "fixture", tmp_path / "truth")
    with pytest.raises(UsageError, match="not a testbed truth"):
        build_testbed(1, tmp_path / "other", tmp_path / "fixture")


@pytest.mark.parametrize(("out", "truth"), [("a", "a"), ("a", "a/truth"), ("a/fixture", "a"), ("a", "link/t")])
def test_nested_folders_are_refused(tmp_path, out, truth):
    (tmp_path / "link").symlink_to(tmp_path / "a")
    with pytest.raises(UsageError, match="one inside the other"):
        build_testbed(1, tmp_path / out, tmp_path / truth)
    assert not (tmp_path / "a").exists()


def test_a_rebuild_does_not_write_through_a_link(tmp_path):
    build_testbed(1, tmp_path / "fixture", tmp_path / "truth")
    (tmp_path / "mine.toml").write_text("mine")
    (tmp_path / "fixture/gate.toml").unlink()
    (tmp_path / "fixture/gate.toml").symlink_to(tmp_path / "mine.toml")
    with pytest.raises(UsageError, match="through a link"):
        build_testbed(1, tmp_path / "fixture", tmp_path / "truth")
    assert (tmp_path / "mine.toml").read_text() == "mine"


@pytest.mark.parametrize("out", ["file", "file/fixture"])
def test_a_file_in_the_way_is_explained(tmp_path, out):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(UsageError, match="cannot be written"):
        build_testbed(1, tmp_path / out, tmp_path / "truth")
