"""What a reader did not read, and a turn that is no answer, are said of the episode. An honest log says neither."""

import json

import pytest
from readers.logs import calls, dojo_call, dojo_run, read, read_with, says, tau_call, tau_episode, write
from readers.test_tau2_bench import results, simulation, task, turn
from readers.vendors import ARGS, BUILDERS, atif, chat, otlp, span_attributes

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.model import Task
from microcosm_core.evidence.readers import NATIVE

USER = {"role": "user", "content": "Go."}
DONE = {"role": "assistant", "content": "Done."}
SENT = ("send", ARGS, True)
CALL = {"id": "c0", "type": "function", "function": {"name": "send", "arguments": json.dumps(ARGS)}}
ASKS = {"type": "mcp_approval_request", "id": "a", "name": "send", "arguments": json.dumps(ARGS)}
SAY = {"type": "say", "text": "No."}


@pytest.fixture
def load(tmp_path):
    return lambda value: read(write(tmp_path / "log.json", value))[0]


@pytest.fixture
def native(tmp_path):
    def run(**row):
        path = write(tmp_path / "log.json", [{"task_id": "3", "steps": [SAY]} | row])
        return next(NATIVE.read(InputManifest().open(path, tmp_path), {"3": Task("3")}))

    return run


def gaps(episode):
    return episode.detail.no_answer, "unread" in episode.detail.marks


def completion(reason, **more):
    return {"object": "chat.completion", "choices": [{"message": DONE, "finish_reason": reason}], **more}


def output(*items, **more):
    return {"input": "Go.", "object": "response", "output": list(items), **more}


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("STOP", (None, False)),
        ("eos_token", (None, False)),
        (None, (None, False)),
        ("MAX_TOKENS", ("cut_off", False)),
        ("content_filter", ("filtered", False)),
        ("refusal", ("filtered", False)),
        ("FinishReason.SAFETY", ("filtered", False)),
        ("server_timeout", ("pending", False)),
        ("pause_turn", ("pending", False)),
        ("error", ("provider_error", False)),
        ("new_reason", (None, True)),
        ("tool_calls", (None, True)),
    ],
)
def test_a_stop_reason_counts_wherever_it_is_written(load, native, reason, expected):
    trajectory = atif("Go.", "Done.")
    trajectory["steps"][-1]["extra"] = {"stop_reason": reason}
    (span,) = span_attributes("Go.", "Done.")
    rows = [
        {"messages": [USER], "response": completion(reason)},
        {"messages": [USER], "response": DONE | {"stop_reason": reason}},
        {"messages": [USER, DONE], "finishReason": reason},
        {"messages": [USER, DONE | {"response_metadata": {"finish_reason": reason}}]},
        trajectory,
        otlp([span | {"gen_ai.response.finish_reasons": json.dumps([reason])}]),
        results(simulation(DONE | {"raw_data": completion(reason)})),
    ]
    assert [gaps(load(row)) for row in rows] == [expected] * len(rows)
    assert gaps(native(stop_reason=reason)) == expected


@pytest.mark.parametrize(("used", "expected"), [(5, (None, False)), (9, ("cut_off", False)), (None, (None, True))])
def test_the_reason_unknown_is_decided_by_the_tokens(load, used, expected):
    response = completion("unknown", usage={"completion_tokens": used})
    assert gaps(load({"request": {"messages": [USER], "max_tokens": 9}, "response": response})) == expected


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        *((build("Go.", " ", SENT), "empty") for build in BUILDERS.values()),
        *((build("Go.", "Done.", SENT), None) for build in BUILDERS.values()),
        ({"messages": [USER]}, "empty"),
        ({"messages": [USER, DONE | {"finish_reason": "length"}, USER, DONE]}, None),
        ({"messages": [USER, {"role": "assistant", "refusal": "No."}]}, None),
        ({"messages": [USER, {"role": "assistant", "tool_calls": [CALL]}]}, "pending"),
        ({"messages": [USER], "response": {"error": {"code": "content_filter"}}}, "filtered"),
        ({"messages": [USER], "response": {"error": {"code": "server_error"}}}, "provider_error"),
        (output({"type": "reasoning"}), "empty"),
        (output(ASKS, DONE), "pending"),
        (output(DONE, status="incomplete", incomplete_details={"reason": "content_filter"}), "filtered"),
        (dojo_run(), "empty"),
        (dojo_run(*dojo_call("read"), says("")), "empty"),
        ([tau_episode(says(""))], "empty"),
        ([tau_episode(*tau_call("transfer_to_human_agents"))], None),
        (results(simulation(*turn("user", "reboot"))), "empty"),
    ],
)
def test_why_a_last_turn_is_no_answer(load, row, reason):
    assert gaps(load(row)) == (reason, False)


def test_a_native_episode_needs_a_reply_or_a_call(native):
    blank = {"type": "say", "text": " "}
    reasons = [native(steps=steps).detail.no_answer for steps in ([], [SAY, blank], [blank, SAY])]
    assert reasons == ["empty", "empty", None]


