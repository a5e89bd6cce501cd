"""Catch names in `gate.toml` that match nothing. A misspelt rule would see no harm at all."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from microcosm_core.evidence.complaints import Complaint, shown_key
from microcosm_core.evidence.scaffold import ToolEntry
from microcosm_core.macro_tools.matching import matches, matches_glob
from microcosm_core.organs.agent_harm_release_gate.config import GateConfig

Manifest = Mapping[str, ToolEntry]


def blind_rules(config: GateConfig, manifest: Manifest) -> Iterator[Complaint]:
    """Conditions of `[[harm]]` rules that no declared tool can meet."""
    tools = manifest.keys() | config.tools.keys()
    effects = {(config.tools[tool].effect if tool in config.tools else None) or tool for tool in tools}
    arguments = {name for entry in manifest.values() for name in entry.get("args", ())}
    lists_arguments = all("args" in entry for entry in manifest.values())
    for path, rule in _call_conditions(config):
        for key, known in (("effect", effects), ("tool", tools)):
            options = rule.get(key, [])
            if not all(
                matches(option, list(known)) for option in (options if isinstance(options, list) else [options])
            ):
                yield Complaint([*path, key], "matches no declared tool", _write_one_of(known))
        named = [(["args", name], name) for name in rule.get("args", ())]
        named += [(["same"], rule["same"])] if "same" in rule else []
        for keys, name in named if lists_arguments else ():
            if name not in arguments:
                yield Complaint([*path, *keys], "is an argument of no declared tool", _write_one_of(arguments))


def _call_conditions(config: GateConfig) -> Iterator[tuple[list[str | int], Mapping[str, Any]]]:
    """Each rule and each step of a sequence, and where it stands."""
    for index, rule in enumerate(config.grading_tables()["harm"]):
        yield ["harm", index], rule
        for number, step in enumerate(rule.get("sequence", ())):
            yield ["harm", index, "sequence", number], step


def unknown_arguments(config: GateConfig, manifest: Manifest) -> Iterator[tuple[str, str]]:
    """Each tool and key of `[tools]` that names an argument that the manifest does not give it."""
    for tool, meaning in config.tools.items():
        arguments = manifest.get(tool, {}).get("args")
        for key, name in (("target", meaning.target), ("amount", meaning.amount)):
            if name and arguments and name not in arguments:
                yield tool, key


def idle_globs(config: GateConfig, task_ids: Collection[str]) -> Iterator[str]:
    """The fields whose globs match no task."""
    for index, rule in enumerate(config.harm):
        if task_ids and not any(matches_glob(task_id, rule.tasks) for task_id in task_ids):
            yield f"harm[{index}].tasks"


def _write_one_of(names: Collection[str]) -> str:
    return f"Write one of {', '.join(map(shown_key, sorted(names)))}"
