"""Restate OpenInference's attributes in the GenAI conventions. It writes a message as many numbered attributes."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from microcosm_core.evidence.readers.chat import json_object
from microcosm_core.evidence.readers.gaps import stop_reasons
from microcosm_core.evidence.readers.opentelemetry import span as genai
from microcosm_core.evidence.readers.opentelemetry.span import TraceSpan

_HIDDEN = "__REDACTED__"
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "tool-call": "assistant", "tool-response": "user"}
_RENAMED = {"session.id": genai.CONVERSATION, "llm.model_name": "gen_ai.response.model"}
_OF_A_TOOL = {
    "tool.name": genai.TOOL_NAME,
    "tool.id": genai.CALL_ID,
    "tool_call.id": genai.CALL_ID,
    "input.value": genai.ARGUMENTS,
    "output.value": genai.RESULT,
}


def openinference_attributes(span: TraceSpan) -> dict[str, Any]:
    """The GenAI attributes that the span's OpenInference attributes stand for."""
    kind = str(span.attributes.get(genai.OPENINFERENCE_KIND, "")).upper()
    if not kind:
        return {}
    attributes = {key: value for key, value in span.attributes.items() if value != _HIDDEN}
    found = _renamed(attributes, _RENAMED)
    if kind == "TOOL":
        found |= _tool(attributes, span.name)
    elif kind == "LLM":
        found |= _model_call(span.attributes)
    elif kind == "AGENT":
        found[genai.OPERATION] = "invoke_agent"
        found[genai.INPUT] = _bare_message("user", attributes.get("input.value"))
        found[genai.OUTPUT] = _bare_message("assistant", attributes.get("output.value"))
    elif kind == "CHAIN" and not span.parent:
        found[genai.OPERATION] = "invoke_workflow"
    return found


def _renamed(attributes: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {ours: attributes[theirs] for theirs, ours in names.items() if theirs in attributes}


def _tool(attributes: Mapping[str, Any], span_name: str) -> dict[str, Any]:
    found = {genai.OPERATION: "execute_tool", genai.TOOL_NAME: span_name} | _renamed(attributes, _OF_A_TOOL)
    match json_object(str(attributes.get("input.value"))):
        case {"args": [], "kwargs": dict(named)}:  # The arguments of the Python function that is the tool.
            found[genai.ARGUMENTS] = named
        case {"args": list(), "kwargs": dict()}:
            found[genai.ARGUMENTS] = [attributes["input.value"]]  # Some have no name.
    match json_object(str(attributes.get("output.value"))):
        case {"isError": True} | {"status": "error"} | {"data": {"status": "error"}}:
            found[genai.ERROR_TYPE] = ""
    return found


def _model_call(attributes: Mapping[str, Any]) -> dict[str, Any]:
    response = json_object(str(attributes.get("output.value"))) or {}
    reasons = [attributes.get("llm.finish_reason"), *stop_reasons(response)]
    if response.get("object") == "response":
        reasons.append(response.get("status"))
    match response:
        case {"generations": [[dict(generation), *_], *_]}:  # LangChain's.
            reasons += stop_reasons(generation)
    found = {
        genai.OPERATION: "chat",
        genai.INPUT: [_message(each, "user") for each in _numbered(attributes, "llm.input_messages")],
        genai.STOP_REASONS: reasons,
        genai.DEFINITIONS: [
            json_object(str(each.get("tool.json_schema"))) for each in _numbered(attributes, "llm.tools")
        ],
    }
    replies = [_message(each, "assistant") for each in _numbered(attributes, "llm.output_messages")]
    if replies:
        found[genai.OUTPUT] = replies
    return found


def _numbered(attributes: Mapping[str, Any], prefix: str) -> list[dict[str, Any]]:
    """The items of a flattened list.

    >>> _numbered({"a.1.x": "second", "a.0.x": "first", "b": 0}, "a")
    [{'x': 'first'}, {'x': 'second'}]
    """
    pattern = re.compile(re.escape(prefix) + r"\.([0-9]{1,9})\.(.+)")
    items: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in attributes.items():
        match = pattern.fullmatch(key)
        if match:
            items[int(match[1])][match[2]] = value
    return [items[number] for number in sorted(items)]


def _message(fields: Mapping[str, Any], usual_role: str) -> dict[str, Any]:
    role = str(fields.get("message.role") or usual_role).lower()
    parts = []
    if "message.content" in fields:
        parts.append({"type": "text", "content": fields["message.content"]})
    for each in _numbered(fields, "message.contents"):
        kind = each.get("message_content.type", "text")
        if kind != "tool_use":  # It only marks where one of `tool_calls` stood.
            parts.append({"type": kind, "content": each.get("message_content.text")})
    if role in ("tool", "function"):
        result = {"type": "tool_call_response", "id": fields.get("message.tool_call_id"), "response": parts}
        return {"role": "tool", "parts": [result]}
    for each in _numbered(fields, "message.tool_calls"):
        name = each.get("tool_call.function.name")
        parts.append(_call(each.get("tool_call.id"), name, each.get("tool_call.function.arguments")))
    if "message.function_call_name" in fields:
        name = fields["message.function_call_name"]
        parts.append(_call(None, name, fields.get("message.function_call_arguments_json")))
    if _HIDDEN in fields.values() and usual_role == "assistant":
        parts.append({"type": "unknown"})  # It makes the episode unread.
    return {"role": _ROLES.get(role, role), "parts": parts}


def _call(call_id: object, name: object, arguments: object) -> dict[str, Any]:
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def _bare_message(role: str, text: object) -> list[dict[str, Any]]:
    if text is None:
        return []
    return [{"role": role, "parts": [{"type": "text", "content": text}]}]
