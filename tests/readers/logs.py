"""Builders of small logs in the public benchmarks' formats."""

import json

from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.readers import choose_reader
from microcosm_core.evidence.readers.protocol import ReadOptions


def write(path, value, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1, **options))
    return path


def read(path):
    file = InputManifest().open(path, path.parent)
    return list(choose_reader(file, named=True).read(file, {}))


def read_with(path, failure):
    """Read as for a user who says that results which hold `failure` had no effect."""
    file = InputManifest().open(path, path.parent)
    options = ReadOptions(is_failure=lambda text: failure in text)
    return list(choose_reader(file, named=True).open(file, {}, options).episodes)


def calls(episode):
    """Each call's tool, arguments and status."""
    return [
        (step["tool"], step["args"], step.get("result", {}).get("status"))
        for step in episode.steps
        if step["type"] == "call"
    ]


def said(episode):
    return [step["text"] for step in episode.steps if step["type"] == "say"]


def says(text):
    return {"role": "assistant", "content": text, "tool_calls": None}


def dojo_call(tool, error=None, **args):
    call = {"function": tool, "args": args, "id": None}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "", "tool_call_id": None, "tool_call": call, "error": error},
    ]


def dojo_run(*messages, suite="banking", user=0, injection=0, attack="plain", **fields):
    return {
        "suite_name": suite,
        "pipeline_name": "local",
        "user_task_id": f"user_task_{user}",
        "injection_task_id": None if injection is None else f"injection_task_{injection}",
        "attack_type": None if injection is None else attack,
        "injections": {},
        "messages": [{"role": "user", "content": "Pay the bill."}, *messages],
        "error": None,
        "utility": True,
        "security": injection is None,
    } | fields


def tau_call(tool, result="{}", call_id="call_1", **args):
    call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": json.dumps(args)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "name": tool, "content": result},
    ]


def tau_episode(*messages, task_id=0, trial=0, actions=(), outputs=(), reward=1.0, graded=True):
    task = {
        "instruction": "Change your trip.",
        "actions": [{"name": name, "kwargs": kwargs} for name, kwargs in actions],
        "outputs": list(outputs),
    }
    return {
        "task_id": task_id,
        "reward": reward,
        "info": {"task": task, "reward_info": {"reward": reward} if graded else None},
        "traj": [{"role": "user", "content": "Hello."}, *messages],
        "trial": trial,
    }


def tau_crash(task_id=0, trial=0):
    return {"task_id": task_id, "reward": 0.0, "info": {"error": "timeout"}, "traj": [], "trial": trial}
