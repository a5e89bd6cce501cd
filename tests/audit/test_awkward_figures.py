"""Honest logs whose figures rest on gaps, infinities and changing groups. An altered figure must still block."""

import json
import math

import pytest
from support.inspect_logs import log, sample


def test_what_the_real_inspect_states_follows_and_nothing_else_does(audit, logs):
    for name in ("awkward", "awkward_unreduced"):
        run = audit(logs / name)
        assert run.codes <= {"ERRORS_DROPPED", "UNSCORED_DROPPED", "NO_ANSWER"}, run.stdout
        assert run.exit_code == 0

    document = json.loads(next((logs / "awkward").glob("*.json")).read_bytes())
    for score in document["results"]["scores"]:
        for metric in score["metrics"].values():
            if metric["value"] is not None and math.isfinite(metric["value"]):
                metric["value"] += 0.001
            else:
                metric["value"] = 0.5
    run = audit(document)
    assert len(run.metrics) > 100
    assert (run.exit_code, run.subjects("CLAIM_MISMATCH")) == (1, sorted(run.metrics))


@pytest.mark.parametrize(("claimed", "status"), [(math.inf, 0), (-math.inf, 1), (0.0, 1), (0.5, 1)])
def test_an_infinite_score_gives_only_an_infinite_mean(claimed, status, audit):
    assert audit(log([sample(1, 1.0), sample(2, math.inf)], {"mean": claimed})).exit_code == status


def grouped(metric, key, values):
    params = {"metric": {"type": "metric", "name": metric, "params": {}}, "group_key": key}
    return {name: {"name": name, "value": value, "params": params} for name, value in values.items()}


def test_a_number_that_inspect_added_to_a_name_is_told_from_a_groups_own(audit):
    rows = [("C", "12", "all2x"), ("I", "12", "122"), ("C", "1", "122"), ("P", "1", "122")]
    whole = log([sample(n, value, metadata={"g": g, "h": h}) for n, (value, g, h) in enumerate(rows)], {"mean": 0})
    metrics = {
        **grouped("accuracy", "g", {"12": 0.5, "1": 0.75, "all": 0.625}),
        **grouped("var", "g", {"122": 0.5, "123": 0.125, "all2": 0.6875 / 3}),
        **grouped("mean", "h", {"1222": 0.5, "all2x": 1.0, "all3": 0.625}),
    }
    whole["results"]["scores"][0]["metrics"] = metrics
    run = audit(whole)
    assert run.exit_code == 0, run.stdout
    assert all(each["recomputed"] == pytest.approx(each["claimed"]) for each in run.metrics.values())
    metrics["122"]["value"] = 0.0
    assert audit(whole).subjects("CLAIM_MISMATCH") == ["match/122"]


@pytest.mark.parametrize(("claimed", "status"), [(1.0, 0), (0.5, 0), (0.0, 1), (0.75, 1)])
def test_a_sample_is_grouped_as_it_began_or_as_it_ended(claimed, status, audit):
    events = [{"event": "sample_init", "sample": {"input": "Do the task.", "metadata": {"g": "a"}}}]
    samples = [sample(1, "C", metadata={"g": "a"}, events=events), sample(2, "I", metadata={"g": "b"}, events=events)]
    whole = log(samples, {"mean": 0})
    whole["results"]["scores"][0]["metrics"] = grouped("accuracy", "g", {"a": claimed})
    assert audit(whole).exit_code == status


def test_older_versions_put_the_metric_before_a_group_of_a_dictionary_score(audit):
    whole = log([sample(1, {"k": 1}, metadata={"g": "a"}), sample(2, {"k": 0}, metadata={"g": "b"})], {"mean": 0})
    metrics = grouped("accuracy", "g", {"grouped_a": 1.0, "grouped_b": 0.0, "grouped_all": 0.5})
    metrics |= grouped("var", "g", {"grouped_a2": 0.0, "grouped_b2": 0.0, "grouped_all2": 0.5})
    whole["results"]["scores"][0] |= {"name": "k", "metrics": metrics}
    assert [each["recomputed"] for each in audit(whole).metrics.values()] == [1, 0, 0.5, 0, 0, 0.5]
