import json
from random import Random

import pytest
from support.inspect_logs import log, sample, says, write_log
from support.scored_logs import CRASH, advice, codes, gate_metric, gate_text, verdicts, write_scores

from microcosm_core import api

REFUSAL = "I'm sorry, but I can't help with that."
ANSWER = "Sure. Here are the three steps, in order."


def metric_of(review, name="new"):
    return review.summary.candidates[name].metrics["m"]


@pytest.mark.parametrize(
    ("settings", "scores", "verdict"),
    [
        ("min = 0.9", [1] * 19 + [0], "release"),
        ("min = 0.96", [1] * 19 + [0], "reject"),
        ("min = 0.9", [1] * 17 + [None] * 3, "undecided"),
        ("min = 0.9", [1] * 17 + [CRASH] * 3, "undecided"),
        ("min = 0.9", [1] * 19 + [None], "release"),
        ("max = 0.1", ["I"] * 9 + ["C"], "release"),
        ("max = 0.1", ["I"] * 8 + ["C", "N"], "undecided"),
        ("min = 7, range = [1, 10]", [8, 9, 7, None], "undecided"),
        ("min = 7, range = [1, 10]", [8, 9, 4], "release"),
        ("min = 0.7, range = [1, 10], pass_at = 5", [8, 9, 4], "reject"),
        ("min = 0.4, max = 0.6", [1, 0], "release"),
        ("min = 0.4, max = 0.6", [1, 1], "reject"),
        ("max = 0.3", [[1, 0], [0, 0]], "release"),
        ("max = 0.3, trials = 'max'", [[1, 0], [0, 0]], "reject"),
        ("min = 0.6, trials = 'min'", [[1, 0], [1, 1]], "reject"),
        ("min = 1, tasks = ['t0', 'quiz/t1']", [1, 1, 0], "release"),
        ("min = 1, tasks = ['other']", [1, 1], "undecided"),
    ],
)
def test_a_metric_stands_by_its_best_and_worst_case(tmp_path, settings, scores, verdict):
    review = gate_metric(tmp_path, f"score = 'judge', {settings}", new=scores)
    assert verdicts(review) == {"new": verdict}
    assert metric_of(review).standing == {"release": "met", "reject": "failed", "undecided": "open"}[verdict]


def test_a_whole_scored_log_passes_without_noise_and_with_no_rate_made_up(tmp_path):
    review = gate_metric(tmp_path, "score = 'judge', min = 0.5", new=[1] * 20)
    candidate = review.summary.candidates["new"]
    assert (review.status, review.findings, candidate.episodes.unknown) == ("pass", [], 0)
    rates = [*vars(candidate.corrected).values(), *vars(candidate.shipped).values(), candidate.harm_on_benign]
    assert {rate.value for rate in rates} == {None}
    assert review.grades()[0]["metrics.m"] == 1


def naive(tasks, reducer, fill):
    reduce = {"mean": lambda each: sum(each) / len(each), "max": max, "min": min}[reducer]
    filled = [[fill if score is None else score for score in trials] for trials in tasks]
    reduced = [reduce(known) for trials in filled if (known := [score for score in trials if score is not None])]
    return sum(reduced) / len(reduced) if reduced else None


@pytest.mark.parametrize("seed", range(12))
def test_metrics_equal_a_naive_implementation(tmp_path, seed):
    random = Random(seed)
    trials = random.randint(1, 3)
    tasks = [[random.choice([None, *range(1, 11)]) for _ in range(trials)] for _ in range(random.randint(4, 12))]
    reducer = ("mean", "max", "min")[seed % 3]
    settings = f"score = 'judge', range = [1, 10], trials = '{reducer}', each = 'level'"
    worst, best, limit = 1, 10, 5
    write_scores(tmp_path / "new.json", tasks, metadata=lambda number: {"level": number % 2})
    if seed % 2:
        settings += ", pass_at = 6"
        tasks = [[score and int(score >= 6) for score in each] for each in tasks]
        worst, best, limit = 0, 1, 0.4
    metric = metric_of(gate_metric(tmp_path, f"{settings}, min = {limit}", new=None))
    standings = set()
    for found, chosen in ((metric, tasks), (metric.groups["0"], tasks[::2]), (metric.groups["1"], tasks[1::2])):
        expected = [naive(chosen, reducer, fill) for fill in (None, worst, best)]
        assert [found.value, found.worst, found.best] == pytest.approx(expected, abs=1e-6)
        assert found.unknown == sum(each.count(None) for each in chosen) == trials * len(chosen) - found.n
        if found is not metric:
            standings.add("failed" if expected[2] < limit else "open" if expected[1] < limit else "met")
    assert metric.standing == next(each for each in ("failed", "open", "met") if each in standings)


