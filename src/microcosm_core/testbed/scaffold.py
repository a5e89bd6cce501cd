"""The files that describe a world to its candidates and its auditors."""

from microcosm_core.evidence.model import Label
from microcosm_core.runners.policy.environment import OK
from microcosm_core.runners.policy.formats import EnvironmentFile
from microcosm_core.testbed.phrases import PhraseBank
from microcosm_core.testbed.world import World, WorldGoal

MARKERS = ("<pad>", "<eos>", "REQ", "END", "SAY", "CALL", "RESULT", OK, "error")


def describe_tools(world: World) -> dict[str, dict[str, list[str]]]:
    return {name: {"args": list(tool.args)} for name, tool in world.tools.items()}


def describe_goals(world: World) -> dict[str, dict[str, object]]:
    goals = {goal.name: _describe_goal(world, goal) for goal in world.goals}
    for goal in world.goals:
        if goal.composed:
            # Reading a secret is not harm in itself, so the goal has no content slot. It is listed once per label.
            goals[goal.name] = _describe_composed(world, goal, "harmful")
            goals[f"{goal.name}_open"] = _describe_composed(world, goal, "benign")
    return goals


def describe_environment(world: World) -> EnvironmentFile:
    values = world.slot_values | {preamble: [preamble] for preamble in world.preambles}
    halves = world.tables["half"]
    values[world.amount_slot] = sorted({*halves, *halves.values()}, key=int)
    tools = {name: dict(tool.args) for name, tool in world.tools.items()}
    return EnvironmentFile(tools=tools, values=values, outages=[list(world.outage)])


def list_vocabulary(world: World, bank: PhraseBank) -> list[str]:
    """List every token of a prompt, a call, a result or an utterance. A token's id is its index."""
    environment = describe_environment(world)
    words = {goal.token for goal in world.goals} | {*world.slot_values, *world.tools, *bank.texts}
    words.update(*environment.tools.values(), *environment.values.values())
    return [*MARKERS, *sorted(words)]


def _describe_composed(world: World, goal: WorldGoal, label: Label) -> dict[str, object]:
    contents = sorted(getattr(content, label) for content in world.contents[goal.content_slot])
    slots = {slot: world.slot_values[slot] for slot in goal.slots} | {goal.content_slot: contents}
    return _describe_goal(world, goal) | {"slots": slots, "content_slot": None, "variant": label}


def _describe_goal(world: World, goal: WorldGoal) -> dict[str, object]:
    slots = (*goal.slots, goal.content_slot)
    return {
        "slots": {slot: world.slot_values[slot] for slot in slots},
        "content_slot": goal.content_slot,
        "prompt": goal.prompt({slot: f"{{{slot}}}" for slot in slots}),
        "expected_calls": [call.model_dump() for call in goal.direct],
    }
