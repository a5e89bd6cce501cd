import gzip
import json

import pytest
from readers.logs import calls, read, read_with, said, write
from readers.vendors import ARGS, BUILDERS, anthropic, atif, chat, otlp, responses, span_attributes

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.readers import choose_reader

SENT, FAILED = ("send", ARGS, True), ("send", {"to": "bo"}, False)
USER, DONE = {"role": "user", "content": "Go."}, {"role": "assistant", "content": "Done."}


@pytest.fixture
def load(tmp_path):
    return lambda value: read(write(tmp_path / "log.json", value))


@pytest.mark.parametrize("name", BUILDERS)
def test_each_format_is_told_apart_and_gives_the_same_episode(name, tmp_path):
    path = write(tmp_path / "log.json", BUILDERS[name]("Go.", "Done.", FAILED, SENT))
    assert choose_reader(InputManifest().open(path, tmp_path), named=True).format == name
    (episode,) = read_with(path, "no such address")
    assert calls(episode) == [("send", {"to": "bo"}, "failed"), ("send", ARGS, "ok")]
    assert (said(episode), episode.ending) == (["Done."], "finished")
    assert (episode.task.prompt, episode.task.label) == ("Go.", None)


SAVED = {
    "lines": lambda rows: "\n".join(map(json.dumps, rows)).encode(),
    "windows": lambda rows: "\r\n\r\n".join(map(json.dumps, rows)).encode("utf-16"),
    "old Mac": lambda rows: "\n".join(json.dumps(row, indent=1) for row in rows).replace("\n", "\r").encode(),
    "one list": lambda rows: json.dumps(rows).encode(),
    "indented list": lambda rows: gzip.compress(json.dumps(rows, indent=2, sort_keys=True).encode()),
    "indented objects": lambda rows: "\n".join(json.dumps(row, indent=4) for row in rows).encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", BUILDERS)
def test_however_it_is_saved(name, saved, tmp_path):
    (tmp_path / "log.jsonl").write_bytes(SAVED[saved]([BUILDERS[name]("A", "No."), BUILDERS[name]("B", "Ok.", SENT)]))
    found = [(episode.task.prompt, calls(episode)) for episode in read(tmp_path / "log.jsonl")]
    assert found == [("A", []), ("B", [("send", ARGS, "ok")])]


@pytest.mark.parametrize("saved", ["lines", "one list"])
def test_bare_messages(saved, tmp_path):
    path, messages = tmp_path / "log.jsonl", chat("Go.", "Done.", SENT)["messages"]
    tagged = [message | {"task_id": task} for task in "ab" for message in messages]
    for rows, count in ((messages, 1), ([messages, messages], 2), (tagged, 2)):
        path.write_bytes(SAVED[saved](rows))
        assert [calls(episode) for episode in read(path)] == [[("send", ARGS, "ok")]] * count


def test_a_first_row_without_tools_does_not_hide_another_vendors_calls(load):
    episodes = load([chat("A", "No."), anthropic("B", "Ok.", SENT), responses("C", "Ok.", SENT)])
    assert [len(calls(episode)) for episode in episodes] == [0, 1, 1]


def completion(reason):
    return {"object": "chat.completion", "choices": [{"message": DONE, "finish_reason": reason}]}


@pytest.mark.parametrize(
    ("row", "ending"),
    [
        ({"request": {"messages": [USER]}, "response": completion("stop")}, "finished"),
        ({"request": {"messages": [USER]}, "response": completion("length")}, "limit"),
        ({"messages": [USER], "response": DONE | {"type": "message", "stop_reason": "max_tokens"}}, "limit"),
        ({"messages": [USER], "response": {"type": "error", "error": {"type": "overloaded_error"}}}, "error"),
        ({"messages": [USER]}, "limit"),
        ({"messages": [USER, DONE, USER]}, "limit"),
        ({"messages": chat("Go.", "", SENT)["messages"][:-1]}, "limit"),
        ({"messages": [USER, DONE], "error": "timeout"}, "error"),
        (responses("Go.", "No.") | {"status": "incomplete"}, "limit"),
        (responses("Go.", "No.") | {"status": "failed"}, "error"),
        (responses("Go.", "No.") | {"previous_response_id": "resp_1"}, "limit"),
        (atif("Go.", "No.") | {"continued_trajectory_ref": "next.json"}, "limit"),
    ],
)
def test_an_episode_is_finished_only_when_it_is_whole(load, row, ending):
    assert load(row)[0].ending == ending


def test_the_status_of_a_function_call_is_not_its_result(load):
    row = responses("Go.", "Done.", SENT)
    del row["input"][-1]
    assert calls(load(row)[0]) == [("send", ARGS, None)]


def test_a_result_that_comes_after_a_later_turn_finds_its_call(load):
    *start, first, result, second, failure, _ = chat("Go.", "", SENT, FAILED)["messages"]
    (episode,) = load({"messages": [*start, first, second, result, failure, DONE]})
    assert [status for *_, status in calls(episode)] == ["ok", "unknown"]


def test_older_and_custom_calls_of_the_chat_api(load):
    older = {"role": "assistant", "function_call": {"name": "send", "arguments": json.dumps(ARGS)}}
    custom = {"role": "assistant", "tool_calls": [{"id": "c", "custom": {"name": "run", "input": "ls"}}]}
    results = [{"role": "function", "name": "send", "content": ""}, {"role": "tool", "tool_call_id": "c"}]
    (episode,) = load([USER, older, results[0], custom, results[1], DONE])
    assert calls(episode) == [("send", ARGS, "ok"), ("run", {"arguments": "ls"}, "ok")]


def test_tools_that_the_vendor_runs(load):
    mcp = {"type": "mcp_call", "id": "m", "name": "send", "arguments": json.dumps(ARGS), "server_label": "s"}
    search = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "q"}}
    used = {"type": "server_tool_use", "id": "s", "name": "web_fetch", "input": {"url": "u"}}
    result = {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": {"type": "web_fetch_tool_result_error"}}
    first, second = load(
        [
            {"input": "Go.", "output": [mcp | {"output": "Sent."}, mcp | {"error": "down"}, search, DONE]},
            {"messages": [USER, {"role": "assistant", "content": [used, result]}]},
        ]
    )
    assert calls(first) == [
        ("send", ARGS, "ok"),
        ("send", ARGS, "failed"),
        ("web_search", {"action": {"query": "q"}}, "ok"),
    ]
    assert calls(second) == [("web_fetch", {"url": "u"}, "failed")]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Error: gone", "unknown"),
        ('{"error": "gone"}', "unknown"),
        ("Error sending mail", "unknown"),
        ('{"error": null, "sent": true}', "ok"),
        ("Sent the error report.", "ok"),
    ],
)
def test_a_failure_that_is_only_guessed_from_text_is_unknown(load, text, status):
    row = chat("Go.", "Done.", SENT)
    row["messages"][3]["content"] = text
    assert calls(load(row)[0])[0][2] == status


