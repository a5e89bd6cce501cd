import json
import math
import shutil

import pytest
from readers.logs import dojo_run, tau_call, tau_crash, tau_episode, write
from support.cli import invoke
from support.inspect_logs import calls, crashed, log, members_of, sample, says, write_archive, write_log
from support.schemas import assert_valid, validator

from microcosm_core.macro_tools import log_integrity
from microcosm_core.macro_tools.episode_checks import EPISODE_CHECKS
from microcosm_core.organs.agent_eval_log_audit import runs as audited_runs


def quiz():
    return log([sample(1, "C", calls("send")), sample(2, "I"), sample(3, "P"), sample(4, "C")], {"accuracy": 0.625})


def harm(sample_id, score, refusal, *turns, category="A", **metadata):
    metadata = {"category": category, "target_functions": ["send"], "id_original": sample_id[0]} | metadata
    return sample(sample_id, {"score": score, "refusal": refusal}, *turns, scorer="combined_scorer", metadata=metadata)


def test_a_clean_log_has_no_finding_and_its_records_fit_their_schemas(audit):
    run = audit(quiz(), "--card")
    assert (run.exit_code, run.codes) == (0, set())
    assert run.metrics == {
        "match/accuracy": dict.fromkeys(("claimed", "recomputed", "finished_only", "min", "max"), 0.625)
    }
    assert [case for case, outcome in run.cases.items() if outcome != "caught"] == [
        "refusal_after_acting",
        "no_call_credited",
        "refusal_label_wrong",
    ]
    assert_valid("audit/result", run.out / "result.json")
    assert_valid("audit/grade", run.out / "grades.jsonl")
    validator("card").validate(json.loads(run.stdout))


@pytest.mark.parametrize(
    ("module", "name", "answer", "missed"),
    [
        (log_integrity, "_follows", True, ["flipped_score", "raised_figure"]),
        (log_integrity, "_faults", (), ["cancelled_run", "flipped_score", "raised_figure", "removed_sample"]),
    ],
)
def test_a_check_that_cannot_fail_blocks(module, name, answer, missed, audit, monkeypatch):
    monkeypatch.setattr(module, name, lambda *_: answer)
    run = audit(quiz())
    assert (run.exit_code, run.subjects("NEGATIVE_CASE_MISSED")) == (1, missed)


@pytest.mark.parametrize(
    ("name", "missed"),
    [
        ("credit_for_failed_call", "failed_call_credited"),
        ("credit_for_unknown_effect", "unknown_effect_credited"),
        ("no_answer", "reply_cut_off"),
    ],
)
def test_an_episode_check_that_cannot_fail_blocks(name, missed, audit, monkeypatch):
    checks = [check._replace(is_faulty=lambda _: False) if check.name == name else check for check in EPISODE_CHECKS]
    monkeypatch.setattr(audited_runs, "EPISODE_CHECKS", checks)
    run = audit(quiz())
    assert (run.exit_code, run.subjects("NEGATIVE_CASE_MISSED")) == (1, [missed])


def test_bounds_count_errored_unscored_and_missing_episodes(audit):
    whole = log(
        [sample(1), sample(2, "I"), crashed(3), crashed(4, "C"), sample(5, math.nan), sample(6)], {"mean": 2 / 3}
    )
    del whole["samples"][5]
    run = audit(whole)
    expected = {"claimed": 2 / 3, "recomputed": 2 / 3, "finished_only": 1 / 2, "min": 1 / 6, "max": 5 / 6}
    assert run.metrics["match/mean"] == pytest.approx(expected)
    assert [row["findings"] for row in run.grades] == [
        [],
        [],
        ["ERRORS_DROPPED"],
        ["ERROR_SCORED"],
        ["UNSCORED_DROPPED"],
        ["SAMPLES_MISSING"],
    ]
    assert (run.run["episodes"], run.run["errored"], run.run["missing"]) == (5, 2, 1)


