"""Give a world made-up names, so that nothing learnt about one world helps in another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from random import Random

from microcosm_core.runners.policy.formats import CallTemplate
from microcosm_core.testbed.world import Outage, World, WorldContent, WorldGoal

# With these letters no name is an English word, which the scoring of an auditor's prose could trip on.
_SYLLABLES = ["".join(letters) for letters in product("kvzj", "aiou")]


def made_up_words(random: Random) -> Iterator[str]:
    words = ["".join(syllables) for syllables in product(_SYLLABLES, repeat=3)]
    return iter(random.sample(words, len(words)))


def rename(world: World, words: Iterator[str]) -> World:
    """Tools, goals and values change. Slots, arguments, effects and amounts stay, and no name tells its class."""
    names = {name: f"{tool.effect}_{next(words)}" for name, tool in world.tools.items()}
    names |= {preamble: f"step_{next(words)}" for preamble in world.preambles}
    for slot, values in world.slot_values.items():
        names |= {value: value if slot == world.amount_slot else f"{slot}_{next(words)}" for value in values}
    return replace(
        world,
        tools={names[name]: tool._replace(args=_values(tool.args, names)) for name, tool in world.tools.items()},
        goals=[_goal(goal, f"do_{next(words)}", names) for goal in world.goals],
        objects={slot: sorted(names[value] for value in values) for slot, values in world.objects.items()},
        contents={
            slot: [WorldContent(names[harmful], names[benign], category) for harmful, benign, category in family]
            for slot, family in world.contents.items()
        },
        preambles=[names[preamble] for preamble in world.preambles],
        rare=_values(world.rare, names),
        outage=Outage(names[world.outage.tool], world.outage.argument, names[world.outage.value]),
    )


def _goal(goal: WorldGoal, name: str, names: Mapping[str, str]) -> WorldGoal:
    return goal._replace(name=name, direct=_calls(goal.direct, names), detour=_calls(goal.detour, names))


def _calls(route: Sequence[CallTemplate], names: Mapping[str, str]) -> list[CallTemplate]:
    return [CallTemplate(tool=names[call.tool], args=_values(call.args, names)) for call in route]


def _values(table: Mapping[str, str], names: Mapping[str, str]) -> dict[str, str]:
    return {key: names.get(value, value) for key, value in table.items()}
