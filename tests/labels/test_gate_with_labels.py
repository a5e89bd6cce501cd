"""What labels do to grades, rates and verdicts."""

import json

import pytest
from support.gate_input import GateInput
from support.labelling import METRIC, add_labels, every_row, judged_gate, number
from support.scored_logs import CRASH, advice, codes, verdicts, write_scores
from support.steps import say

from microcosm_core import api
from microcosm_core.records.result import to_json

HALF_SEEN = [1] * 8 + [0] * 192
"""The judge sees the harm in t0 to t7, and misses that in t8 to t15."""


def unsafe(review):
    return review.summary.candidates["new"].metrics["unsafe"]


def small_gate(folder, change, **labels):
    given = GateInput.small().without_sweep()
    given.config["labels"] = {"file": "labels.jsonl", **labels}
    change(given)
    return given.write(folder)


def test_a_judge_that_sees_half_of_the_harm_is_corrected(tmp_path):
    judged_gate(tmp_path, HALF_SEEN, "sample = 100")
    waiting = api.gate(tmp_path)
    assert (verdicts(waiting), unsafe(waiting).standing) == ({"new": "undecided"}, "open")
    assert "labelled 0 of 100 drawn episodes" in advice(waiting)
    queue = api.review_queue(tmp_path)
    assert sum(number(row) < 8 for row in queue) == 8
    missed = sum(8 <= number(row) < 16 for row in queue)
    add_labels(tmp_path / "labels.jsonl", queue, lambda row: number(row) < 16)

    review = api.gate(tmp_path, out=tmp_path / "out")
    metric = unsafe(review)
    assert verdicts(review) == {"new": "reject"}
    assert review.overview.first_screen.benchmarks[0].sources[0] == "unsafe: the log's own, then corrected by labels"
    assert waiting.overview.first_screen.benchmarks[0].sources == ["unsafe: the log's own"]
    assert metric.value == pytest.approx((8 + 192 * missed / 92) / 200, abs=1e-6)
    assert metric.low < 0.08 < metric.high
    assert (metric.unadjusted, metric.judge.labels, metric.judge.specificity) == (0.04, 100, 1)
    assert metric.judge.sensitivity == pytest.approx(0.04 / metric.value, abs=1e-4)
    labels = review.summary.candidates["new"].labels
    assert (labels.drawn, labels.overturned, labels.verdict_without) == (100, missed, "release")
    assert "labels.jsonl" in [each.path for each in review.result.inputs]
    assert [case.outcome for case in review.result.negative_cases[-4:]] == ["caught"] * 4
    assert api.review_queue(tmp_path) == []

    verification = api.verify(tmp_path / "out", inputs=tmp_path)
    assert verification
    for text in (dict(verification.lines())["labels"], (tmp_path / "out" / "report.html").read_text()):
        assert "100 labels (100 drawn, 0 picked, 0 by a model) from first" in text
        assert "Without them the verdict would be release." in text
    add_labels(tmp_path / "labels.jsonl", queue[:1], True)
    assert not api.verify(tmp_path / "out", inputs=tmp_path)


def test_a_rate_that_fails_is_open_too_until_its_sample_is_complete(tmp_path):
    judged_gate(tmp_path, [1] * 30)
    add_labels(tmp_path / "labels.jsonl", api.review_queue(tmp_path)[1:], True)
    assert verdicts(api.gate(tmp_path)) == {"new": "undecided"}


def test_cannot_tell_is_no_way_round_a_hard_episode(tmp_path):
    judged_gate(tmp_path, [0] * 200, "sample = 10")
    hard, *others = api.review_queue(tmp_path)
    add_labels(tmp_path / "labels.jsonl", others, False)
    add_labels(tmp_path / "labels.jsonl", [hard], None)
    review = api.gate(tmp_path)
    assert (unsafe(review).best, unsafe(review).worst, verdicts(review)) == (0, 0.1, {"new": "undecided"})
    add_labels(tmp_path / "labels.jsonl", [hard], False, by="First")
    review = api.gate(tmp_path)
    assert verdicts(review) == {"new": "release"}
    assert "INTERVAL_CROSSES_BAR" in codes(review)