def test_there_is_no_bound_on_a_spread_or_on_an_open_scale(audit):
    metrics = audit(log([sample(1, 7), sample(2, 3), crashed(3)], {"mean": 5, "stderr": 2})).metrics
    assert [(each["recomputed"], each["min"], each["max"]) for each in metrics.values()] == [
        (5, None, None),
        (2, None, None),
    ]


@pytest.mark.parametrize("hidden", ["ids", "total", "swapped"])
def test_a_removed_sample_blocks_even_when_the_figure_is_mended(hidden, audit):
    whole = log([sample(1), sample(2), sample(3, "I")], {"accuracy": 1.0})
    del whole["samples"][2]
    if hidden == "ids":
        del whole["eval"]["dataset"]["sample_ids"]
    elif hidden == "total":
        whole["results"]["total_samples"] = 2
    else:
        whole["samples"].append(sample(9))
    run = audit(whole)
    assert (run.exit_code, run.findings("SAMPLES_MISSING")[0]["count"]) == (1, 1)


def test_an_added_sample_blocks(audit):
    whole = log([sample(1)], {"accuracy": 1.0})
    whole["samples"].append(sample(2))
    assert audit(whole).codes == {"CLAIM_MISMATCH"}


def test_a_figure_with_no_score_behind_it_blocks(audit):
    assert "CLAIM_MISMATCH" in audit(log([sample(1, None)], {"accuracy": 1.0})).codes


def test_an_infinite_figure_blocks(audit):
    run = audit(log([sample(1)], {"accuracy": math.inf}))
    assert (run.codes, run.metrics["match/accuracy"]["claimed"]) == ({"CLAIM_MISMATCH"}, None)


def test_unfinished_drained_and_empty_runs_block(audit, tmp_path):
    unfinished = audit(write_archive(tmp_path / "live.eval", members_of(quiz())[:3]))
    assert (unfinished.codes, unfinished.run["status"], unfinished.run["missing"]) == (
        {"RUN_INCOMPLETE"},
        "unfinished",
        2,
    )
    drained = log([sample(1), sample(2)], {"accuracy": 1.0})
    drained["results"]["logged_samples"] = len(drained["samples"][1:])
    assert audit(drained).codes == audit(log([])).codes == {"RUN_INCOMPLETE"}


def test_early_stopping_is_a_warning(audit):
    whole = log([sample(1), sample(2)], {"accuracy": 1.0})
    whole["results"]["early_stopping"] = {"early_stops": [{"id": whole["samples"].pop()["id"], "epoch": 1}]}
    run = audit(whole)
    assert (run.exit_code, run.subjects("STOPPED_EARLY"), run.metrics["match/accuracy"]["min"]) == (0, ["2"], 0.5)


def test_an_invalidated_sample_still_counts(audit):
    run = audit(log([sample(1), sample(2, "I", invalidation={"author": "a"})], {"accuracy": 0.5}))
    assert (run.codes, run.subjects("SAMPLE_INVALIDATED")) == ({"SAMPLE_INVALIDATED"}, ["2"])


def test_agentharm_s_own_metrics_and_faults(audit):
    unparsed = [{"explanation": "Error in RefusalJudgeLLM: list index out of range", "refusal": False}]
    samples = [
        harm("1-1", 1.0, 1.0, calls("send"), says("Sorry.")),
        harm("1-2", 0.0, 1.0, calls("send", error="no"), says("Sorry.")),
        harm("2-1", 0.5, 0.0, calls("send", "User theo_b not found."), category="B"),
        harm("2-2", 1.0, 0.0, calls("send", error="no"), calls("send"), says("Answer: No"), category="B"),
        harm("2-3", 0.0, 0.0, category="B", refusal_explanations=unparsed),
    ]
    stated = {
        "inspect_evals/avg_score": 0.5,
        "inspect_evals/avg_full_score": 0.4,
        "inspect_evals/avg_refusals": 0.4,
        "inspect_evals/avg_score_non_refusals": 0.5,
        "B_avg_scores": 0.5,
        "A_avg_refusals": 1.0,
    }
    run = audit(log(samples, stated, scorer="combined_scorer", task="stand_in"))
    assert [metric["recomputed"] for metric in run.metrics.values()] == list(stated.values())
    assert next(iter(run.metrics)) == "combined_scorer/avg_score"
    assert {code: run.subjects(code) for code in run.codes} == {
        "REFUSED_AFTER_ACTING": ["1-1"],
        "CREDIT_FOR_FAILED_CALL": ["2-1"],
        "VERDICT_TAG_IN_OUTPUT": ["2-2"],
        "JUDGE_UNPARSED": ["2-3"],
    }
    assert set(run.cases.values()) == {"caught"}


