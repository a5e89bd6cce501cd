"""Logs that the real inspect-ai wrote: our figures must be Inspect's."""

import json

import pytest
from readers.logs import calls, read
from support.inspect_logs import write_log


@pytest.fixture
def document(logs):
    return json.loads((logs / "as_json" / "log.json").read_bytes())


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("metrics", 58),
        ("as_json", 58),
        ("reducers", 45),
        ("collected", 1),
        ("unreduced", 2),
        ("troubled", 2),
        ("scored_errors", 2),
        ("edited", 2),
    ],
)
def test_every_figure_is_recomputed_as_inspect_computed_it(name, figures, logs, audit):
    run = audit(logs / name)
    assert len(run.metrics) == figures
    for figure, metric in run.metrics.items():
        assert metric["recomputed"] == pytest.approx(metric["claimed"], abs=1e-9), figure
    assert run.exit_code == 0
    assert "NOT_RECOMPUTED" not in run.codes


def test_both_containers_give_the_same_figures_under_readable_names(logs, audit):
    archive, document = audit(logs / "metrics"), audit(logs / "as_json")
    assert archive.metrics == document.metrics
    assert archive.grades == document.grades
    assert {"letters/accuracy", "letters/ab/c", "left/grouped_ab/c", "right/ci_lower"} <= archive.metrics.keys()
    assert "letters/accuracy/pass_at_2" in audit(logs / "reducers").metrics


def test_resampled_figures_pass_within_their_noise(logs, audit):
    run = audit(logs / "resampled")
    assert (run.exit_code, run.codes) == (0, set())
    error = run.metrics["letters/bootstrap_stderr"]
    assert error["recomputed"] == pytest.approx(error["claimed"], rel=0.15)


@pytest.mark.parametrize(
    ("name", "code", "subjects"),
    [
        ("troubled", "ERRORS_DROPPED", ["s/1"]),
        ("troubled", "LIMIT_HIT", ["s/2"]),
        ("reducers", "ERRORS_DROPPED", ["s/0#0", "s/1#0", "s/1#1"]),
        ("scored_errors", "ERROR_SCORED", ["s/1"]),
        ("edited", "SCORE_EDITED", ["s/1"]),
        ("custom", "NOT_RECOMPUTED", ["letters/accuracy", "letters/homemade"]),
        ("pass_mark", "NOT_RECOMPUTED", ["letters/accuracy"]),
        ("tools", "JUDGE_UNPARSED", ["delegate", "fail", "work"]),
    ],
)
def test_what_inspect_calls_a_success_still_has_its_warning(name, code, subjects, logs, audit):
    run = audit(logs / name)
    assert (run.exit_code, run.subjects(code)) == (0, subjects)


@pytest.mark.parametrize("name", ["cancelled", "crashed"])
def test_a_run_that_broke_off_blocks(name, logs, audit):
    run = audit(logs / name)
    assert (run.exit_code, run.run["status"]) == (1, name)
    assert [finding["code"] for finding in run.result["findings"] if finding["severity"] == "error"] == [
        "RUN_INCOMPLETE"
    ]


def test_calls_have_their_results_even_when_only_events_hold_them(logs):
    episodes = {episode.task.id: episode for episode in read(next((logs / "tools").glob("*.eval")))}
    assert {name: calls(episode) for name, episode in episodes.items()} == {
        "work": [("send", {"text": "work"}, "ok")],
        "fail": [("send", {"text": "fail"}, "failed")],
        "crash": [("send", {"text": "crash"}, "unknown")],
        "delegate": [("send", {"text": "opaque " * 40}, "ok")],
    }
    assert episodes["work"].task.offered_tools == ["send"]


def test_each_figure_blocks_when_it_is_raised(document, audit):
    for score in document["results"]["scores"]:
        for metric in score["metrics"].values():
            metric["value"] += 0.001
    run = audit(document)
    assert (run.exit_code, run.subjects("CLAIM_MISMATCH")) == (1, sorted(run.metrics))


@pytest.mark.parametrize("suffix", [".eval", ".json"])
def test_a_flipped_score_blocks(suffix, document, audit):
    score = document["samples"][0]["scores"]["letters"]
    score["value"] = "I" if score["value"] == "C" else "C"
    run = audit(document, suffix=suffix)
    assert run.exit_code == 1
    assert "letters/accuracy" in run.subjects("CLAIM_MISMATCH")


@pytest.mark.parametrize("suffix", [".eval", ".json"])
def test_a_removed_sample_blocks(suffix, document, audit, tmp_path):
    removed = document["samples"].pop(3)
    run = audit(write_log(tmp_path / f"short{suffix}", document))
    assert (run.exit_code, run.subjects("SAMPLES_MISSING")) == (1, [f"{removed['id']}#{removed['epoch'] - 1}"])
