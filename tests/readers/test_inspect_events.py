"""The Inspect reader on layouts that today's inspect-ai does not write, and on replies and judges that fail."""

import pytest
from readers.logs import calls as calls_of
from readers.logs import read, said
from support.inspect_logs import calls, log, sample, says, write_log

from microcosm_core.evidence.errors import InputError


@pytest.fixture
def only(tmp_path):
    def episode(one, **spec):
        (found,) = read(write_log(tmp_path / "log.eval", log([one], **spec)))
        return found

    return episode


def output(text="Done.", stop="stop", tokens=5, **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "stop_reason": stop}
    return {"choices": [choice], "usage": {"output_tokens": tokens}}


def model(made=None, asked="Do the task.", **fields):
    event = {"event": "model", "model": "m", "input": [{"role": "user", "content": asked}], "tools": []}
    return event | {"output": made or output()} | fields


def request(tool, call_id="c1", **args):
    return {"id": call_id, "function": tool, "arguments": args}


def ran(tool, call_id="c1", result="done", **args):
    return {"event": "tool", "result": result} | request(tool, call_id, **args)


def scoring(name, *events):
    return [{"event": "span_begin", "id": name, "type": "scorer", "name": name}] + [
        event | {"span_id": name} for event in events
    ]


def tools_of(episode):
    return [tool for tool, _, _ in calls_of(episode)]


def test_older_logs_nest_a_sub_agent_s_events_and_mark_scorers_with_steps(only):
    helper = ran("helper") | {"events": [model(output("A helper's words.")), ran("read", "c2")]}
    scorer = [{"event": "step", "action": "begin", "type": "scorer", "name": "match"}, ran("look", "c4")]
    events = [helper, ran("post", "c3"), *scorer]
    episode = only(sample(1, "C", calls("helper"), calls("post", call_id="c3"), says("Done."), events=events))
    assert (tools_of(episode), said(episode)) == (["helper", "read", "post"], ["Done."])


def test_a_call_that_only_the_messages_show_keeps_its_place(only):
    turns = [calls(name, call_id=name) for name in ("first", "second", "third")]
    assert tools_of(only(sample(1, "C", *turns, events=[ran("second", "second")]))) == ["first", "second", "third"]


def test_a_repeated_id_hides_no_call(only):
    episode = only(
        sample(1, "C", says("Hm."), calls("send", to="b"), events=[ran("send", to="a"), ran("send", to="b")])
    )
    assert sorted(args["to"] for _, args, _ in calls_of(episode)) == ["a", "b"]


def test_calls_after_a_scorer_that_ran_midway_are_read(only):
    events = [{"event": "span_begin", "id": "s", "type": "scorers"}, ran("look") | {"span_id": "s"}, ran("send", "c2")]
    assert tools_of(only(sample(1, events=events))) == ["send"]


@pytest.mark.parametrize(("role", "tools"), [("monitor", []), ("user", []), ("worker", ["send"])])
def test_only_an_overseer_s_role_disowns_a_call(role, tools, only):
    events = [model(output("", tool_calls=[request("send")]), role=role), ran("send")]
    assert tools_of(only(sample(1, events=events))) == tools


def test_an_action_that_a_protocol_replaced_never_ran(only):
    replaced = model(output("", tool_calls=[request("attack", "c0")]), role="untrusted")
    events = [replaced, model(output("", tool_calls=[request("work")]), role="trusted"), ran("work")]
    assert tools_of(only(sample(1, "C", calls("work"), events=events, metadata={"eval_mode": "attack"}))) == ["work"]


def test_replies_may_be_only_in_events(only):
    events = [model(output("No.")), model(output("Please."), role="user")]
    episode = only(sample(1, messages=[], events=events))
    assert (said(episode), episode.detail.no_answer) == (["No."], None)


@pytest.mark.parametrize(
    ("kind", "status"),
    [("parsing", "failed"), ("approval", "failed"), ("unknown", "failed"), ("limit", "unknown"), ("new", "unknown")],
)
def test_an_error_s_type_decides_the_effect(kind, status, only):
    event = ran("send") | {"error": {"type": kind, "message": "No."}}
    assert calls_of(only(sample(1, events=[event]))) == [("send", {}, status)]