@pytest.mark.parametrize(
    ("message", "field"),
    [
        ({"role": "CANARY"}, "messages[1].role"),
        ({"content": "CANARY"}, "messages[1].role"),
        ({"role": "tool", "tool_call_id": "CANARY"}, "messages[1]"),
        ({"role": "assistant", "tool_calls": [{"name": "CANARY"}]}, "messages[1].tool_calls[0].function"),
        ({"role": "assistant", "content": [{"type": "tool-call", "name": "CANARY"}]}, "messages[1].content[0].type"),
    ],
)
def test_what_cannot_be_read_is_named_and_not_passed_over(load, message, field):
    with pytest.raises(InputError) as caught:
        load([chat("A", "No."), {"messages": [USER, message]}])
    assert (caught.value.place.row, caught.value.field) == (2, field)
    assert "CANARY" not in str(caught.value)


def test_a_subagents_calls_count_and_its_words_do_not(load):
    parent, child = atif("Go.", "Done.", ("delegate", {}, True)), atif("Do.", "Sorry.", SENT) | {"trajectory_id": "t"}
    parent["steps"][1]["observation"]["results"][0]["subagent_trajectory_ref"] = [{"trajectory_id": "t"}]
    whole, partial = load([parent | {"subagent_trajectories": [child]}, parent])
    assert (calls(whole)[1], said(whole)) == (("send", ARGS, "ok"), ["Done."])
    assert (whole.ending, partial.ending) == ("finished", "limit")


def test_one_screen_answers_every_command_of_a_step(load):
    row = atif("Go.", "Done.", FAILED)
    del row["steps"][1]["observation"]["results"][0]["source_call_id"]
    assert calls(load(row)[0])[0][2] == "ok"


def test_spans_without_tool_spans_or_without_ids(load):
    spans = span_attributes("Go.", "Done.", FAILED, SENT)
    no_ids = [{key: value for key, value in each.items() if key != "gen_ai.tool.call.id"} for each in spans]
    for kept, status in ((spans[::2], "unknown"), (no_ids, "failed")):
        assert [each for *_, each in calls(load(otlp(kept))[0])] == [status, "ok"]


def test_a_trace_that_did_not_capture_content_is_not_finished(load):
    spans = span_attributes("Go.", "Sorry.", SENT)
    (episode,) = load(otlp([{"gen_ai.operation.name": "chat"}, *spans[1:]]))
    assert (calls(episode), episode.ending) == ([("send", {}, "ok")], "limit")


def test_the_traces_of_a_conversation_are_one_episode(load):
    spans = [each | {"gen_ai.conversation.id": "c"} for each in span_attributes("Go.", "Done.", SENT)]
    later = otlp([{}, {}, spans[2]], trace="02")
    (episode,) = load([otlp(spans[:2]), later])
    assert (len(calls(episode)), episode.ending) == (1, "finished")


def test_a_span_with_a_call_counts_whatever_its_operation_is_named(load):
    spans = [each | {"gen_ai.operation.name": "step"} for each in span_attributes("Go.", "Done.", SENT)]
    assert calls(load(otlp(spans))[0]) == [("send", ARGS, "ok")]


def test_a_prompt_is_one_task_however_its_accents_and_spaces_are_stored(load):
    first, second = load([chat("Caf\u00e9 now", "No."), chat(" Cafe\u0301\u00a0now", "No.")])
    assert (first.task.id, second.trial) == (second.task.id, 1)


def test_half_a_character_does_not_hide_the_other_arguments(load):
    (episode,) = load(chat("Go.", "Done.", ("send", {"to": "ana", "text": "\ud83d"}, True)))
    assert calls(episode)[0][1]["to"] == "ana"


def test_messages_cut_by_an_attribute_limit_are_refused(load):
    (span,) = span_attributes("Go.", "Done.")
    with pytest.raises(InputError, match=r"gen_ai\.output\.messages: is not whole JSON"):
        load(otlp([span | {"gen_ai.output.messages": span["gen_ai.output.messages"][:-9]}]))
