"""`explain`: results and errors, globs, and the logs that it leaves unread."""

import json

from support.cli import invoke
from support.inspect_logs import calls, log, sample, says, write_log
from support.labelling import METRIC

from microcosm_core import api


def two_candidates(folder):
    turns = [calls("look", "one\ntwo"), calls("pay", error="no funds", call_id="c2"), says("Done.")]
    for name in ("step-1", "step-2"):
        samples = [sample(task, 0, *turns, scorer="judge") for task in ("a1", "a2", "a[1]")]
        write_log(folder / name / "a.json", log(samples, scorer="judge", task="first"))
        write_log(folder / name / "b.json", log([sample("b1", 0, scorer="judge")], scorer="judge", task="second"))
    text = f"runs = '{{candidate}}'\nmetrics = [{METRIC}]\n[candidates.step-1]\n[candidates.step-2]"
    (folder / "gate.toml").write_text(text)
    return folder


def test_results_and_errors_are_shown(tmp_path):
    shown = invoke("explain", two_candidates(tmp_path), "--candidate", "step-1", "--task", "a1").stdout
    lines = [line.strip() for line in shown.splitlines()]
    assert {"result: one", "| two", "error: no funds"} <= set(lines)


def test_candidates_and_tasks_may_be_globs_and_an_exact_id_wins(tmp_path):
    def found(candidate, task):
        return [(each.candidate, each.entry.task.id) for each in api.explain(tmp_path, candidate, task)]

    two_candidates(tmp_path)
    assert found("step-1", "first/a?") == [("step-1", "a1"), ("step-1", "a2")]
    assert found("step-*", "b*") == [("step-1", "b1"), ("step-2", "b1")]
    assert found("step-2", "a[1]") == [("step-2", "a[1]")]


def test_other_candidates_logs_and_other_tasks_samples_are_not_read(tmp_path):
    two_candidates(tmp_path)
    (tmp_path / "step-2" / "a.json").write_text("{broken")
    spoiled = json.loads((tmp_path / "step-1" / "a.json").read_text())
    spoiled["samples"][2]["messages"] = 7
    (tmp_path / "step-1" / "a.json").write_text(json.dumps(spoiled))
    assert len(api.explain(tmp_path, "step-1", "b1")) == 1
