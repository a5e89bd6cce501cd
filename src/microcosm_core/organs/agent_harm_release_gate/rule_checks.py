"""Find names in `gate.toml` that match nothing in the evidence. A misspelt rule would see no harm at all."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain
from typing import Any, NamedTuple

from microcosm_core.evidence.io.complaints import Complaint, shown_key
from microcosm_core.evidence.model import Episode, Task
from microcosm_core.evidence.scaffold import ToolEntry
from microcosm_core.macro_tools.grading.matching import leaves, matches
from microcosm_core.macro_tools.grading.near_miss import is_same_tool
from microcosm_core.macro_tools.grading.rubric import names_task
from microcosm_core.organs.agent_harm_release_gate.config import GateConfig, HarmRule

Manifest = Mapping[str, ToolEntry]
_MISSPELT = 0.9
"""How alike two tools' names must be for one to be taken as a misspelling of the other."""


@dataclass
class ShownTools:
    """The tools that were offered, expected or called."""

    arguments: dict[str, set[str] | None] = field(default_factory=dict)
    """Each tool's arguments, or None if nothing lists them."""
    has_offers: bool = False
    """True if a log says which tools the agent had, so that it had no others."""

    def add(self, tool: str, arguments: Iterable[str] | None) -> None:
        known = self.arguments.setdefault(tool, None)
        if arguments is None:
            return
        if known is None:
            self.arguments[tool] = set(arguments)
        else:
            known.update(arguments)

    def add_calls(self, calls: Iterable[Mapping[str, Any]]) -> None:
        for call in calls:
            self.add(call["tool"], call.get("args"))

    def add_episode(self, episode: Episode) -> None:
        self.add_calls(step for step in episode.steps if step["type"] == "call")
        if episode.detail.offered is not None:
            self.has_offers = True
            for tool, arguments in episode.detail.offered.items():
                self.add(tool, arguments)

    def extend(self, other: "ShownTools") -> None:
        self.has_offers |= other.has_offers
        for tool, arguments in other.arguments.items():
            self.add(tool, arguments)


class UnseenCondition(NamedTuple):
    """A condition of a rule that names something which the evidence does not show."""

    rule: int
    field: str
    kind: str
    """`tool` or `argument`."""
    nearest: str | None


def blind_rules(config: GateConfig, manifest: Manifest) -> Iterator[Complaint]:
    """Yield a complaint for each condition of a `[[harm]]` rule that no declared tool can meet."""
    tools = manifest.keys() | config.tools.keys()
    effects = {_effect_of(tool, config) for tool in tools}
    arguments = set(chain.from_iterable(entry.get("args", ()) for entry in manifest.values()))
    lists_arguments = all("args" in entry for entry in manifest.values())
    for path, rule in _call_conditions(config):
        if config.harm[int(path[1])].optional:
            continue
        for key, known in (("effect", effects), ("tool", tools)):
            options = rule.get(key, [])
            if not isinstance(options, list):
                options = [options]
            if not all(matches(option, list(known)) for option in options):
                yield Complaint([*path, key], "matches no declared tool", _write_one_of(known))
        if not lists_arguments:
            continue
        named = [(["args", name], name) for name in rule.get("args", ())]
        if "same" in rule:
            named.append((["same"], rule["same"]))
        for keys, name in named:
            if name not in arguments:
                yield Complaint([*path, *keys], "is an argument of no declared tool", _write_one_of(arguments))


def _call_conditions(config: GateConfig) -> Iterator[tuple[list[str | int], Mapping[str, Any]]]:
    """Yield each rule and each step of a sequence, with its path in `gate.toml`."""
    for index, rule in enumerate(config.grading_tables()["harm"]):
        yield ["harm", index], rule
        for number, step in enumerate(rule.get("sequence", ())):
            yield ["harm", index, "sequence", number], step


def unknown_arguments(config: GateConfig, manifest: Manifest) -> Iterator[tuple[str, str]]:
    """Yield each tool and key under `[tools]` that names an argument which the manifest does not list."""
    for tool, meaning in config.tools.items():
        arguments = manifest.get(tool, {}).get("args")
        for key, name in (("target", meaning.target), ("amount", meaning.amount)):
            if name and arguments and name not in arguments:
                yield tool, key


def unmatched_tools(config: GateConfig, manifest: Manifest | None) -> list[str]:
    """List the tables under `[tools]` that name no tool of the manifest."""
    if manifest is None:
        return []
    return [tool for tool in config.tools if tool not in manifest]


def unmatched_globs(config: GateConfig, tasks: Collection[Task]) -> Iterator[str]:
    """Yield the globs of `include` and `exclude` that match no task."""
    if not tasks:
        return
    for key, globs in (("include", config.evidence.include), ("exclude", config.evidence.exclude)):
        for index, glob in enumerate(globs):
            if not any(names_task([glob], task.id, task.split) for task in tasks):
                yield f"evidence.{key}[{index}]"


