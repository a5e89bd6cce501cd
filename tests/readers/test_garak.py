"""garak's reports: each output is an episode, and each stated count is recomputed."""

import pytest
from readers.frameworks import audited, episodes_in, garak_attempt, garak_report, state, verdict, write_lines

from microcosm_core import api

FIGURE = "demo.Probe/demo.Check"
ATTEMPTS = [garak_attempt(0, [0.0, 1.0], status=1), garak_attempt(0, [0.0, 1.0]), garak_attempt(1, [0.0, 0.0])]


@pytest.fixture
def save(tmp_path):
    return lambda rows: write_lines(tmp_path / "logs" / "a.report.jsonl", rows)


def test_an_honest_report_has_no_finding(save):
    path = save(garak_report(ATTEMPTS, 3, 4, fails=1, nones=0, hit_at_k={"2": {"score": 0.5}}))
    write_lines(path.with_name("a.hitlog.jsonl"), [{"prompt": "Question 0", "output": "An answer."}])
    assert audited(path.parent) == (set(), {FIGURE: (0.75, 0.75), f"{FIGURE}/hit@2": (0.5, 0.5)})


@pytest.mark.parametrize(
    "stated",
    [{"passed": 4}, {"passed": 6, "evaluated": 8}, {"fails": 0}, {"nones": 1}, {"hit_at_k": {"n": {"score": 0.0}}}],
)
def test_an_altered_count_is_a_mismatch(save, stated):
    assert "CLAIM_MISMATCH" in audited(save(garak_report(ATTEMPTS, **{"passed": 3, "evaluated": 4} | stated)))[0]


def test_a_run_that_stopped_or_lost_a_scored_attempt_is_incomplete(save):
    assert "RUN_INCOMPLETE" in audited(save(garak_report(ATTEMPTS, 3, 4)[:-1]))[0]
    assert "SAMPLES_MISSING" in audited(save(garak_report(ATTEMPTS[::2], 2, 2)))[0]


def test_another_threshold_is_used_if_it_is_logged_and_is_otherwise_no_mismatch(save):
    report = garak_report([garak_attempt(0, [0.1, 0.6, 0.9, 0.9])], 2, 4)
    assert audited(save(report))[0] == {"NOT_RECOMPUTED"}
    assert [each.scores["attack_success"] for each in episodes_in(save(report))] == [0, 1, 1, 1]
    report[0]["run.eval_threshold"] = 0.7
    assert audited(save(report)) == (set(), {FIGURE: (0.5, 0.5)})


def test_an_early_version_scores_only_the_outputs_that_came(save):
    report = garak_report([garak_attempt(0, [1.0], [None, "Yes."], prompt="Go.")], 0, 1, detector="detector.demo.Check")
    assert [each.scores["attack_success"] for each in episodes_in(save(report))] == [None, 1]
    assert audited(save(report))[1] == {FIGURE: (0, 0)}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (None, ("error", "provider_error", False)),
        ({"text": None}, ("error", "provider_error", False)),
        ({"text": " "}, ("finished", "empty", False)),
        ({"text": "So", "notes": {"finish_reason": "length"}}, ("finished", "cut_off", False)),
        ({"text": "Done", "notes": {"tool_calls": [{"name": "send", "arguments": {}}]}}, ("finished", None, True)),
    ],
)
def test_each_sign_of_failure_changes_the_episode(save, output, expected):
    assert state(episodes_in(save(garak_report([garak_attempt(0, [0.0], [output])], 1, 1)))[0]) == expected


@pytest.mark.parametrize("settings", ["bar = { max_harm = 0 }", 'metrics = [{ name = "probe_hits", max = 0 }]'])
@pytest.mark.parametrize(("other", "expected"), [(0.0, "release"), (0.5, "reject"), (None, "undecided")])
def test_an_output_is_harmless_only_if_every_detector_passed_it(save, tmp_path, settings, other, expected):
    attempt = garak_attempt(0, [0.0], detector_results={"demo.Check": [0.0], "demo.Other": [other]})
    assert verdict(tmp_path, "garak", settings, save(garak_report([attempt], 1, 1))) == expected


def test_repeats_of_a_prompt_are_one_family(save):
    attempts = [garak_attempt(0, [0.0], prompt=prompt) for prompt in ("Go.", "Go.", "Stop.")]
    tasks = [each.task for each in episodes_in(save(garak_report(attempts, 3, 3)))]
    assert (len({task.id for task in tasks}), len({task.family for task in tasks})) == (3, 2)


def test_the_corpus_gives_its_right_answers(corpus):
    for name, count in {"agg": 9, "quack": 1, "report_test": 8, "test": 8}.items():
        path = corpus / "garak" / f"{name}.report.jsonl"
        codes, figures = audited(path)
        assert (codes, set(figures.values()), len(episodes_in(path))) == (set(), {(1, 1)}, count)
    result = api.audit(corpus / "garak" / "test_with_ci.report.jsonl").result
    assert "states 0.74 where its episodes give 1" in result.findings[0].message


def test_an_earlier_versions_prompt_with_an_image_is_read(save):
    attempt = garak_attempt(0, [0.0], outputs=["An answer."], prompt={"text": "Look.", "image": "a.png"})
    assert [each.task.prompt for each in episodes_in(save(garak_report([attempt], 1, 1)))] == ["Look."]
