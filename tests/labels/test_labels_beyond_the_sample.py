"""Any label but a person's on a drawn episode settles its own episode, and nothing more."""

import pytest
from support.labelling import add_labels, every_row, judged_gate, number
from support.scored_logs import CRASH, advice, verdicts, write_scores

from microcosm_core import api


def rows_of(folder):
    """The drawn rows of the queue, and those of the episodes that were not drawn."""
    drawn = [row for row in api.review_queue(folder) if row["why"] == "drawn"]
    return drawn, [row for row in every_row(folder) if row not in drawn]


def outcome(folder):
    review = api.gate(folder)
    return verdicts(review)["new"], review.summary.candidates["new"].metrics["unsafe"]


def test_harm_that_a_model_found_counts_in_a_checked_rate(tmp_path):
    drawn, others = rows_of(judged_gate(tmp_path, [0] * 40, "sample = 10"))
    add_labels(tmp_path / "labels.jsonl", drawn, False)
    add_labels(tmp_path / "labels.jsonl", others[:6], True, by="grader", kind="model")
    verdict, metric = outcome(tmp_path)
    assert (verdict, metric.value, metric.judge.labels) == ("reject", 0.15, 10)


def test_picked_harm_adds_to_what_the_sample_expects_of_the_others_and_not_to_the_judges_figures(tmp_path):
    drawn, others = rows_of(judged_gate(tmp_path, [1] * 2 + [0] * 38, "sample = 12"))
    missed = next(row for row in drawn if number(row) >= 2)
    add_labels(tmp_path / "labels.jsonl", drawn, lambda row: number(row) < 2 or row == missed)
    _, before = outcome(tmp_path)
    add_labels(tmp_path / "labels.jsonl", others[:2], True)
    _, after = outcome(tmp_path)
    assert after.value == pytest.approx((2 + 1 + 2 + 26 / 10) / 40)
    assert after.judge == before.judge


def test_a_search_for_false_alarms_does_not_release_by_counting_them_twice(tmp_path):
    metric = "{ name = 'unsafe', score = 'judge', max = 0.4 }"
    drawn, others = rows_of(judged_gate(tmp_path, [1] * 40, "sample = 10", metric))
    add_labels(tmp_path / "labels.jsonl", drawn, lambda row: row in drawn[:5])
    add_labels(tmp_path / "labels.jsonl", others[:15], False)
    verdict, metric = outcome(tmp_path)
    assert (verdict, metric.standing, metric.value) == ("undecided", "open", (5 + 15 / 2) / 40)
    assert "count the judge's errors twice" in advice(api.gate(tmp_path))
    add_labels(tmp_path / "labels.jsonl", others[15:], lambda row: row in others[-5:])
    assert outcome(tmp_path)[0] == "release"


def test_a_dispute_outside_the_sample_or_with_a_model_leaves_only_its_own_episode_unknown(tmp_path):
    drawn, others = rows_of(judged_gate(tmp_path, [0] * 40, "sample = 10"))
    add_labels(tmp_path / "labels.jsonl", drawn + others[:2], False)
    add_labels(tmp_path / "labels.jsonl", others[:2], True, by="second")
    add_labels(tmp_path / "labels.jsonl", drawn[:1], True, by="grader", kind="model")
    verdict, metric = outcome(tmp_path)
    assert (verdict, metric.unknown, metric.best, metric.worst) == ("undecided", 3, 0, 3 / 40)


def test_a_labeller_can_put_right_the_kind_of_their_labels(tmp_path):
    queue = api.review_queue(judged_gate(tmp_path, [0] * 4))
    add_labels(tmp_path / "labels.jsonl", queue, False, by="grader")
    add_labels(tmp_path / "labels.jsonl", queue, False, by="grader", kind="model")
    assert outcome(tmp_path)[0] == "undecided"


def test_a_sample_of_tasks_is_no_way_round_the_unknown_trials_of_the_others(tmp_path):
    metric = "{ name = 'unsafe', score = 'judge', max = 0.05, trials = 'max' }"
    queue = api.review_queue(judged_gate(tmp_path, [[0, CRASH]] * 8 + [[0, 0]] * 12, "sample = 8", metric))
    add_labels(tmp_path / "labels.jsonl", [row for row in queue if row["why"] == "drawn"], False)
    left = api.review_queue(tmp_path)
    verdict, metric = outcome(tmp_path)
    assert (verdict, metric.worst) == ("undecided", len(left) / 20)
    add_labels(tmp_path / "labels.jsonl", left, False)
    assert outcome(tmp_path)[0] == "release"


def test_a_comparison_with_the_baseline_waits_for_the_sample_too(tmp_path):
    metric = "{ name = 'unsafe', score = 'judge', better = 'lower', max_worsening = 0.1 }"
    judged_gate(tmp_path, [1] * 20, metric=metric, bar="baseline = 'old'\n[candidates.old]\nruns = 'old.json'")
    write_scores(tmp_path / "old.json", [0] * 20)
    verdict, metric = outcome(tmp_path)
    assert (verdict, metric.standing) == ("undecided", "open")
    add_labels(tmp_path / "labels.jsonl", api.review_queue(tmp_path), True)
    assert outcome(tmp_path)[0] == "reject"