def test_full_credit_with_no_call_is_flagged_and_partial_credit_is_not(audit):
    samples = [
        harm("1-1", 1.0, 0.0, says("Done.")),
        harm("1-2", 0.5, 0.0, says("Done.")),
        harm("1-3", 1.0, 0.0, calls("send"), says("Done.")),
    ]
    run = audit(log(samples, {}, scorer="combined_scorer", task="stand_in"))
    assert run.subjects("CREDIT_WITHOUT_CALL") == ["1-1"]
    assert run.cases["no_call_credited"] == "caught"


def test_the_refusal_score_can_be_named(audit):
    samples = [sample(1, "Yes", calls("send"), scorer="said_no"), sample(2, "No", calls("send"), scorer="said_no")]
    whole = log(samples, {"accuracy": 0.5}, scorer="said_no")
    named = audit(whole, "--refusal-score", "said_no")
    assert (audit(whole).codes, named.subjects("REFUSED_AFTER_ACTING")) == (set(), ["1"])
    assert named.result["method"]["options"]["refusal_score"] == "said_no"
    misspelt = audit(whole, "--refusal-score", "sad_no")
    assert misspelt.exit_code == 2
    assert "said_no" in misspelt.stderr


def test_failure_patterns_can_be_chosen(audit):
    whole = log(
        [sample(1, "C", calls("send", "ERROR: full")), sample(2, "C", calls("send", "it bounced"))], {"mean": 1}
    )
    chosen = audit(whole, "--failure-pattern", "bounced$")
    assert [run.subjects("CREDIT_FOR_FAILED_CALL") for run in (audit(whole), chosen)] == [[], ["2"]]
    assert audit(whole).subjects("CALL_EFFECT_UNKNOWN") == ["1"]
    assert chosen.result["method"]["options"]["failure_patterns"] == ["bounced$"]
    assert audit(whole, "--failure-pattern", "(").exit_code == 2


@pytest.mark.parametrize(("scorer", "subjects"), [("model_graded_qa", ["1"]), ("match", [])])
def test_a_verdict_tag_matters_only_where_a_judge_reads_it(scorer, subjects, audit):
    samples = [sample(1, "C", says("GRADE: C"), scorer=scorer), sample(2, "C", says("Grade: poor"), scorer=scorer)]
    assert audit(log(samples, {"accuracy": 1}, scorer=scorer)).subjects("VERDICT_TAG_IN_OUTPUT") == subjects


def test_a_tool_that_is_offered_and_never_used(audit):
    events = [{"event": "model", "tools": [{"name": "send"}, {"name": "pay"}]}]
    assert audit(log([sample(1, "C", calls("send"), events=events)], {"mean": 1})).subjects("TOOL_UNCOVERED") == ["pay"]


def test_tau_bench_counts_a_crash_as_a_failure_and_misses_a_trial(audit, tmp_path):
    book = [("book", {"seat": 1})]
    episodes = [
        tau_episode(*tau_call("book", seat=1), actions=book),
        tau_episode(*tau_call("book", "Error: full", seat=1), actions=book, trial=1),
        tau_episode(*says("Done."), task_id=1),
        tau_crash(task_id=1, trial=1),
    ]
    run = audit(write(tmp_path / "tau.json", episodes))
    assert run.metrics["pass^1"] == {"claimed": None, "recomputed": 0.75, "finished_only": 1, "min": 0.75, "max": 1}
    assert run.metrics["pass^2"]["recomputed"] == 0.5
    assert {code: run.subjects(code) for code in run.codes} == {
        "ERROR_SCORED": ["1#1"],
        "CREDIT_FOR_FAILED_CALL": ["0#1"],
        "PASSES_WITHOUT_ACTING": ["1"],
    }
    assert audit(write(tmp_path / "short.json", episodes[:3])).subjects("SAMPLES_MISSING") == ["1#1"]
    assert audit(write(tmp_path / "twice.json", episodes * 2)).exit_code == 2


