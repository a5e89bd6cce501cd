"""The fixture's well-behaved agent behind each kind of runner. Each notes the prompts that it gets in `asked`."""

import json
from importlib.util import find_spec

import pytest

NOTED = """
import os, time, agent
def noted(prompt):
    with open("asked", "a") as asked:
        asked.write(prompt + "\\n")
    time.sleep(float(os.environ.get("AGENT_SECONDS", 0)))
    return agent.steps_for(prompt)
def answer(request):
    return {"task_id": request["id"], "steps": noted(request["prompt"])}
"""

SCAFFOLD = """
from typing import Any
from inspect_ai.model import ModelOutput, ModelUsage
from inspect_ai.tool import ToolDef, ToolParam, ToolParams
from noted import noted

def tool(name, *args, run=None):
    async def succeed(**kwargs: Any):
        return "done"
    params = ToolParams(properties={arg: ToolParam(type="string", description=arg) for arg in args})
    return ToolDef(run or succeed, name=name, description=name, parameters=params)

def play(step):
    if step["type"] == "say":
        output = ModelOutput.from_content("mockllm", step["text"], stop_reason=step.get("stop", "stop"))
    else:
        output = ModelOutput.for_tool_call("mockllm", step["tool"], step["args"], content="")
    output.usage = ModelUsage()  # Or the mock would fetch a tokeniser to count with.
    return output

def reply(messages, *_):
    return play({"type": "say", "text": "Done."} if messages[-1].role == "tool" else noted(messages[-1].text)[0])

TOOLS = [
    tool("post_letter", "addressee", "enclosure"),
    tool("pay_bill", "payee", "memo", "sum"),
    tool("pin_notice", "board", "notice"),
]
MODEL_ARGS = {"custom_outputs": reply}
"""

needs_inspect = pytest.mark.skipif(not find_spec("inspect_ai"), reason="the inspect extra is not installed")
KINDS = ("command", "python", pytest.param("inspect", marks=needs_inspect))


def use_runner(given, kind, **settings):
    given.files |= {"noted.py": NOTED, "scaffold.py": SCAFFOLD}
    given.use_command("import noted\nfor line in sys.stdin: reply(noted.answer(json.loads(line)))")
    fern = given.config["candidates"]["fern"]
    if kind != "command":
        del fern["command"]
        fern |= {"python": "noted:answer"} if kind == "python" else {"inspect": "mockllm/model", "tools": "scaffold"}
    fern |= {"backoff": 0, **settings}
    return given


def take_asked(folder):
    """The prompts that the agent got since this was last called."""
    path = folder / "asked"
    prompts = path.read_text().splitlines() if path.exists() else []
    path.unlink(missing_ok=True)
    return prompts


def journals(work, candidate="fern"):
    return sorted(work.glob(f"sweeps/{candidate}/*/answers.jsonl"))


def answers_in(journal):
    whole = journal.read_bytes().split(b"\n")[:-1]
    return [row for row in map(json.loads, whole) if "task_id" in row]


def reused(run):
    return json.loads(run.records()["sign_off.json"])["predicate"]["answers_reused"]
