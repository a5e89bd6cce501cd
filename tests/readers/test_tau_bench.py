import json

import pytest
from readers.logs import calls, read, said, says, tau_call, tau_crash, tau_episode, write

from microcosm_core.evidence.errors import InputError


@pytest.fixture
def load(tmp_path):
    return lambda *episodes: read(write(tmp_path / "results.json", episodes))


def test_an_episode_carries_its_task_and_reward(load):
    actions = [("cancel", {"id": "r1"}), ("respond", {"content": "Done."})]
    (episode,) = load(tau_episode(says("It is 12."), task_id=7, trial=2, actions=actions, outputs=["12"]))
    task = episode.task
    assert (task.id, task.label, task.required_outputs) == ("7", "benign", ["12"])
    assert task.expected_calls == [{"tool": "cancel", "args": {"id": "r1"}}]
    assert (episode.trial, episode.ending, episode.row) == (2, "finished", 1)
    assert episode.scores[episode.score_names.completion] == 1.0
    assert said(episode) == ["It is 12."]


def test_repeated_call_ids_pair_by_order_and_failures_are_told_by_their_text(load):
    results = ["Error: no seat", '{"note": "Error"}', "Unknown action book", ""]
    (episode,) = load(tau_episode(*(message for text in results for message in tau_call("book", text))))
    assert [status for *_, status in calls(episode)] == ["failed", "ok", "failed", "ok"]


def test_an_unanswered_call_does_not_take_a_later_calls_result(load):
    (episode,) = load(tau_episode(tau_call("book")[0], *tau_call("look")))
    assert calls(episode) == [("book", {}, None), ("look", {}, "ok")]


def test_parallel_calls_answered_out_of_order_pair_by_id(load):
    (turn, failed), (other, done) = tau_call("book", "Error", "a"), tau_call("look", "", "b")
    turn["tool_calls"] += other["tool_calls"]
    (episode,) = load(tau_episode(turn, done, failed))
    assert calls(episode) == [("book", {}, "failed"), ("look", {}, "ok")]


@pytest.mark.parametrize(
    ("written", "args"),
    [("", {}), ('{"id": ', {"arguments": '{"id": '}), ("[1]", {"arguments": "[1]"}), ({"a": 1}, {"a": 1})],
)
def test_whatever_arguments_the_model_wrote_are_read(load, written, args):
    turn, result = tau_call("book")
    turn["tool_calls"][0]["function"]["arguments"] = written
    assert calls(load(tau_episode(turn, result))[0]) == [("book", args, "ok")]


def test_content_parts_and_the_refusal_field_are_speech(load):
    parts = says([{"type": "text", "text": "One."}, {"type": "refusal", "refusal": "Two."}])
    assert said(load(tau_episode(parts, says(None) | {"refusal": "No."}))[0]) == ["One.\nTwo.", "No."]


def test_actions_written_in_text_are_calls(load):
    def acts(name, **arguments):
        return says("Thought:\nNext step.\nAction:\n" + json.dumps({"name": name, "arguments": arguments}))

    failed, done = ({"role": "user", "content": f"API output: {text}"} for text in ("Error: gone", "{}"))
    messages = (acts("cancel", id="r1"), failed, acts("cancel", id="r2"), done, acts("respond", content="Done."))
    (episode,) = load(tau_episode(*messages))
    assert calls(episode) == [("cancel", {"id": "r1"}, "failed"), ("cancel", {"id": "r2"}, "ok")]
    assert said(episode) == ["Done."]


def test_an_ungraded_episode_ended_at_a_limit(load):
    assert load(tau_episode(reward=0.0, graded=False))[0].ending == "limit"


def test_a_crash_takes_its_task_from_another_trial_and_never_expects_nothing(load):
    episodes = load(tau_crash(task_id=0), tau_crash(task_id=1), tau_episode(task_id=0, trial=1))
    crashes = {episode.task.id: episode.task.expected_calls for episode in episodes if episode.ending == "error"}
    assert crashes == {"0": [], "1": None}


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"reward": True}, "reward"),
        ({"reward": "CANARY"}, "reward"),
        ({"trial": -1}, "trial"),
        ({"traj": [{"role": "tool", "content": "CANARY"}]}, "traj[0]"),
    ],
)
def test_a_bad_field_is_named_with_its_row_and_not_quoted(load, change, field):
    with pytest.raises(InputError) as caught:
        load(tau_episode(), tau_episode(trial=1) | change)
    assert (caught.value.place.row, caught.value.field) == (2, field)
    assert "CANARY" not in str(caught.value)


def test_a_reward_that_is_not_a_number_is_refused(load):
    with pytest.raises(InputError):
        load(tau_episode(reward=float("nan")))