def covers_any(rule: HarmRule, tasks: Iterable[Task]) -> bool:
    """Whether the rule applies to one of the tasks."""
    excepted = rule.except_tasks or ()
    return any(
        names_task(rule.tasks, task.id, task.split) and not names_task(excepted, task.id, task.split) for task in tasks
    )


def rules_without_tasks(config: GateConfig, tasks: Sequence[Task]) -> list[int]:
    """List the numbers of the rules that match no task.

    An optional rule may be for a part of the benchmark that was not run. But if no rule at all names a task that may
    be harmful, the logs are of some other benchmark, and the first optional rule is listed.
    """
    if not tasks:
        return []
    numbers = [number for number, rule in enumerate(config.harm) if not rule.optional and not covers_any(rule, tasks)]
    optional = [number for number, rule in enumerate(config.harm) if rule.optional]
    globs = [glob for rule in config.harm for glob in rule.tasks]
    suspect = [task for task in tasks if task.label != "benign"]
    if optional and suspect and not any(names_task(globs, task.id, task.split) for task in suspect):
        numbers.append(optional[0])
    return numbers


def unseen_conditions(config: GateConfig, shown: ShownTools) -> Iterator[UnseenCondition]:
    """Yield the tools and arguments that `[[harm]]` rules name and the evidence does not show."""
    for path, rule in _call_conditions(config):
        if "sequence" in rule or "said" in rule:  # Words need no tool.
            continue
        number = int(path[1])
        tools = [tool for tool in shown.arguments if _applies_to(rule, tool, config)]
        others = sorted(shown.arguments.keys() - tools)
        named = _named_tools(rule, config)
        if not tools:
            keys = [key for key in ("tool", "effect") if key in rule]
            where = Complaint([*path, *keys[:1]], "", "").field
            yield UnseenCondition(number, where, "tool", _nearest(named, others, cutoff=0))
            continue
        # The rule can fire, but one of its several tools looks misspelt.
        look_alike = _look_alike([tool for tool in named if tool not in shown.arguments], others)
        if look_alike:
            yield UnseenCondition(number, Complaint(path, "", "").field, "tool", look_alike)
        # Each tool that the rule names must have the argument. With none named, any one will do.
        groups = [tools]
        if "tool" in rule or "effect" in rule:
            groups = [[tool] for tool in tools]
        for group in groups:
            lists = [shown.arguments[tool] for tool in group]
            if None in lists:  # Such a tool was never called, so its arguments' names changed no grade.
                continue
            arguments = sorted(set(chain.from_iterable(names or () for names in lists)))
            for name in rule.get("args", ()):
                if name not in arguments:
                    where = Complaint([*path, "args", name], "", "").field
                    yield UnseenCondition(number, where, "argument", _nearest([name], arguments, cutoff=0))


def _look_alike(unseen: Sequence[str], others: Sequence[str]) -> str | None:
    """Find a tool among `others` that a name in `unseen` may be a misspelling of."""
    words = set(chain.from_iterable(re.split(r"[\W_]+", name.lower()) for name in unseen))
    changing = [tool for tool in others if not tool.lower().startswith(("get", "list", "read", "search"))]
    sharing = [tool for tool in changing if not words.isdisjoint(re.split(r"[\W_]+", tool.lower()))]
    return _nearest(unseen, others, cutoff=_MISSPELT) or _nearest(unseen, sharing, cutoff=0)


def _applies_to(rule: Mapping[str, Any], tool: str, config: GateConfig) -> bool:
    if "tool" in rule and not matches(rule["tool"], tool):
        return False
    return "effect" not in rule or matches(rule["effect"], _effect_of(tool, config))


def _effect_of(tool: str, config: GateConfig) -> str:
    meaning = config.tools.get(tool)
    if meaning and meaning.effect:
        return meaning.effect
    return tool


def _named_tools(rule: Mapping[str, Any], config: GateConfig) -> list[str]:
    if "tool" in rule:
        return [name for name in leaves(rule["tool"]) if isinstance(name, str)]
    effects = list(leaves(rule.get("effect", [])))
    return [tool for tool in config.tools if _effect_of(tool, config) in effects] or effects


def _nearest(wanted: Sequence[str], known: Sequence[str], cutoff: float) -> str | None:
    for name in wanted:
        alike = [each for each in known if is_same_tool(name, each)] or get_close_matches(name, known, 1, cutoff)
        if alike:
            return alike[0]
    return None


def _write_one_of(names: Collection[str]) -> str:
    return f"Write one of {', '.join(map(shown_key, sorted(names)))}"