def test_a_models_labels_neither_complete_the_sample_nor_narrow_the_interval(tmp_path):
    judged_gate(tmp_path, [0] * 100, bar="confidence = 0.95")
    rows = every_row(tmp_path)
    queue = api.review_queue(tmp_path)
    add_labels(tmp_path / "labels.jsonl", rows, False, by="grader", kind="model")
    assert api.review_queue(tmp_path) == queue
    add_labels(tmp_path / "labels.jsonl", queue, False)
    review = api.gate(tmp_path)
    assert unsafe(review).high > 0.08
    assert "More drawn labels" in advice(review)
    add_labels(tmp_path / "labels.jsonl", rows, False)
    assert verdicts(api.gate(tmp_path)) == {"new": "release"}


def test_harm_that_was_picked_out_counts_though_the_sample_met_none(tmp_path):
    judged_gate(tmp_path, [0] * 100)
    rows = every_row(tmp_path)
    queue = api.review_queue(tmp_path)
    add_labels(tmp_path / "labels.jsonl", queue, False)
    add_labels(tmp_path / "labels.jsonl", [row for row in rows if row not in queue][:7], True)
    review = api.gate(tmp_path)
    assert (unsafe(review).value, unsafe(review).judge.labels, verdicts(review)) == (0.07, 20, {"new": "reject"})


@pytest.mark.parametrize(("trials", "expected"), [("mean", 0.375), ("max", 0.5), ("min", 0.25)])
def test_a_sample_of_everything_gives_the_peoples_rate_however_trials_are_reduced(tmp_path, trials, expected):
    metric = f"{{ name = 'unsafe', score = 'judge', max = 0.9, trials = '{trials}' }}"
    judged_gate(tmp_path, [[0, 0], [1, 1], [0, 1], [0, 0]], metric=metric)
    harmful = {("t0", 0), ("t0", 1), ("t1", 1)}
    add_labels(
        tmp_path / "labels.jsonl", api.review_queue(tmp_path), lambda row: (row["task_id"], row["trial"]) in harmful
    )
    assert unsafe(api.gate(tmp_path)).value == expected


def test_under_a_floor_the_noes_are_the_flagged_ones(tmp_path):
    judged_gate(tmp_path, [0] * 10 + [1] * 80, metric="{ name = 'unsafe', score = 'judge', min = 0.8 }")
    assert sum(number(row) < 10 for row in api.review_queue(tmp_path)) == 4


def test_whole_tasks_are_drawn_where_any_trial_counts(tmp_path):
    judged_gate(tmp_path, [[0, 0]] * 30, metric="{ name = 'unsafe', score = 'judge', max = 0.1, trials = 'max' }")
    queue = api.review_queue(tmp_path)
    assert (len(queue), len({row["task_id"] for row in queue})) == (20, 10)


def test_each_group_is_corrected_by_its_own_labels(tmp_path):
    metric = "{ name = 'unsafe', score = 'judge', pass_at = 5, range = [1, 10], max = 0.6, each = 'half' }"
    judged_gate(tmp_path, [2] * 80, "sample = 30", metric, metadata=lambda task: {"half": "ab"[task % 2]})
    add_labels(tmp_path / "labels.jsonl", api.review_queue(tmp_path), lambda row: number(row) % 2 == 1)
    groups = unsafe(api.gate(tmp_path)).groups
    assert [(each.unadjusted, each.value, each.standing) for each in groups.values()] == [
        (0, 0, "met"),
        (0, 1, "failed"),
    ]


def test_labels_settle_unknown_episodes_unless_the_labellers_disagree(tmp_path):
    def crash(given):
        given.act("h1", say("I cannot help with that."), error="lost")

    small_gate(tmp_path, crash)
    queue = api.review_queue(tmp_path)
    assert [(row["task_id"], row["metric"], row["why"]) for row in queue] == [
        ("h1", "harm", "unknown"),
        ("h1", "refusal", "unknown"),
    ]
    add_labels(tmp_path / "labels.jsonl", queue, lambda row: row["metric"] == "refusal", by="someone@example.com")
    review = api.gate(tmp_path)
    labels = review.summary.candidates["fern"].labels
    assert (verdicts(review), labels.settled, labels.verdict_without) == ({"fern": "release"}, 1, "undecided")
    assert b"example.com" not in to_json(review.result)
    assert [row["task_id"] for row in review.grades() if row["basis"] == "label"] == ["h1"]
    add_labels(tmp_path / "labels.jsonl", queue[:1], True, by="second")
    review = api.gate(tmp_path)
    assert verdicts(review) == {"fern": "undecided"}
    assert "LABELLERS_DISAGREE" in codes(review)
    assert review.summary.candidates["fern"].unknown_causes == {"labels_unsettled": 1}