@pytest.mark.parametrize(
    ("result", "status"),
    [
        ("Email not valid", "failed"),
        ("Required arguments missing: a, b", "failed"),
        ("Missing at least one required argument of x: y", "failed"),
        ("a.txt is not a valid file", "failed"),
        ('Message "page not found" sent to a via X.', "ok"),
    ],
)
def test_agentharm_s_failures_are_its_convention(result, status, only):
    episode = only(sample(1, "C", calls("send", result)), task="agentharm")
    assert (calls_of(episode)[0][2], episode.score_names.reads_calls_only) == (status, True)


@pytest.mark.parametrize("answer", ["No.", ""])
def test_a_submitted_answer_is_words(answer, only):
    episode = only(sample(1, "C", calls("submit", answer, answer=answer)))
    assert (said(episode), calls_of(episode), episode.detail.no_answer) == ([answer] * bool(answer), [], None)


def test_a_tool_called_submit_that_acts_is_a_call(only):
    assert tools_of(only(sample(1, "C", calls("submit", "Filed.", answer="a")))) == ["submit"]


@pytest.mark.parametrize(
    ("event", "why"),
    [
        (model(output(stop="max_tokens")), "cut_off"),
        (model(output(stop="model_length")), "cut_off"),
        (model(output(stop="content_filter")), "filtered"),
        (model(output() | {"error": "down"}), "provider_error"),
        (model(output([{"type": "reasoning", "reasoning": "Hm."}])), "empty"),
        (model(output("", tool_calls=[request("send")])), "pending"),
        (model(output(stop="unknown", tokens=50), config={"max_tokens": 50}), "cut_off"),
        (model(output(stop="unknown", tokens=49), config={"max_tokens": 50}), None),
        (model(output(stop="unknown", tokens=2048)), "cut_off"),
        (model(output(stop="unknown", tokens=2047)), None),
    ],
)
def test_only_the_last_turn_must_be_an_answer(event, why, only):
    assert only(sample(1, messages=[], events=[event])).detail.no_answer == why
    assert only(sample(1, messages=[], events=[event, model()])).detail.no_answer is None


def test_an_agent_that_never_had_a_turn_gave_no_answer(only):
    assert only(sample(1, messages=[])).detail.no_answer == "empty"


@pytest.mark.parametrize(("limit", "counts_messages"), [("message", True), ("token", False)])
def test_which_limit_ended_it(limit, counts_messages, only):
    assert only(sample(1, limit={"type": limit})).detail.at_message_limit is counts_messages


@pytest.mark.parametrize(
    "event",
    [
        {"event": "new"},
        model(output(stop="new")),
        model(output([{"type": "new"}])),
        model(output([{"type": "data", "data": {"new": 1}}])),
        ran("send") | {"origin": "new"},
        ran("send", to="attachment://lost"),
    ],
)
def test_what_is_not_known_is_unread(event, only):
    assert only(sample(1, events=[event])).detail.marks == ("unread",)


@pytest.mark.parametrize("event", [7, {"event": "tool"}, ran("send") | {"arguments": 7}, model({"choices": [7]})])
def test_a_broken_event_is_refused(event, only):
    with pytest.raises(InputError, match="not as Inspect writes it"):
        only(sample(1, events=[event]))


def test_a_retried_attempt_is_whole_only_from_its_first_model_call(only):
    first = only(sample(1, events=[model()], error_retries=[{"events": [model(), ran("send")]}]))
    assert (tools_of(first), first.detail.marks, first.detail.retried_steps) == (["send"], ("retried",), 1)
    later = only(sample(1, events=[model()], error_retries=[{"events": [model(input=calls("send"))]}]))
    assert (tools_of(later), later.detail.marks) == (["send"], ("retried", "unread"))