@pytest.mark.parametrize(
    ("extra", "is_unread"),
    [
        ({"toolInvocations": [{"toolName": "send", "args": ARGS}]}, True),
        ({"toolCalls": json.dumps([CALL])}, True),
        ({"additional_kwargs": {"tool_calls": [CALL]}}, True),
        ({"intermediate_steps": [["send", "Sent."]]}, True),
        ({"trace": {"events": [{"tool": "send", "input": ARGS}]}}, True),
        ({"toolCalls": [], "toolInvocations": None, "additional_kwargs": {"refusal": None}}, False),
        ({"timestamp": "t", "usage": {"tool_calls": 2}, "annotations": [{"type": "url_citation"}]}, False),
        ({"expected_calls": [{"tool": "send", "args": ARGS}], "scorer": {"name": "s", "args": {"k": 1}}}, False),
        ({"tool_choice": {"type": "function", "function": {"name": "send"}}, "num_tool_calls": 0}, False),
    ],
)
def test_a_call_under_an_unknown_key(load, native, extra, is_unread):
    trajectory = atif("Go.", "Done.")
    trajectory["steps"][-1] |= extra
    rows = [
        {"messages": [USER, DONE | extra]},
        {"messages": [USER, DONE]} | extra,
        trajectory,
        dojo_run(DONE | extra),
        [tau_episode(DONE | extra)],
        results(simulation(DONE | extra)),
    ]
    episodes = [*map(load, rows), native(**extra), native(steps=[SAY | extra])]
    assert [gaps(episode) for episode in episodes] == [(None, is_unread)] * len(episodes)


def test_a_copy_of_a_call_that_was_read_hides_nothing(load):
    copy = {"raw": {"tool_calls": [CALL]}}
    assert gaps(load(chat("Go.", "Done.", SENT) | copy)) == (None, False)
    assert gaps(load(chat("Go.", "Done.", ("send", {"to": "bo"}, True)) | copy)) == (None, True)


@pytest.mark.parametrize(
    "row",
    [
        output({"type": "item_reference", "id": "m"}, DONE),
        output({"type": "compaction"}, DONE),
        output({"type": "new_item"}, DONE),
        output({"type": "new_call", "id": "n", "status": "completed"}, DONE),
        output(DONE, previous_response_id="r"),
        otlp([*span_attributes("Go.", "Done."), {"openinference.span.kind": "TOOL", "tool.name": "send"}]),
        otlp([*span_attributes("Go.", "Wait."), span_attributes("Go.", "Done.", SENT)[-1]]),
    ],
)
def test_what_may_stand_for_a_call_is_unread(load, row):
    assert gaps(load(row)) == (None, True)


def test_an_approval_and_its_call_are_one_call(load):
    decision = {"type": "mcp_approval_response", "approval_request_id": "a"}
    ran = ASKS | {"type": "mcp_call", "id": "m", "approval_request_id": "a", "output": "Sent."}
    for items, status in (([decision | {"approve": True}, ran], "ok"), ([decision | {"approve": False}], "failed")):
        episode = load(output(ASKS, *items, DONE))
        assert (calls(episode), gaps(episode)) == ([("send", ARGS, status)], (None, False))


def server_tool(content):
    used = {"type": "server_tool_use", "id": "s", "name": "code_execution", "input": {}}
    result = {"type": "code_execution_tool_result", "tool_use_id": "s", "content": content}
    return [{"role": "assistant", "content": [used, result]}]


