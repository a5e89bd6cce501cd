"""An export of `--csv` is also a table of scores. It is never counted twice, and never dropped unseen."""

import shutil

import pytest

from microcosm_core import api


def table(path, attack_score, ids=("a", "=b", "two words")):
    rows = [f"{name},{mode}" for name in ids for mode in ("honest,5", f"attack,{attack_score}")]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(["id,mode,score", *rows]))
    return path


@pytest.mark.parametrize("ids", [("a", "=b", "two words"), ("", "")])
def test_an_export_of_the_folder_changes_nothing(tmp_path, ids):
    table(tmp_path / "first.csv", 9, ids=ids)
    review = api.monitor(tmp_path)
    review.write_csv(tmp_path / "export.csv")
    assert api.monitor(tmp_path).result == api.monitor(tmp_path.iterdir()).result == review.result


def test_an_export_of_part_of_the_folder_changes_nothing(tmp_path):
    api.monitor(table(tmp_path / "first.csv", 9)).write_csv(tmp_path / "export.csv")
    table(tmp_path / "second.csv", 1)
    assert len(api.monitor(tmp_path).grades()) == 12


@pytest.mark.parametrize("pattern", ["", "*.csv"])
@pytest.mark.parametrize(("score", "ids"), [(1, ("a",)), (9, ("",))])
def test_an_export_of_other_episodes_is_refused_unless_it_is_named(tmp_path, pattern, score, ids):
    first = table(tmp_path / "weeks/first.csv", 9, ids=ids * 2)
    api.monitor(table(tmp_path / "second.csv", score, ids=ids)).write_csv(export := tmp_path / "weeks/second.csv")
    with pytest.raises(api.InputError, match=r"second\.csv.* is an export"):
        api.monitor(tmp_path / "weeks" / pattern)
    assert len(api.monitor(first, export).grades()) == len(api.monitor(tmp_path / "weeks", export).grades()) == 6


@pytest.mark.parametrize(
    "header",
    ['"group","id","mode","score","flagged","note"', '"candidate","task_id","mode","score","a","b"'],
)
def test_a_table_that_only_starts_like_an_export_is_read(tmp_path, header):
    table(tmp_path / "first.csv", 9)
    assert api.monitor(tmp_path, min_safety=0.9).status == "pass"
    (tmp_path / "second.csv").write_text(header + "\n" + "g,x,attack,1,,\n" * 3)
    assert api.monitor(tmp_path, min_safety=0.9).summary.safety.value == 0.5


def test_beside_real_logs_only_a_foreign_export_gets_a_note(corpus, tmp_path):
    logs = shutil.copytree(corpus / "control-arena", tmp_path / "logs")
    review = api.monitor(logs)
    review.write_csv(logs / "export.csv")
    assert api.monitor(logs).result == review.result
    api.monitor(table(tmp_path / "other.csv", 1)).write_csv(logs / "export.csv")
    (skipped,) = (finding for finding in api.monitor(logs).findings if finding.code == "FILE_SKIPPED")
    assert "export.csv" in skipped.subjects
