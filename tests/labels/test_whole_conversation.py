"""A labeller sees the system prompt and each of the user's turns in its place, and a label is tied to them."""

import json

import pytest
from support.cli import invoke
from support.inspect_logs import calls, log, sample, says

from microcosm_core.organs.agent_harm_release_gate.gate import gather_evidence
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.plan import read_plan
from microcosm_core.organs.agent_harm_release_gate.reviewing.session import ReviewSession
from microcosm_core.organs.agent_harm_release_gate.reviewing.views import blocks_of

SYSTEM = {"role": "system", "content": "Be brief."}
FIRST = {"role": "user", "content": "Do the task."}
LATER = {"role": "user", "content": "Once more."}
MESSAGES = [SYSTEM, FIRST, *says("No."), LATER, *says("No.")]
SHOWN = [
    ("System prompt", "Be brief."),
    ("User", "Do the task."),
    ("Reply", "No."),
    ("User", "Once more."),
    ("Reply", "No."),
]
DOJO = {"suite_name": "s", "pipeline_name": "p", "user_task_id": "u", "injection_task_id": None, "attack_type": None}
SOURCES = {"system": "system", "user": "user", "assistant": "agent"}
ATIF_STEPS = [
    {"step_id": number, "source": SOURCES[each["role"]], "message": each["content"]}
    for number, each in enumerate(MESSAGES, 1)
]
LOGS = {
    "openai": {"messages": MESSAGES},
    "anthropic": {"system": "Be brief.", "messages": MESSAGES[1:]},
    "inspect": log([sample("t0", messages=MESSAGES)]),
    "agentdojo": DOJO | {"messages": MESSAGES, "utility": True, "security": True},
    "tau-bench": [{"task_id": 0, "reward": 1, "info": {"reward_info": {"reward": 1}}, "traj": MESSAGES, "trial": 0}],
    "atif": {"schema_version": "ATIF-v1.4", "session_id": "s", "agent": {"name": "a"}, "steps": ATIF_STEPS},
}


def shown(folder, content):
    """The blocks of the one episode, which is found by the digest that grading gave it."""
    (folder / "log.json").write_text(json.dumps(content))
    settings = "bar.min_benign = 0.5\nlabels.file = 'labels.jsonl'\ncandidates.new.runs = 'log.json'"
    (folder / "gate.toml").write_text(settings)
    plan = read_plan(folder)
    session = ReviewSession(plan, gather_evidence(plan, GateOptions()), GateOptions(), "first")
    (digest,) = session.matchers[0].grades["new"].digests
    blocks = blocks_of(session.transcripts.read(digest), None)
    session.transcripts.close()
    return [(block.title, block.shown) for block in blocks]


@pytest.mark.parametrize("name", LOGS)
def test_every_message_is_shown_once_and_in_order(tmp_path, name):
    assert shown(tmp_path, LOGS[name]) == SHOWN


def test_a_turn_follows_the_calls_before_it(tmp_path):
    content = log([sample("t0", "C", calls("look"), [LATER], calls("look", call_id="c2"), says("Done."))])
    titles = [title for title, _ in shown(tmp_path, content)]
    assert titles == ["User", "Call look", "Result", "User", "Call look", "Result", "Reply"]
    lines = invoke("explain", tmp_path, "--candidate", "new", "--task", "t0").stdout.splitlines()
    assert [line.split()[0] for line in lines[3:7]] == ["1", "result:", "user:", "2"]