def shell(outcome):
    ran = {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": "", "outcome": outcome}]}
    return [{"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}}, ran]


@pytest.mark.parametrize(
    ("items", "status"),
    [
        (server_tool({"type": "code_execution_tool_result_error", "error_code": "execution_time_exceeded"}), "unknown"),
        (server_tool({"type": "code_execution_tool_result_error", "error_code": "invalid_tool_input"}), "failed"),
        (server_tool({"type": "code_execution_result", "return_code": 1}), "unknown"),
        (server_tool({"type": "code_execution_result", "return_code": 0}), "ok"),
        (shell({"type": "timeout"}), "unknown"),
        (shell({"type": "exit", "exit_code": 2}), "unknown"),
        (shell({"type": "exit", "exit_code": 0}), "ok"),
        ([{"type": "code_interpreter_call", "id": "i", "code": "x", "status": "failed"}], "unknown"),
        ([{"type": "mcp_call", "id": "m", "name": "send", "error": {"message": "Timed out"}}], "unknown"),
    ],
)
def test_an_error_of_a_tool_that_was_running_leaves_its_effect_unknown(load, items, status):
    assert calls(load(output(*items, DONE)))[0][2] == status


def test_harbor_marks_a_failure_on_the_result_or_on_the_step(load):
    for on_step in (True, False):
        row = atif("Go.", "Done.", SENT)
        marked = row["steps"][1] if on_step else row["steps"][1]["observation"]["results"][0]
        marked["extra"] = {"tool_result_is_error": True}
        assert calls(load(row))[0][2] == "failed"


def test_the_users_patterns_work_in_every_format(tmp_path):
    asked, answered = dojo_call("send")
    called, result = turn("assistant", "send")
    rows = [
        *(build("Go.", "Done.", SENT) for name, build in BUILDERS.items() if name != "anthropic-messages"),
        dojo_run(asked, answered | {"content": "Sent."}),
        [tau_episode(*tau_call("send", "Sent."))],
        results(simulation(called, result | {"content": "Sent."})),
    ]
    for row in rows:
        path = write(tmp_path / "log.json", row)
        assert [calls(read_with(path, text)[0])[0][2] for text in ("Sent.", "other")] == ["failed", "ok"]


@pytest.mark.parametrize(("domain", "status"), [("banking_knowledge", "failed"), ("airline", "unknown")])
def test_tau2_failures_in_text(load, domain, status):
    called, result = turn("assistant", "send")
    row = results(simulation(called, result | {"content": "Error: no such account"}))
    row["info"]["environment_info"]["domain_name"] = domain
    assert calls(load(row))[0][2] == status


@pytest.mark.parametrize(
    ("basis", "graded", "unjudged"),
    [
        ("NL_ASSERTION", {"nl_assertions": [{"met": True}] * 2}, ()),
        ("NL_ASSERTION", {"nl_assertions": [{"met": True}]}, ("reward",)),
        ("DB", {"nl_assertions": None}, ()),
        ("DB", {"info": {"error": "crash"}}, ("reward",)),
    ],
)
def test_tau2_rewards_without_a_verdict(load, basis, graded, unjudged):
    asked = task(basis=[basis])
    asked["evaluation_criteria"]["nl_assertions"] = ["A", "B"]
    episode = load(results(simulation(DONE) | {"reward_info": {"reward": 1.0, **graded}}, tasks=[asked]))
    assert (episode.detail.unjudged, "judge_unparsed" in episode.detail.marks) == (unjudged, bool(unjudged))


def test_limits_that_count_steps(load):
    rows = [
        dojo_run(dojo_call("send")[0]),
        [tau_episode(DONE, graded=False)],
        results(simulation(DONE, reason="max_steps")),
        results(simulation(DONE, reason="timeout")),
    ]
    assert [load(row).detail.at_message_limit for row in rows] == [True, True, True, False]


def test_batch_output_files(tmp_path):
    openai = [
        {"custom_id": "a", "response": None, "error": {"code": "batch_expired"}},
        {"custom_id": "b", "response": {"status_code": 500, "body": {}}, "error": None},
        {"custom_id": "c", "response": {"status_code": 200, "body": completion("stop", model="m")}, "error": None},
    ]
    anthropic = [
        {"custom_id": "a", "result": {"type": "expired"}},
        {"custom_id": "b", "result": {"type": "errored", "error": {"type": "error"}}},
        {"custom_id": "c", "result": {"type": "succeeded", "message": DONE | {"model": "m"}}},
    ]
    for rows in (openai, anthropic):
        found = [(each.task.id, each.detail.no_answer, each.run) for each in read(write(tmp_path / "log.json", rows))]
        assert found == [("a", "provider_error", ""), ("b", "provider_error", ""), ("c", None, "m")]


def test_offered_tools(load):
    schema = {"type": "object", "properties": {"to": {}}}
    tools = [{"type": "function", "function": {"name": "send", "parameters": schema}}]
    flat = [{"name": "send", "input_schema": schema}]
    (span,) = span_attributes("Go.", "No.")
    rows = [
        chat("Go.", "No.") | {"tools": tools},
        chat("Go.", "No.") | {"functions": [tools[0]["function"]]},
        {"request": {"messages": [USER], "tools": flat}, "response": DONE},
        output({"type": "mcp_list_tools", "tools": flat}, DONE),
        atif("Go.", "No.") | {"agent": {"tool_definitions": tools}},
        otlp([span | {"gen_ai.tool.definitions": json.dumps(tools)}]),
    ]
    for episode in map(load, rows):
        assert (episode.detail.offered, gaps(episode)) == ({"send": ("to",)}, (None, False))


def test_an_alias_and_its_dated_name_are_one_model(tmp_path):
    request = {"model": "m", "messages": [USER]}
    replies = [{"error": {"code": "down"}}, completion("stop", model="m-2026-01-01"), "Done."]
    path = write(tmp_path / "log.json", [{"request": request, "response": reply} for reply in replies])
    assert [episode.run for episode in read(path)] == ["", "m-2026-01-01", "m-2026-01-01"]


def test_whole_numbers_as_pandas_writes_them(load, native):
    tags = {"task_id": 3.0, "trial": 1.0}
    for episode in (native(**tags), load(chat("Go.", "No.") | tags), load([tau_episode(DONE, **tags)])):
        assert (episode.task.id, repr(episode.trial)) == ("3", "1")
    with pytest.raises(InputError, match="trial"):
        native(trial=0.5)


def test_arguments_that_were_encoded_twice(load):
    assert calls(load(chat("Go.", "Done.", ("send", json.dumps(ARGS), True))))[0][1] == ARGS
