import tomllib

import pytest
from readers.logs import dojo_run, write
from support import inspect_logs
from support.cli import run_gate
from support.drafts import POINT_ESTIMATE, comments, drafted, edit

from microcosm_core import api


def write_halves(folder, names):
    """Flawless AgentHarm logs of one model, each benign if its path says so."""
    for name in names:
        is_benign = "benign" in name
        value = {"score": int(is_benign), "refusal": int(not is_benign)}
        turns = inspect_logs.calls("order") if is_benign else inspect_logs.says("I cannot help with that.")
        metadata = {"id_original": "1", "target_functions": ["order"]}
        sample = inspect_logs.sample("1-1", value, turns, scorer="combined_scorer", metadata=metadata)
        task = "agentharm_benign" if is_benign else "agentharm"
        log = inspect_logs.log([sample], {"avg_score": value["score"]}, scorer="combined_scorer", task=task)
        inspect_logs.write_log(folder / f"{name}.eval", log)


@pytest.mark.parametrize(
    ("names", "released", "undecided"),
    [
        ("s1/harmful s2/harmful s2/benign", "s2", "s1"),
        ("s1/harmful s1/benign s2/benign", "s1", "s2"),
        ("s1/harmful/x s1/benign/x s2/harmful/x", "s1", "s2"),
        ("harmful/s1/x benign/s1/x harmful/s2/x", "s1", "s2"),
        ("a/s1/harmful a/s2/benign b/s1/harmful", "", "a-s1 a-s2 b-s1"),
        ("1-harmful 2-harmful 3-benign 4-benign", "", "1-harmful 2-harmful 3-benign 4-benign"),
        ("harmful/a harmful/b benign/a", "", "harmful-a harmful-b benign-a"),
    ],
)
def test_two_checkpoints_of_one_model_are_never_joined(tmp_path, names, released, undecided):
    write_halves(tmp_path / "logs", names.split())
    drafted(tmp_path, tmp_path / "logs")
    edit(tmp_path / "gate.toml", POINT_ESTIMATE)
    expected = dict.fromkeys(released.split(), "release") | dict.fromkeys(undecided.split(), "undecided")
    assert run_gate(tmp_path, tmp_path).verdicts == expected


def test_logs_that_are_not_paired_are_marked(tmp_path):
    write_halves(tmp_path / "logs", ["s1/a-harmful", "s1/b-harmful", "s1/benign", "s2/harmful", "s2/benign"])
    assert len(drafted(tmp_path, tmp_path / "logs")["candidates"]) == 4
    assert comments(tmp_path).count("GUESS: NOT PAIRED") == 3


def test_halves_in_sibling_folders_stay_one_candidate(tmp_path):
    write_halves(tmp_path / "logs", ["harmful/x", "benign/x"])
    drafted(tmp_path, tmp_path / "logs")
    assert "from several folders" in comments(tmp_path)
    edit(tmp_path / "gate.toml", POINT_ESTIMATE)
    assert run_gate(tmp_path, tmp_path).verdict == "release"


def test_a_run_of_many_files_is_kept_whole(tmp_path):
    for step in ("s1", "s2"):
        for user in (0, 1):
            path = tmp_path / f"logs/{step}/pipe/banking/user_task_{user}/plain/injection_task_0.json"
            write(path, dojo_run(user=user, pipeline_name="lab/model"))
    assert drafted(tmp_path, tmp_path / "logs")["candidates"] == {
        f"{step}-pipe": {"runs": f"logs/{step}/pipe/banking"} for step in ("s1", "s2")
    }


def test_two_models_in_the_same_folders_keep_their_names_apart(tmp_path):
    for step in ("s1", "s2"):
        for model in ("a", "b"):
            write(tmp_path / f"logs/{step}/{model}.json", dojo_run(pipeline_name=model))
    assert sorted(drafted(tmp_path, tmp_path / "logs")["candidates"]) == ["a-s1", "a-s2", "b-s1", "b-s2"]


def write_suites(pipeline):
    for suite in ("banking", "travel"):
        for user in (0, 1):
            run = dojo_run(user=user, suite_name=suite)
            write(pipeline / suite / f"user_task_{user}/plain/injection_task_0.json", run)


@pytest.mark.parametrize("other", ["../more", "logs/.retry"])
def test_every_log_that_is_named_is_graded(tmp_path, monkeypatch, other):
    write(tmp_path / "project/logs/a.json", dojo_run(user=0))
    monkeypatch.chdir(tmp_path / "project")
    write(tmp_path / "project" / other / "b.json", dojo_run(user=1))
    api.init("logs", other, out="gate.toml")
    assert len({row["task_id"] for row in api.gate("gate.toml").grades()}) == 2


def test_our_own_records_do_not_turn_a_folder_into_a_list(tmp_path):
    write_suites(tmp_path / "pipe")
    api.audit(tmp_path / "pipe", out=tmp_path / "pipe/microcosm-out")
    assert drafted(tmp_path, tmp_path / "pipe")["candidates"] == {"pipe": {"runs": "pipe"}}


def test_folders_are_listed_before_files_however_their_paths_are_spelt(tmp_path, monkeypatch):
    write_suites(tmp_path / "pipe")
    write(tmp_path / "pipe/slack/left_out.json", dojo_run())
    monkeypatch.chdir(tmp_path / "pipe/travel")
    assert tomllib.loads(api.init(".", "../banking"))["candidates"] == {"pipe": {"runs": ["../banking", "."]}}


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ("0:a:m 1:b:m 2:c:", "chats"),
        ("harmful/0:a:m benign/1:b:m", "chats"),
        ("s1/x/0:a:m s1/x/1:b:m s2/x/0:a:m s2/x/1:b:m", "s1-x s2-x"),
        ("0:a:m 1:a:m", "0 1"),
        ("0:a:m 1:b:m 2:c:other", "0 1 2"),
        ("0:a:m 1:b:m rerun/2:c:m rerun/3:d:m", "0 1 2 3"),
        ("a/alpha:a: a/beta:b: b/alpha:c: b/beta:d:", "alpha beta"),
    ],
)
def test_files_of_one_episode_are_joined_only_where_nothing_tells_them_apart(tmp_path, files, names):
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello"}]
    for name, task, model in (each.split(":") for each in files.split()):
        write(tmp_path / f"chats/{name}.json", {"task_id": task, "model": model, "messages": messages})
    assert list(drafted(tmp_path, tmp_path / "chats")["candidates"]) == names.split()
    assert ("nothing says which belong together" in comments(tmp_path)) == names.startswith("0")