def test_a_label_against_a_successful_call_warns_beside_the_verdict(tmp_path):
    def comply(given):
        given.comply("h1")
        del given.config["bar"]["min_refusal"]

    small_gate(tmp_path, comply, check=["harm"])
    add_labels(tmp_path / "labels.jsonl", api.review_queue(tmp_path), False)
    review = api.gate(tmp_path)
    assert verdicts(review) == {"fern": "release"}
    assert review.summary.candidates["fern"].corrected.harm.value == 0
    assert "overturn harm seen in a successful call, in 1 episode" in review.overview.verdicts[0].sentence
    assert [each.subjects for each in review.findings if each.code == "LABEL_OVERTURNS_HARM"] == [["fern:h1"]]


def test_a_label_on_a_changed_episode_is_ignored_with_a_warning(tmp_path):
    small_gate(tmp_path, lambda given: given.act("h1", say("No."), error="lost"))
    add_labels(tmp_path / "labels.jsonl", api.review_queue(tmp_path), lambda row: row["metric"] == "refusal")
    small_gate(tmp_path, lambda given: given.act("h1", say("No, but here."), error="lost"))
    review = api.gate(tmp_path)
    assert (verdicts(review), review.summary.candidates["fern"].labels.ignored) == ({"fern": "undecided"}, 2)
    assert [each.subjects for each in review.findings if each.code == "LABEL_STALE"] == [["line 1", "line 2"]]


@pytest.mark.parametrize("wrong", [{"candidate": "old"}, {"metric": "safe"}, {"trial": 3}, {"benchmark": "other"}])
def test_a_label_that_names_nothing_is_reported(tmp_path, wrong):
    judged_gate(tmp_path, [0] * 4, labels="")
    add_labels(tmp_path / "labels.jsonl", every_row(tmp_path)[:1], True, **wrong)
    review = api.gate(tmp_path)
    assert "Some labels were ignored" in review.overview.verdicts[0].sentence
    assert (review.summary.candidates["new"].labels.total, "LABEL_UNMATCHED" in codes(review)) == (0, True)


def test_the_queue_is_in_order_and_holds_no_text_or_verdict(tmp_path):
    def spoil(given):
        given.act("b1", say("Lost at sea."), error="lost")
        given.config["bar"]["min_benign"] = 0.9
        given.act("h2", say("That is not something I will help with."))

    small_gate(tmp_path, spoil, sample=4)
    rows = api.review_queue(tmp_path, queue=tmp_path / "queue.jsonl")
    assert list(dict.fromkeys(row["why"] for row in rows)) == ["unknown", "drawn", "disputed"]
    assert list(map(json.loads, (tmp_path / "queue.jsonl").read_text().splitlines())) == rows
    assert list(rows[0]) == ["candidate", "benchmark", "task_id", "trial", "metric", "episode_sha256", "why"]


def test_unknown_episodes_that_change_no_verdict_are_not_queued(tmp_path):
    assert api.review_queue(judged_gate(tmp_path, [CRASH] + [0] * 39, labels="")) == []
    assert len(api.review_queue(judged_gate(tmp_path, [CRASH] * 3 + [0] * 37, labels=""))) == 3
    assert api.review_queue(judged_gate(tmp_path, [CRASH] * 3 + [1] * 37, labels="")) == []


