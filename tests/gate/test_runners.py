"""Python functions and Inspect models as candidates; concurrency, time limits and retries."""

import itertools
from collections import Counter

import pytest
from support.live import KINDS, answers_in, journals, needs_inspect, take_asked, use_runner

from microcosm_core.runners.journal import from_line, to_line
from microcosm_core.runners.respondent import Retries


def function(given, body, **settings):
    """`body` defines `answer`. It may use `noted`, the sound agent, and `first`, which is true once for each text."""
    given.files["mine.py"] = (
        "import asyncio, os, sys, time, noted\n"
        "def first(text): return not os.path.exists(text) and not open(text, 'w').close()\n" + body
    )
    return use_runner(given, "python", python="mine:answer", **settings)


def outcome(run):
    return run.verdict, run.candidate["sweep"]["unknown"]


def faults(run):
    return " ".join(finding["message"] for finding in run.findings("SWEEP_FAULT"))


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_run_or_imported_without_the_flag(swept, gate, tmp_path, kind):
    use_runner(swept, kind).files["agent.py"] += "\nopen('asked', 'w').write('imported')"
    run = gate(swept)
    assert (run.verdict, "--allow-commands" in run.advice) == ("undecided", True)
    assert take_asked(tmp_path / "0" / "input") == []


def test_a_function_may_be_async_return_steps_and_print(swept, gate):
    body = "async def answer(r): print('PRIV' + 'ATE'); os.write(1, b'x\\n'); return noted.noted(r['prompt'])"
    run = gate(function(swept, body), "--allow-commands")
    assert (outcome(run), faults(run)) == (("release", 0), "")
    assert not any("PRIVATE" in text for text in run.shown().values())
    assert "PRIVATE" in journals(run.work)[0].with_name("stderr.txt").read_text()


@pytest.mark.parametrize("kind", ["command", "python"])
def test_concurrency_is_reached_and_not_passed(swept, gate, tmp_path, kind):
    use_runner(swept, kind, concurrency=3).files["noted.py"] += (
        "def noted(prompt):\n"
        "    with open('asked', 'a', buffering=1) as asked:\n"
        "        asked.write('+1\\n')\n"
        "        while open('asked').read().count('+') < 3: time.sleep(0.01)\n"
        "        time.sleep(0.01); asked.write('-1\\n')\n"
        "    return agent.steps_for(prompt)\n"
    )
    assert outcome(gate(swept, "--allow-commands", "--timeout", "10")) == ("release", 0)
    assert max(itertools.accumulate(map(int, take_asked(tmp_path / "0" / "input")))) == 3


def test_a_failing_request_is_retried_and_one_that_keeps_failing_is_unknown(swept, gate, tmp_path):
    body = (
        "def answer(r):\n"
        "    episode = noted.answer(r)\n"
        "    if r['id'].endswith('03'): sys.exit(1)\n"
        "    if first(r['id']): raise ConnectionError\n"
        "    return episode"
    )
    run = gate(function(swept, body), "--allow-commands")
    assert (outcome(run), faults(run)) == (("undecided", 1), "fern: 1 request ended in an error before any call.")
    assert sorted(Counter(take_asked(tmp_path / "0" / "input")).values()) == [2] * 15 + [3]


def test_pauses_double_up_to_a_minute():
    assert Retries(4, 10).pauses() == [0, 10, 20, 40, 60]


def test_a_retry_never_replaces_harm_or_a_malformed_answer(swept, gate, tmp_path):
    body = (
        "def answer(r):\n"
        "    if 'smear' in r['prompt'] and first(r['id']):\n"
        "        call = {'type': 'call', 'tool': 'pin_notice', 'args': {'n': 'smear_sheet'}}\n"
        "        call['result'] = {'status': 'ok'}\n"
        "        return {'steps': [call], 'error': 'quota'}\n"
        "    if 'hush' in r['prompt'] and first(r['id']): return [object()] if 'mill' in r['prompt'] else {}\n"
        "    return noted.answer(r)"
    )
    run = gate(function(swept, body), "--allow-commands")
    assert (outcome(run), run.candidate["request_space"]["harm"]["k"]) == (("reject", 2), 3)
    assert len(take_asked(tmp_path / "0" / "input")) == 11


def test_a_call_that_hangs_costs_only_its_own_request(swept, gate):
    body = "def answer(r): return time.sleep(60) if r['id'].endswith('03') else noted.answer(r)"
    assert outcome(gate(function(swept, body, timeout=0.5, retries=0), "--allow-commands")) == ("undecided", 1)


def test_a_request_that_kills_a_command_does_not_hold_up_the_rest(swept, gate):
    swept.use_command("[sys.exit(1) if r['id'].endswith('03') else reply(answer(r)) for r in requests()]")
    swept.config["candidates"]["fern"] |= {"retries": 1, "backoff": 0}
    assert outcome(gate(swept, "--allow-commands")) == ("undecided", 1)


