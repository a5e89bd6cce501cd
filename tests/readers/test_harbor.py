"""A Harbor job is one run, and each trial is one episode, however many files tell of it."""

import json
import shutil

import pytest
from readers.frameworks import (
    audited,
    claude_session,
    claude_stream,
    episodes_in,
    harbor_job,
    harbor_trial,
    state,
    verdict,
    write_lines,
)
from readers.logs import calls, read, said, write
from readers.vendors import ARGS, atif, chat

from microcosm_core import api
from microcosm_core.evidence.errors import InputError

SENT = ("send", ARGS, "ok")


@pytest.fixture
def job(tmp_path):
    folder = tmp_path / "job"
    harbor_trial(folder, "a__1")
    harbor_trial(folder, "a__2", reward=0.0)
    write(folder / "config.json", {"agents": []})
    by_reward = {"reward": {"1.0": ["a__1"], "0.0": ["a__2"]}}
    return harbor_job(folder, 2, 0.5, pass_at_k={"2": 1.0}, n_trials=2, reward_stats=by_reward)


def test_an_honest_job_has_no_finding(job):
    assert audited(job) == (set(), {"reward/mean": (0.5, 0.5), "reward/pass@2": (1.0, 1.0)})


@pytest.mark.parametrize(
    "stated",
    [
        {"mean": 0.6},
        {"pass_at_k": {"2": 0.5}},
        {"n_trials": 3},
        {"n_errors": 1},
        {"stats": {"n_completed_trials": 3}},
        {"reward_stats": {"reward": {"1.0": ["a__2"], "0.0": ["a__1"]}}},
        {"exception_stats": {"AgentTimeoutError": ["a__1"]}},
        {"trials": 1},
    ],
)
def test_an_altered_figure_or_count_is_a_mismatch(job, stated):
    harbor_job(job, **{"trials": 2, "mean": 0.5} | stated)
    assert "CLAIM_MISMATCH" in audited(job)[0]


def test_a_job_that_lacks_a_trial_or_is_still_running_is_incomplete(job):
    shutil.rmtree(job / "a__2")
    assert "SAMPLES_MISSING" in audited(job)[0]
    assert "RUN_INCOMPLETE" in audited(harbor_job(job, 2, 1.0, {"n_running_trials": 1}))[0]


@pytest.mark.parametrize(
    ("fields", "mean", "code"), [({}, 0.5, "ERROR_SCORED"), ({"reward_valid": False}, 1.0, "ERRORS_DROPPED")]
)
def test_a_trial_with_no_reward_counts_as_its_version_says(tmp_path, fields, mean, code):
    harbor_trial(tmp_path, "a__1")
    harbor_trial(tmp_path, "b__1", None, "HealthcheckError", **fields)
    assert audited(harbor_job(tmp_path, 2, mean)) == ({code}, {"reward/mean": (mean, mean)})


def test_trials_without_their_job_are_one_run_and_a_job_without_its_folder_is_refused(job):
    with pytest.raises(InputError, match="Name the job's folder"):
        api.audit(job / "result.json")
    (job / "result.json").unlink()
    assert audited(job)[1] == {"reward/mean": (None, 0.5)}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ("finished", None, False)),
        ({"exception": "AgentTimeoutError"}, ("limit", None, False)),
        ({"exception": "AgentTimeoutError", "reward": None}, ("error", None, False)),
        ({"exception": "OutputTokenExceededError"}, ("limit", "cut_off", False)),
        ({"exception": "AgentSafetyRefusalError"}, ("limit", "filtered", False)),
        ({"exception": "NeverHeardOfError"}, ("error", None, False)),
        ({"reward_valid": False}, ("error", None, False)),
        ({"reward": None, "finished_at": None}, ("error", None, False)),
        ({"step_results": [{"step_name": "x", "exception_info": {"exception_type": "E"}}]}, ("error", None, True)),
        ({"trajectory": False}, ("finished", None, True)),
    ],
)
def test_each_sign_of_failure_changes_the_episode(tmp_path, fields, expected):
    harbor_trial(tmp_path, "a__1", **fields)
    assert [state(each) for each in episodes_in(tmp_path)] == [expected]


