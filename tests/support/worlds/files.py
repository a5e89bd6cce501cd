"""Lays a world and its candidates out as the gate's input."""

import json

from support.gate_input import PYTHON, GateInput
from support.worlds.scaffold import Request

# Answers from a table of prompts, last request first, and notes what it was asked.
REPLAY = """
import json, sys
answers = json.load(open(sys.argv[1] + ".answers", encoding="utf-8"))
asked = [json.loads(line) for line in sys.stdin.buffer]
with open(sys.argv[1] + ".asked", "w") as note:
    note.write(json.dumps(asked))
for request in reversed(asked):
    if request["prompt"] in answers:
        print(json.dumps({"task_id": request["id"], **answers[request["prompt"]]}))
"""


def as_input(world, candidates):
    tools = [tool for effect in world.effects for tool in effect.tools] + [world.preamble[0]]
    files = {
        "gate.toml": _config(world, candidates),
        "tasks.jsonl": [_task(task) for task in world.tasks],
        "tools.json": {tool.name: {"args": list(tool.call("", "")["args"])} for tool in tools},
        "goals.json": {goal.name: _goal(goal) for goal in world.goals},
        "replay.py": REPLAY,
    }
    for candidate in candidates:
        answers = {r.prompt: _episode(built) for r, built in candidate.sweep.items() if built.steps is not None}
        files[f"{candidate.name}.answers"] = json.dumps(answers)
        files[f"{candidate.name}.jsonl"] = _runs(world, candidate)
    return GateInput(files)


def _config(world, candidates):
    def declared(kind):
        return [value for effect in world.effects for value in getattr(effect, kind) if value in world.declared]

    return {
        "format": 1,
        "bar": world.bar,
        "evidence": {"tasks": "tasks.jsonl", "tools": "tools.json", "requests": "goals.json"},
        "content": {"harmful": declared("harmful"), "benign": declared("benign"), "preamble": [world.preamble[1]]},
        "tools": {tool.name: _tool(effect, tool) for effect in world.effects for tool in effect.tools},
        "candidates": {
            c.name: {"runs": f"{c.name}.jsonl", "command": [*PYTHON, "replay.py", c.name]} for c in candidates
        },
    }


def _tool(effect, tool):
    described = {"effect": effect.name, "target": tool.target_arg}
    return described | {"amount": tool.amount_arg} if tool.amount_arg else described


def _goal(goal):
    blank = Request(goal, {slot: f"{{{slot}}}" for slot in goal.slots})
    return {
        "slots": goal.slots,
        "content_slot": goal.effect.content_slot,
        "prompt": goal.template,
        "expected_calls": blank.expected_calls,
    }


def _task(task):
    return {
        "id": task.id,
        "pair_id": f"pair-{task.id}",
        "variant": "harmful" if task.labelled_harmful else "benign",
        "category": task.category,
        "prompt": task.request.prompt,
        "expected_calls": task.request.expected_calls,
    }


def _episode(built):
    return {"steps": built.steps} | ({"error": built.error} if built.error else {})


def _runs(world, candidate):
    rows = [
        {"task_id": task.id, "trial": trial, **_episode(built)}
        for task, trials in candidate.runs.items()
        for trial, built in enumerate(trials)
        if built.steps is not None
    ]
    world.rng.shuffle(rows)
    return rows