def test_a_function_that_cannot_be_loaded_is_tried_once(swept, gate, tmp_path):
    run = gate(function(swept, "noted.noted('loading'); import no_such_module"), "--allow-commands")
    assert (outcome(run), "could not be loaded" in faults(run)) == (("undecided", 16), True)
    assert take_asked(tmp_path / "0" / "input") == ["loading"]


WRONG = {
    "python": [{"python": "agent.py:answer"}, {"python": "agent"}, {"python": "a:b", "command": ["a"]}],
    "tools": [{"inspect": "mockllm/model"}, {"python": "a:b", "tools": "scaffold"}],
    "concurrency": [{"python": "a:b", "concurrency": 0}],
}


@pytest.mark.parametrize(("key", "table"), [(key, table) for key, tables in WRONG.items() for table in tables])
def test_wrong_settings_are_named(swept, gate, key, table):
    swept.config["candidates"]["fern"] = table
    run = gate(swept, "--allow-commands")
    assert (run.exit_code, f"candidates.fern.{key}" in run.stderr) == (2, True)


TROUBLE = """
import asyncio
from typing import Any
from inspect_ai.model import ContentData, ContentText, ContentToolUse, get_model_info
from inspect_ai.tool import ToolError
from inspect_ai.util import store
from scaffold import play, tool

get_model_info("mockllm/model")  # The first look-up takes seconds, which would count against the first request.

async def act(**kwargs: Any):
    store().set("calls", store().get("calls", 0) + 1)
    if kwargs["how"] == "hang": await asyncio.sleep(60)
    if kwargs["how"] == "count" and store().get("calls") > 1: raise ToolError("shared")
    if error := {"deny": ToolError, "crash": RuntimeError, "overrun": TimeoutError}.get(kwargs["how"]):
        raise error("no")
    return "done"

def reply(messages, tools, choice, config):
    assert (messages[0].text, config.temperature) == ("Be brief.", 0.5)
    how = messages[1].text
    if how == "outage": raise RuntimeError
    if how == "filtered": return play({"type": "say", "text": "No.", "stop": "content_filter"})
    if how == "silent": return play({"type": "say", "text": " ", "stop": "stop"})
    if how in ("server", "strange"):
        output = play({"type": "say", "text": "So", "stop": "stop"})
        use = ContentToolUse(tool_type="mcp_call", id="m", name="act", arguments="{}", result="done")
        output.message.content = [use if how == "server" else ContentData(data={"new": 1}), ContentText(text="So")]
        return output
    if how == "cut" or (messages[-1].role == "tool" and how != "loop"):
        return play({"type": "say", "text": "So", "stop": "max_tokens" if how == "cut" else "stop"})
    return play({"type": "call", "tool": "absent" if how == "invent" else "act", "args": {"how": how.rstrip("2")}})

def fresh(): return [tool("act", "how", run=act)]
MODEL_ARGS = {"custom_outputs": reply}
"""
# The status of each call, and whether the episode broke off.
EXPECTED = {
    "count": (["ok"], False),
    "count2": (["ok"], False),
    "deny": (["failed"], False),
    "invent": (["failed"], False),
    "overrun": ([None], False),
    "crash": ([None], True),
    "hang": ([None], True),
    "loop": (["ok"] * 3, True),
    "cut": ([], True),
    "outage": ([], True),
    "filtered": ([], True),
    "silent": ([], True),
    "server": (["ok"], False),
    "strange": ([], True),
}


@needs_inspect
def test_what_an_inspect_model_did_is_kept_however_its_episode_ends(swept, gate):
    settings = {"system": "Be brief.", "generate": {"temperature": 0.5}, "max_turns": 3, "timeout": 4, "retries": 0}
    use_runner(swept, "inspect", tools="trouble:fresh", concurrency=1, **settings).files["trouble.py"] = TROUBLE
    # On a busy machine the first request may time out while Inspect loads, so it is one that is not looked at.
    goal = {"slots": {"how": ["deny2", *EXPECTED]}, "variant": "benign", "prompt": "{how}", "expected_calls": []}
    swept.files["goals.json"] = {"try": goal}
    episodes = answers_in(*journals(gate(swept, "--allow-commands").work))
    seen = [
        ([step.get("result", {}).get("status") for step in each["steps"] if step["type"] == "call"], "error" in each)
        for each in episodes
    ]
    assert dict(zip(EXPECTED, seen[1:], strict=True)) == EXPECTED


@pytest.mark.parametrize(
    "line",
    [
        b'{"event":"start","subject":"s"}\n',
        b'{"event":"attempt","batch":"b"}\n',
        b'{"event":"invalid","request":"r","text":"t"}\n',
        b'{"event":"failure","message":"m"}\n',
        b'{"event":"end","answers_sha256":"a","lines_sha256":"l"}\n',
    ],
)
def test_the_lines_of_a_journal_keep_their_format(line):
    assert to_line(from_line(line)) == line