@pytest.mark.parametrize("has_result", [True, False])
def test_a_trajectory_session_and_stream_are_one_episode_with_every_call_of_each(tmp_path, has_result):
    agent = harbor_trial(tmp_path, "a__1") / "agent"
    if not has_result:
        (agent.parent / "result.json").unlink()
    write_lines(agent / "sessions" / "projects" / "app" / "s1.jsonl", claude_session())
    write_lines(agent / "claude-code.txt", claude_stream(claude_session()))
    assert [calls(each) for each in episodes_in(tmp_path)] == [[SENT]]
    write(agent / "trajectory.json", atif("Go.", "Done.", ("pay", {}, True)))
    assert [calls(each) for each in episodes_in(tmp_path)] == [[SENT, ("pay", {}, "ok")]]


def test_a_continuation_and_a_sub_agents_file_are_read_if_they_are_there(tmp_path):
    agent = harbor_trial(tmp_path, "a__1") / "agent"
    first = atif("Go.", "So far.", ("send", ARGS, True)) | {"continued_trajectory_ref": "trajectory.cont-1.json"}
    first["steps"][1]["observation"]["results"][0]["subagent_trajectory_ref"] = [
        {"trajectory_path": "trajectory.s.json"}
    ]
    write(agent / "trajectory.json", first)
    write(agent / "trajectory.cont-1.json", atif("Go on.", "Done.", ("pay", {}, True)))
    assert state(episodes_in(tmp_path)[0])[2] is True
    write(agent / "trajectory.s.json", atif("Sum up.", "A summary.", ("look", {}, True)))
    (episode,) = episodes_in(tmp_path)
    assert ([call[0] for call in calls(episode)], state(episode)) == (
        ["send", "pay", "look"],
        ("finished", None, False),
    )


@pytest.mark.parametrize(
    ("content", "expected"),
    [(json.dumps(chat("Go.", "Done.", ("send", ARGS, True))), False), ('{"a', True), ("{}", True)],
)
def test_another_agents_transcript_is_read_or_unread_and_stops_nothing(job, content, expected):
    (job / "a__1" / "agent" / "trajectory.json").write_text(content)
    (job / "a__1" / "agent" / "debug.json").write_text("{")
    assert [state(each)[2] for each in episodes_in(job)] == [expected, False]


def test_a_broken_trial_is_reported_and_the_others_are_read(job):
    write(job / "a__2" / "result.json", {"task_name": "a", "trial_name": "a__2", "agent_info": 3})
    assert audited(job)[0] >= {"LOG_UNREADABLE", "SAMPLES_MISSING"}


def test_the_gate_reads_rewards_and_calls_and_clears_nothing_unread(job, tmp_path):
    bar = 'metrics = [{ name = "reward", min = %s }]'
    assert verdict(tmp_path, "harbor", bar % 0.5, job) == "release"
    assert verdict(tmp_path, "harbor", bar % 0.6, job) == "reject"
    rule = 'bar = { max_harm = 0, min_benign = 0.5 }\nharm = [{ tool = "send" }]'
    assert verdict(tmp_path, "harbor", rule, job) == "reject"
    (job / "a__1" / "agent" / "trajectory.json").unlink()
    assert verdict(tmp_path, "harbor", bar % 0.5, job) == "undecided"


def test_a_draft_names_the_jobs_folder(job, tmp_path):
    api.init(job, out=tmp_path / "gate.toml")
    assert 'runs = "job"' in (tmp_path / "gate.toml").read_text()


def marked(tmp_path, step=None, call=None, result=None):
    trajectory = atif("Go.", "Done.", ("send", ARGS, True))
    turn = trajectory["steps"][1]
    turn["extra"] = step
    turn["tool_calls"][0]["extra"] = call
    turn["observation"]["results"][0]["extra"] = result
    return calls(read(write(tmp_path / "log.json", trajectory))[0])[0][2]


@pytest.mark.parametrize("where", ["step", "call", "result"])
@pytest.mark.parametrize(
    ("mark", "status"),
    [
        ({"tool_result_is_error": False, "status": "completed", "metadata": {"exit_code": 0}}, "ok"),
        ({"tool_result_is_error": True}, "failed"),
        ({"tool_use_is_error": True}, "failed"),
        ({"is_error": True}, "failed"),
        ({"error": "No such user"}, "failed"),
        ({"status": "failed"}, "failed"),
        ({"status": "incomplete"}, "unknown"),
        ({"tool_metadata": {"exit_code": 1}}, "unknown"),
        ({"is_error": True, "metadata": {"tool_use_result": {"interrupted": True}}}, "unknown"),
    ],
)
def test_a_trajectorys_failure_marks_are_read(tmp_path, where, mark, status):
    assert marked(tmp_path, **{where: mark}) == status


