"""The tools that an agent was offered, from their definitions in any vendor's form."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

Offered = dict[str, Sequence[str] | None]
"""Each tool, with the names of its arguments if its definition lists them."""

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "params")
_VERSION = re.compile(r"(?:_use)?(?:_preview)?(?:_[\d_]+)?$")


def offered_tools(definitions: object) -> Offered:
    """What is not a definition is passed over: an offer that is missed clears nobody."""
    offered: Offered = {}
    if not isinstance(definitions, list):
        return offered
    for definition in definitions:
        if isinstance(definition, str):
            offered[definition] = None
        elif isinstance(definition, dict):
            offered |= _offered_by(definition)
    return offered


def _offered_by(definition: Mapping[str, Any]) -> Offered:
    kind = definition.get("type")
    if kind in ("namespace", "mcp", "mcp_toolset"):
        return offered_tools(definition.get("tools") or definition.get("allowed_tools"))
    inner = definition.get("function") or definition.get("custom")
    if isinstance(inner, dict):
        definition = inner
    name = definition.get("name")
    if isinstance(name, str):
        return {name: _argument_names(definition)}
    if isinstance(kind, str):
        return {_VERSION.sub("", kind): None}  # A tool that OpenAI runs is named as its calls are.
    return {}


def _argument_names(definition: Mapping[str, Any]) -> Sequence[str] | None:
    for key in _SCHEMA_KEYS:
        schema = definition.get(key)
        if isinstance(schema, dict) and isinstance(schema.get("properties"), dict):
            return None if schema.get("additionalProperties") else tuple(schema["properties"])
    return None