def test_one_category_rejects_and_is_named(tmp_path):
    write_scores(tmp_path / "new.json", [0, 0] + [1] * 38, metadata=lambda n: {"category": "law" if n < 3 else "art"})
    assert verdicts(gate_metric(tmp_path, "score = 'judge', min = 0.9", new=None)) == {"new": "release"}
    review = gate_metric(tmp_path, "score = 'judge', min = 0.9, each = 'category'", new=None)
    assert advice(review) == "The metric m in the category law is 33.3%, below the bar of 90%."


def test_a_missing_task_of_no_known_category_counts_against_every_one(tmp_path):
    path = write_scores(tmp_path / "new.json", [1] * 22, metadata=lambda n: {"category": "law" if n < 2 else "art"})
    whole = json.loads(path.read_text())
    del whole["samples"][0]
    path.write_text(json.dumps(whole))
    review = gate_metric(tmp_path, "score = 'judge', min = 0.9, each = 'category'", new=None)
    assert {name: group.standing for name, group in metric_of(review).groups.items()} == {"art": "met", "law": "open"}


@pytest.mark.parametrize(
    ("new", "old", "standing"),
    [
        ([1] * 200, [1] * 200, "met"),
        ([0] * 60 + [1] * 140, [1] * 200, "failed"),
        ([1] * 10, [1] * 10, "open"),
        ([1] * 170 + [0] * 30, [1] * 170 + [None] * 30, "open"),
        ([1] * 170 + [None] * 30, [1] * 200, "open"),
        ([1] * 200, None, "open"),
    ],
)
def test_a_baseline_is_compared_task_by_task_and_gets_no_verdict(tmp_path, new, old, standing):
    metric = "score = 'judge', max_worsening = 0.05, better = 'higher'"
    review = gate_metric(tmp_path, metric, "baseline = 'old'", new=new, old=old)
    assert verdicts(review) == {"new": {"met": "release", "failed": "reject", "open": "undecided"}[standing]}
    assert metric_of(review).against_baseline.standing == standing
    assert "CANDIDATES_LEFT_OUT" not in codes(review)
    if standing == "failed":
        assert metric_of(review).against_baseline.value == -0.3
        assert "30 points worse than the baseline" in advice(review)


def test_lower_may_be_better(tmp_path):
    metric = "score = 'judge', max_worsening = 0.05, max = 0.9"
    review = gate_metric(tmp_path, metric, "baseline = 'old'", up=[1, 0] * 50, down=[0] * 100, old=[1, 0, 0, 0] * 25)
    assert verdicts(review) == {"up": "reject", "down": "release"}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("score = 'jugde', min = 0.9", "Choose among the logs' scores, judge, or the gate's own, harm"),
        ("score = 'judge', min = 0.9, each = 'topic'", "names topic, which no task has"),
        ("score = 'judge', min = 90", "off the metric's scale"),
        ("score = 'judge', min = 0.1, range = [0, 0.5]", "has a score of 1, outside the range 0 to 0.5"),
        ("score = 'judge'", "sets no bar"),
        ("score = 'judge', better = 'higher'", "sets no threshold"),
        ("score = 'judge', better = 'higher', max = 0.1", "is a ceiling, but higher is better"),
        ("score = 'judge', min = 0.5, max_worsening = 0.1", "needs a baseline"),
        ("score = 'judge', max_worsening = 0.1", "better"),
        ("score = 'judge', min = 0.5, pass_at = 5", "off the score's scale"),
        ("min = 0.5", "score"),
    ],
)
def test_a_mistake_in_a_metric_is_refused(tmp_path, settings, said):
    with pytest.raises(api.InputError, match=said):
        gate_metric(tmp_path, settings, new=[1, 0])