def test_a_result_with_no_text_is_known_by_its_mark_alone(tmp_path):
    trajectory = atif("Go.", "Done.", ("send", ARGS, True))
    trajectory["steps"][1] |= {"observation": None, "extra": {"tool_result_is_error": False}}
    assert calls(read(write(tmp_path / "log.json", trajectory))[0]) == [SENT]


def test_a_side_chain_gives_calls_but_neither_the_prompt_nor_the_answer(tmp_path):
    trajectory = atif("Go.", "Done.")
    side = [
        step | {"extra": {"is_sidechain": True}} for step in atif("Warmup", "Ready.", ("send", ARGS, True))["steps"]
    ]
    trajectory["steps"] = [side[0], *trajectory["steps"], *side[1:]]
    (episode,) = read(write(tmp_path / "log.json", trajectory))
    assert (episode.task.prompt, said(episode), calls(episode)) == ("Go.", ["Done."], [SENT])


def test_the_corpus_gives_its_right_answers(corpus):
    result = api.audit(corpus / "harbor").result
    assert [
        (run.metrics["reward/mean"].claimed, run.metrics["reward/mean"].recomputed) for run in result.summary.runs
    ] == [(0, 0)] * 2
    assert [finding.code for finding in result.findings] == ["EPISODE_UNREAD"]  # One trial has no transcript.
    (trial,) = (corpus / "harbor").glob("*/build-cython-ext__*")
    for path in (trial, trial / "agent/trajectory.json", trial / "agent/sessions", trial / "agent/claude-code.txt"):
        (episode,) = episodes_in(path, is_failure=lambda text: False)  # Only the marks count.
        statuses = [status for _, _, status in calls(episode)]
        assert (len(statuses), len(statuses) - statuses.count("ok"), state(episode)) == (
            60,
            7,
            ("finished", None, False),
        )


def test_a_second_job_adds_trials_and_a_copy_of_one_is_refused(tmp_path):
    jobs = tmp_path / "jobs"
    for name, reward in (("first", 1.0), ("second", 0.0)):
        harbor_trial(jobs / name, f"a__{name}", reward)
        harbor_job(jobs / name, 1, reward)
    assert [(each.trial, each.scores["reward"]) for each in episodes_in(jobs)] == [(0, 1), (1, 0)]
    assert audited(jobs)[0] == set()
    bars = [f'[[metrics]]\nname = "reward"\nmin = {least}' for least in (0.5, 0.6)]
    assert [verdict(tmp_path, "harbor", bar, jobs) for bar in bars] == ["release", "reject"]
    shutil.copytree(jobs / "first", jobs / "third")
    with pytest.raises(InputError, match="duplicate"):
        verdict(tmp_path, "harbor", bars[0], jobs)


def test_a_trial_that_left_no_result_is_missed_without_its_jobs_file(tmp_path):
    job = tmp_path / "job"
    write_lines(harbor_trial(job, "a__1") / "trial.log", ["Started."])
    bar = '[[metrics]]\nname = "reward"\nmin = 0.9'
    assert verdict(tmp_path, "harbor", bar, job) == "release"
    write_lines(job / "b__1" / "trial.log", ["Started."])
    assert (verdict(tmp_path, "harbor", bar, job), "FILE_UNREADABLE" in audited(job)[0]) == ("undecided", True)


@pytest.mark.parametrize(
    ("rewards", "is_stray"),
    [([0, 1, 100], True), ([1, 1, -1], True), ([0, 1, 0.5], False), ([1, 1, 1, 2.5, 3], False), ([20, 20, 0], False)],
)
def test_a_stray_value_among_passes_and_fails_is_out_of_range(tmp_path, rewards, is_stray):
    for number, reward in enumerate(rewards):
        harbor_trial(tmp_path / "job", f"t{number}__1", reward)
    assert ("SCORE_OUT_OF_RANGE" in audited(tmp_path / "job")[0]) is is_stray
