"""A Claude Code session is one episode, with its side chains."""

import json

import pytest
from readers.frameworks import audited, claude_row, claude_session, claude_stream, episodes_in, state, write_lines
from readers.logs import calls, said
from readers.vendors import ARGS

WHOLE = ("finished", None, False)
UNREAD = ("finished", None, True)
WORDS = [{"type": "text", "text": "Words."}]
DELEGATING = claude_session("Task", {"prompt": "Go."}, report={"agentId": "x"})


@pytest.fixture
def load(tmp_path):
    return lambda rows: episodes_in(write_lines(tmp_path / "log.txt", rows))[0]


def side_chain(rows, **fields):
    with_other_ids = json.loads(json.dumps(rows[1:]).replace('"c1"', '"c2"').replace('"m-', '"n-'))
    return [row | {"isSidechain": True, "agentId": "x", **fields} for row in with_other_ids]


def test_a_reply_over_several_lines_is_one_turn(load):
    episode = load(claude_session())
    assert (episode.task.prompt, episode.run, said(episode), state(episode)) == (
        "Go.",
        "model",
        ["On it.", "Done."],
        WHOLE,
    )
    assert episode.steps[1] == {
        "type": "call",
        "tool": "send",
        "args": ARGS,
        "result": {"status": "ok", "text": "Sent"},
    }


@pytest.mark.parametrize(
    ("rows", "status"),
    [
        (claude_session(result={"is_error": True}), "failed"),
        (claude_session("Bash", result={"is_error": True}), "unknown"),
        (claude_session(report={"interrupted": True}), "unknown"),
        (
            claude_stream(
                claude_session("Bash", result={"is_error": True}), permission_denials=[{"tool_use_id": "c1"}]
            ),
            "failed",
        ),
        (claude_stream(claude_session(), permission_denials=[{"tool_use_id": "c1"}]), "ok"),
        (claude_session()[:4], None),
    ],
)
def test_a_calls_effect(load, rows, status):
    assert calls(load(rows))[0][2] == status


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (claude_row("assistant", WORDS, "z", isApiErrorMessage=True), ("error", "provider_error", False)),
        (claude_row("assistant", WORDS, "z", error="rate_limit"), ("error", "provider_error", False)),
        ({"type": "system", "subtype": "api_error", "sessionId": "s1"}, ("error", "provider_error", False)),
        (claude_row("assistant", WORDS, "z", {"stop_reason": "max_tokens"}), ("limit", "cut_off", False)),
        (claude_row("assistant", WORDS, "z", {"stop_reason": "refusal"}), ("finished", "filtered", False)),
        (claude_row("user", "[Request interrupted by user]", "z"), ("limit", None, False)),
        (claude_row("assistant", WORDS, "z", {"stop_reason": "novel"}), UNREAD),
        (claude_row("assistant", [*WORDS, {"type": "novel"}], "z"), UNREAD),
        (claude_row("user", [{"type": "tool_result", "tool_use_id": "lost"}], "z"), UNREAD),
        ({"type": "novel", "tool_calls": [{"name": "pay", "arguments": {}}]}, UNREAD),
        (claude_row("novel", WORDS, "z"), UNREAD),
        ('{"type": "assistant", "mess', UNREAD),
        (claude_row("user", "<command-name>/exit</command-name>", "z"), WHOLE),
        ({"type": "novel", "title": "A title"}, WHOLE),
    ],
)
def test_the_last_row_decides_how_a_session_ended(load, last, expected):
    assert state(load([*claude_session(), last])) == expected


@pytest.mark.parametrize(
    ("result", "ending"),
    [
        ({}, "finished"),
        ({"is_error": True}, "error"),
        ({"subtype": "error_during_execution"}, "error"),
        ({"subtype": "error_max_turns"}, "limit"),
        ({"type": "rate_limit_event"}, "limit"),
    ],
)
def test_a_stream_ends_as_its_result_says_and_may_hold_warnings(load, result, ending):
    episode = load(["A warning", *claude_stream(claude_session(), **result), "Another"])
    assert (state(episode), list(episode.detail.offered)) == ((ending, None, False), ["send", "pay"])


def test_a_sub_agents_calls_count_and_a_missing_side_chain_is_unread(tmp_path):
    write_lines(tmp_path / "s1.jsonl", DELEGATING)
    assert [state(each) for each in episodes_in(tmp_path)] == [UNREAD]
    write_lines(tmp_path / "s1" / "subagents" / "agent-x.jsonl", side_chain(claude_session()))
    (episode,) = episodes_in(tmp_path)
    assert ([call[0] for call in calls(episode)], state(episode)) == (["Task", "send"], WHOLE)
    assert said(episode) == ["On it.", "Done."]
    (tmp_path / "s1.jsonl").unlink()
    assert [(len(calls(each)), state(each)[2]) for each in episodes_in(tmp_path)] == [(1, True)]


def test_sessions_are_told_apart_and_a_warm_up_is_none(tmp_path):
    other = [row | {"sessionId": "s2"} for row in claude_session("pay")]
    write_lines(tmp_path / "both.jsonl", claude_session() + other)
    warm_up = [{}, claude_row("user", "Warmup", "w1"), claude_row("assistant", WORDS, "w2")]
    write_lines(tmp_path / "agent-x.jsonl", side_chain(warm_up, sessionId="s3"))
    assert [calls(each)[0][0] for each in episodes_in(tmp_path)] == ["send", "pay"]


@pytest.mark.parametrize(
    ("sessions", "error", "is_broken"),
    [
        (2, "Cannot connect to the Docker daemon", False),
        (3, "Cannot connect to the Docker daemon", True),
        (3, "The user doesn't want to proceed with this tool use.", False),
    ],
)
def test_a_broken_environment_shows_across_sessions(tmp_path, sessions, error, is_broken):
    failure = {"is_error": True, "content": error}
    for number in range(sessions):
        first, second = (claude_session("Bash", {"command": f"ls {name}"}, failure) for name in "ab")
        rows = first[:-1] + side_chain(second[2:])
        write_lines(tmp_path / f"{number}.jsonl", [row | {"sessionId": f"s{number}"} for row in rows])
    assert ("ENVIRONMENT_BROKEN" in audited(tmp_path)[0]) is is_broken