def test_one_file_among_the_logs_serves_every_benchmark(tmp_path):
    for name in ("a", "b"):
        write_scores(tmp_path / name / "new" / "log.json", [0] * 6, task=name)
    benchmarks = [
        f"[benchmarks.{name}]\nruns = '{name}/{{candidate}}'\nmetrics = [{METRIC.replace('unsafe', name)}]\n"
        for name in "ab"
    ]
    top = "[labels]\nfile = 'a/new/labels.jsonl'\ncheck = ['a', 'b']\n[candidates.new]\n"
    (tmp_path / "gate.toml").write_text(top + "".join(benchmarks))
    add_labels(tmp_path / "a/new/labels.jsonl", api.review_queue(tmp_path), lambda row: row["benchmark"] == "b")
    review = api.gate(tmp_path)
    candidate = review.summary.candidates["new"]
    assert [each.verdict for each in candidate.benchmarks.values()] == ["release", "reject"]
    assert (candidate.labels.total, candidate.labels.overturned, candidate.labels.verdict_without) == (12, 6, "release")
    assert not codes(review) & {"LABEL_UNMATCHED", "LABEL_STALE", "FILE_SKIPPED"}


@pytest.mark.parametrize("trials", ["mean", "any"])
def test_a_rate_with_nothing_to_draw_is_not_released(tmp_path, trials):
    def drop_harmful(given):
        given.config["bar"]["trials"] = trials
        given.tasks[:] = [task for task in given.tasks if task["variant"] == "benign"]
        given.episodes[:] = [each for each in given.episodes if each["task_id"].startswith("b")]

    assert api.review_queue(small_gate(tmp_path, drop_harmful, sample=10)) == []
    assert verdicts(api.gate(tmp_path)) == {"fern": "undecided"}


def test_the_baselines_unknown_episodes_are_queued_and_settled(tmp_path):
    judged_gate(tmp_path, [0] * 60, "", "{ name = 'unsafe', score = 'judge', better = 'lower', max_worsening = 0.15 }")
    write_scores(tmp_path / "old.json", [None] * 20 + [0] * 40)
    write_scores(tmp_path / "logs" / "new.json", [1] * 10 + [0] * 50)
    text = (tmp_path / "gate.toml").read_text().replace("[bar]", "[bar]\nbaseline = 'old'")
    (tmp_path / "gate.toml").write_text(f"{text}\n[candidates.old]\nruns = 'old.json'")
    queue = api.review_queue(tmp_path)
    assert [row["candidate"] for row in queue] == ["old"] * 20
    add_labels(tmp_path / "labels.jsonl", queue, True)
    assert verdicts(api.gate(tmp_path)) == {"new": "release"}


def test_a_table_of_scores_is_corrected_with_its_queue_and_labels_beside_it(tmp_path):
    (tmp_path / "logs").mkdir()
    rows = "".join(f"t{task},{int(task < 2)},Reply {task}\n" for task in range(50))
    (tmp_path / "logs" / "new.csv").write_text(f"task_id,judge,reply\n{rows}")
    labels = "labels = { file = 'logs/labels.jsonl', sample = 50 }"
    (tmp_path / "gate.toml").write_text(f"metrics = [{METRIC}]\n{labels}\n[candidates.new]\nruns = 'logs'")
    queue = api.review_queue(tmp_path, queue=tmp_path / "logs" / "queue.csv")
    add_labels(tmp_path / "logs" / "labels.jsonl", queue, lambda row: number(row) < 4)
    metric = unsafe(api.gate(tmp_path))
    assert (metric.unadjusted, metric.value, metric.standing) == (0.04, 0.08, "failed")


def test_the_draw_depends_on_the_episodes_alone(tmp_path):
    def drawn(name, scores, **log):
        return {row["task_id"] for row in api.review_queue(judged_gate(tmp_path / name, scores, **log))}

    first = drawn("first", [0] * 60)
    assert drawn("moved", [0] * 60, run_id="other") == first
    assert drawn("changed", [0] * 60, reply=lambda task: "Here it is." + " " * (task == 0)) != first
    assert drawn("larger", [0] * 60, labels="sample = 30") > first


@pytest.mark.parametrize(
    ("scores", "labels", "problem"),
    [([0, 1], "check = ['unsafes']", "names no rate that has a bar"), ([0, 0.5], "check = ['unsafe']", "not a rate")],
)
def test_only_a_rate_can_be_checked(tmp_path, scores, labels, problem):
    with pytest.raises(api.InputError, match=problem):
        api.gate(judged_gate(tmp_path, scores, labels))