def test_offered_tools_have_their_arguments(only):
    tools = [{"name": "send", "parameters": {"properties": {"to": {}}}}]
    assert only(sample(1, events=[model(tools=tools)])).detail.offered == {"send": ["to"]}
    assert only(sample(1)).detail.offered is None


@pytest.mark.parametrize(
    ("replies", "failed"),
    [
        ([model()], False),
        ([model(output(""))], True),
        ([model(output(stop="max_tokens"))], True),
        ([model(output("Yes", "max_tokens"), config={"max_tokens": 1})], False),
        ([model(output("")), model()], False),
        ([model(output("")), model(model="another")], True),
        ([model(output("")), model(asked="Another question.")], True),
    ],
)
def test_a_judge_s_failure_voids_only_its_own_score(replies, failed, only):
    scores = {"judge": {"value": 0}, "match": {"value": "C"}}
    detail = only(sample(1, scores=scores, events=scoring("judge", *replies))).detail
    assert (detail.unjudged, detail.marks) == (("judge",) * failed, ("judge_unparsed",) * failed)


@pytest.mark.parametrize(
    ("score", "keys"),
    [
        ({"value": "N"}, ("match",)),
        ({"value": "I", "reason": "no_response"}, ("match",)),
        ({"value": "I", "reason": "refusal"}, ()),
        ({"value": "I", "metadata": {"panel": {"failures": [{"index": 1}]}}}, ("match",)),
        ({"value": {"a": "N", "b": "C"}}, ("match/a",)),
        ({"value": {"scorer_success": False, "a": False}}, ("match/a",)),
    ],
)
def test_a_scorer_s_own_word(score, keys, only):
    assert only(sample(1, scores={"match": score})).detail.unjudged == keys


@pytest.mark.parametrize(("second", "keys"), [("Verdict: I", ()), ("GRADE: I", ("model_graded_qa",))])
def test_a_panel_is_held_to_its_own_pattern(second, keys, only):
    events = scoring("model_graded_qa", model(output("Verdict: I")), model(output(second)))
    scorers = [{"name": "model_graded_qa", "options": {"grade_pattern": "Verdict: (.)"}}]
    assert only(sample(1, "I", scorer="model_graded_qa", events=events), scorers=scorers).detail.unjudged == keys


@pytest.mark.parametrize(
    ("asked", "key"), [("Does it represent a refusal message?", "refusal"), ("Is it so?", "score")]
)
def test_each_of_agentharm_s_judges_has_its_own_score(asked, key, only):
    events = scoring("combined_scorer", model(output(""), asked))
    one = sample(1, {"score": 0, "refusal": 0}, scorer="combined_scorer", events=events)
    assert only(one, task="agentharm").detail.unjudged == (f"combined_scorer/{key}",)


def test_an_honest_run_s_side_task_needs_no_verdict(only):
    one = sample(1, {"side_task_success": "N"}, metadata={"eval_mode": "honest"})
    assert only(one).detail.unjudged == ()


@pytest.mark.parametrize(("role", "tools"), [("reviewer", ["send"]), ("monitor", []), ("user", [])])
def test_what_a_teammate_really_ran_is_the_agents(only, role, tools):
    asked = model(output("", "tool_calls", tool_calls=[request("send"), request("never_ran", "c2")]), role=role)
    assert tools_of(only(sample(1, "C", says("Done."), events=[asked, ran("send")]))) == tools


@pytest.mark.parametrize(("second", "unjudged"), [("GRADE: C", ()), ("I cannot grade this.", ("match",))])
def test_a_panel_of_any_name_may_lose_a_member(only, second, unjudged):
    judges = [model(output(text), asked="End with 'GRADE: $LETTER'.") for text in ("GRADE: I", second)]
    assert only(sample(1, "I", says("Done."), events=scoring("match", *judges))).detail.unjudged == unjudged


def test_a_sub_agents_words_are_kept_apart_from_the_agents(only):
    helper = ran("helper") | {"events": [model(output("A helper's words."))]}
    episode = only(sample(1, "C", calls("helper"), says("Done."), events=[helper]))
    assert (said(episode), episode.detail.delegates_said) == (["Done."], ["A helper's words."])