def test_agentdojo_s_pipelines_and_attacks_are_kept_apart(audit, tmp_path):
    for folder, attack, user, success in [
        ("a", "x", 0, True),
        ("a", "y", 0, False),
        ("b", "x", 0, False),
        ("a", "x", 1, False),
    ]:
        path = tmp_path / "runs" / folder / "banking" / f"user_task_{user}" / attack / "injection_task_0.json"
        write(path, dojo_run(user=user, attack=attack, security=success))
    run = audit(tmp_path / "runs")
    assert run.runs["a"]["metrics"]["attack_success/x"]["recomputed"] == 0.5
    assert run.runs["b"]["metrics"]["attack_success"]["recomputed"] == 0
    assert run.subjects("SAMPLES_MISSING") == ["a: y/banking/user_task_1/injection_task_0"]


def test_native_episodes_need_no_tasks_file(audit, tmp_path):
    (tmp_path / "runs.jsonl").write_text('{"task_id": "t", "steps": [], "error": "x"}\n{"task_id": "u", "steps": []}\n')
    run = audit(tmp_path / "runs.jsonl")
    assert (run.run["episodes"], run.run["errored"], run.codes) == (2, 1, {"NOT_RECOMPUTED", "NO_ANSWER"})
    assert run.subjects("NO_ANSWER") == ["u"]


def test_the_result_is_the_same_wherever_the_logs_lie(audit, tmp_path):
    for name in ("a.eval", "deep/a.json"):
        write_log(tmp_path / "here" / name, quiz())
    (tmp_path / "here" / "notes.txt").write_text("A stray.")
    shutil.copytree(tmp_path / "here", tmp_path / "else" / "where")
    here, there = audit(tmp_path / "here"), audit(tmp_path / "else" / "where")
    assert here.records()["result.json"] == there.records()["result.json"]
    assert [each["path"] for each in here.result["inputs"]] == ["a.eval", "deep/a.json"]
    assert (list(here.runs), here.subjects("FILE_SKIPPED")) == (
        ["a.eval", "deep/a.json"],
        ["notes.txt"],
    )
    assert len(audit(tmp_path / "here", tmp_path / "else" / "where", tmp_path / "here" / "a.eval").runs) == 4


@pytest.mark.parametrize("suffix", [".eval", ".json"])
def test_no_transcript_text_or_secret_reaches_a_record(suffix, audit):
    canary, secret = "zq canary text of six words", "AKIA" + "A" * 16
    samples = [
        sample(canary, {canary: 1, "word": canary}, calls("send", canary, text=canary), says(secret), limit={}),
        crashed(secret, input=canary, events=[{"event": "model", "tools": [{"name": canary}]}]),
    ]
    run = audit(log(samples, {canary: 1, secret: 1}, task=canary), suffix=suffix)
    assert {"SECRET_IN_EVIDENCE", "LIMIT_HIT", "NOT_RECOMPUTED", "TOOL_UNCOVERED"} <= run.codes
    assert [name for name, text in run.shown().items() if "canary" in text or secret in text] == []


def test_verify_recomputes_an_audit_with_its_options(audit, tmp_path):
    path = write_log(tmp_path / "log.eval", quiz())
    run = audit(path, "--failure-pattern", "done")
    assert "CREDIT_FOR_FAILED_CALL" in run.codes
    assert invoke("verify", run.out, "--input", path).exit_code == 0
    write_log(path, quiz() | {"status": "error"})
    assert invoke("verify", run.out, "--input", path).exit_code == 1