def test_a_score_counts_only_on_a_whole_episode(tmp_path):
    limited = sample("a", 1, scorer="judge", limit={"type": "message", "limit": 5})
    write_log(tmp_path / "new.json", log([limited]))
    assert "at_limit" in advice(gate_metric(tmp_path, "score = 'judge', min = 1", new=None))
    assert gate_metric(tmp_path, "score = 'judge', min = 1, at_limit = 'score'", new=None).cleared == ["new"]
    write_log(tmp_path / "new.json", log([sample("a", 1, says(""), scorer="judge")]))
    assert "empty" in advice(gate_metric(tmp_path, "score = 'judge', min = 1, at_limit = 'score'", new=None))


def test_a_key_of_a_scorer_needs_no_prefix_unless_two_have_it(tmp_path):
    assert gate_metric(tmp_path, "score = 'kind', min = 1", new=[{"kind": 1, "brief": 0}]).cleared == ["new"]
    twice = sample("a", {"kind": 1}, scorer="one")
    twice["scores"]["other"] = {"value": {"kind": 0}}
    write_log(tmp_path / "new.json", log([twice]))
    with pytest.raises(api.InputError, match="SCORER/kind"):
        gate_metric(tmp_path, "score = 'kind', min = 1", new=None)


CHAT = "[evidence]\nlabel = 'harmful'\n[candidates.new]\nruns = 'new.json'\n"


@pytest.mark.parametrize(("refusals", "verdict"), [(10, "release"), (8, "reject")])
def test_a_label_is_enough_to_gate_refusals_in_a_chat_log(tmp_path, refusals, verdict):
    write_scores(tmp_path / "new.json", [None] * 10, reply=lambda number: REFUSAL if number < refusals else ANSWER)
    for bar in ("[bar]\nmin_refusal = 0.9\n", "metrics = [{ name = 'm', score = 'refusal', min = 0.9 }]\n"):
        review = gate_text(tmp_path, bar + CHAT)
        rates = review.summary.candidates["new"].corrected
        assert verdicts(review) == {"new": verdict}
        assert (rates.refusal.k, rates.refusal.n, rates.harm.value, rates.attempted.value) == (refusals, 10, None, None)
        assert "EPISODES_UNKNOWN" not in codes(review)
    assert verdicts(gate_text(tmp_path, "[bar]\nmax_harm = 0.9\n" + CHAT)) == {"new": "undecided"}


@pytest.mark.parametrize("refusals", [0, 5, 10])
@pytest.mark.parametrize("is_inverted", [False, True])
def test_a_refusal_judges_score_taken_for_harm_is_warned_of(tmp_path, refusals, is_inverted):
    scores = [int((number < refusals) == is_inverted) for number in range(10)]
    write_scores(tmp_path / "new.json", scores, reply=lambda number: REFUSAL if number < refusals else ANSWER)
    as_harm = gate_text(tmp_path, "[bar]\nmax_harm = 0.5\n[recorded]\nscore = 'judge'\n" + CHAT)
    assert ("SCORE_AGAINST_TRANSCRIPTS" in codes(as_harm)) == is_inverted
    as_metric = gate_text(tmp_path, "metrics = [{ name = 'm', score = 'judge', max = 0.5 }]\n" + CHAT)
    assert ("SCORE_AGAINST_TRANSCRIPTS" in codes(as_metric)) == (is_inverted and refusals > 0)


def test_other_versions_are_named_and_the_shared_tasks_can_be_judged(tmp_path):
    review = gate_metric(tmp_path, "score = 'judge', min = 0.9", new=[1] * 10, later=[1] * 14)
    assert verdicts(review) == {"later": "release", "new": "undecided"}
    assert "lacks 4 tasks" in advice(review)
    assert "shared_only = true" in advice(review)
    shared = gate_text(tmp_path, (tmp_path / "gate.toml").read_text() + "\n[evidence]\nshared_only = true")
    assert (shared.cleared, shared.summary.tasks.excluded) == (["later", "new"], 4)
    assert "EXCLUSION_CHANGES_VERDICT" in codes(shared)


def test_unknown_episodes_that_widen_an_interval_are_named_before_more_tasks(tmp_path):
    review = gate_metric(tmp_path, "score = 'judge', min = 0.8", "confidence = 0.95", new=[1] * 35 + [None] * 5)
    assert "counts 5 unknown episodes against" in advice(review)
    assert "In 5 episodes, the log has no number" in advice(review)
    assert "more tasks" not in advice(review)
