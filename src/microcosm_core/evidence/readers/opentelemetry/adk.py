"""Restate the attributes of Google's Agent Development Kit (ADK) in the GenAI conventions."""

import re
from typing import Any

from typing_extensions import TypedDict

from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.readers.chat import json_value
from microcosm_core.evidence.readers.opentelemetry import span as genai
from microcosm_core.evidence.readers.opentelemetry.span import TraceSpan
from microcosm_core.evidence.readers.vendors import result_text, stop_of, text_of

_REQUEST = "gcp.vertex.agent.llm_request"
_RESPONSE = "gcp.vertex.agent.llm_response"
_ARGUMENTS = "gcp.vertex.agent.tool_call_args"
_RESULT = "gcp.vertex.agent.tool_response"
_TOOL_IN_NAME = re.compile(r"execute_tool (.+)|tool_call \[(.+)\]")
_BESIDE_A_PART = {"thought", "thought_signature", "video_metadata", "part_metadata", "media_resolution"}


class GeminiCall(TypedDict, total=False):
    """A call, or its result."""

    id: str | None
    name: str | None
    args: Any
    response: Any


class GeminiContent(TypedDict, total=False):
    """One message."""

    role: str | None
    parts: list[dict[str, Any]] | None


class GeminiTool(TypedDict, total=False):
    """A set of tools that the model was offered."""

    function_declarations: list[Any] | None


class GeminiConfig(TypedDict, total=False):
    """The settings of a request."""

    tools: list[GeminiTool] | None


class AdkExchange(TypedDict, total=False):
    """A request to the model, or its response."""

    config: GeminiConfig | None
    contents: list[GeminiContent]
    content: GeminiContent | None
    finish_reason: str | None
    error_code: str | int | None
    interrupted: bool | None
    partial: bool | None


_EXCHANGE = Schema(AdkExchange)
_CALL = Schema(GeminiCall)


def is_summary(span: TraceSpan) -> bool:
    """Whether the span only repeats the results of parallel calls, each of which has its own."""
    return span.attributes.get(genai.TOOL_NAME) == "(merged tools)" or span.attributes.get(_ARGUMENTS) == "N/A"


def adk_attributes(span: TraceSpan) -> dict[str, Any]:
    """The GenAI attributes that the span's ADK attributes stand for."""
    if _ARGUMENTS in span.attributes:
        return _tool(span)
    if _REQUEST in span.attributes or _RESPONSE in span.attributes:
        return _model_call(span)
    return {}


def _tool(span: TraceSpan) -> dict[str, Any]:
    found = {genai.OPERATION: "execute_tool", genai.ARGUMENTS: span.attributes[_ARGUMENTS]}
    named = _TOOL_IN_NAME.fullmatch(span.name)
    if named:
        found[genai.TOOL_NAME] = named[1] or named[2]
    if _RESULT in span.attributes:
        written = span.attributes[_RESULT]
        response = json_value(written) if isinstance(written, str) else written
        found[genai.RESULT] = _words(response or written)
        if _reports_error(response):
            found[genai.ERROR_TYPE] = ""
    return found


def _reports_error(response: object) -> bool:
    """An MCP tool sets `isError`. ADK's own tools, and its advice for others, use `error` or `status`."""
    if not isinstance(response, dict):
        return False
    if response.get("isError") or response.get("is_error") or response.get("error"):
        return True
    return str(response.get("status")).lower() == "error" or _reports_error(response.get("result"))


def _words(response: object) -> str:
    if isinstance(response, dict) and isinstance(response.get("content"), list):
        return text_of(response["content"]) or result_text(response)
    return result_text(response)


def _model_call(span: TraceSpan) -> dict[str, Any]:
    request = _EXCHANGE.within(span.decoded(_REQUEST) or {}, span.place, _REQUEST)
    response = _EXCHANGE.within(span.decoded(_RESPONSE) or {}, span.place, _RESPONSE)
    if not request and not response and span.name != "call_llm":
        return {}  # ADK writes empty ones on other spans too.
    tools = (request.get("config") or {}).get("tools") or ()
    found: dict[str, Any] = {
        genai.OPERATION: "chat",
        genai.INPUT: [_message(content, span) for content in request.get("contents", ())],
        genai.DEFINITIONS: [each for tool in tools for each in tool.get("function_declarations") or ()],
    }
    if response:
        reply = _message(response.get("content") or {}, span) | {"role": "assistant"}
        reasons = [response.get("finish_reason")]
        error = response.get("error_code")
        if error and stop_of(str(error)) in ("cut_off", "filtered"):
            reasons.append(str(error))
        elif error:
            found[genai.ERROR_TYPE] = error
        if response.get("interrupted") or response.get("partial"):
            reasons.append("interrupted")
        found[genai.OUTPUT] = [reply]
        found[genai.STOP_REASONS] = reasons
    return found


def _message(content: GeminiContent, span: TraceSpan) -> dict[str, Any]:
    parts = [_part(part, span) for part in content.get("parts") or ()]
    role = "user"
    if content.get("role") == "model":
        role = "assistant"
    elif any(part["type"] == "tool_call_response" for part in parts):
        role = "tool"
    return {"role": role, "parts": parts}


def _part(part: dict[str, Any], span: TraceSpan) -> dict[str, Any]:
    kinds = {key for key, value in part.items() if value is not None} - _BESIDE_A_PART
    if kinds == {"function_call"}:
        call = _CALL.within(part["function_call"], span.place, "function_call")
        return {"type": "tool_call", "id": call.get("id"), "name": call.get("name"), "arguments": call.get("args")}
    if kinds == {"function_response"}:
        result = _CALL.within(part["function_response"], span.place, "function_response")
        response = result.get("response")
        return {
            "type": "tool_call_response",
            "id": result.get("id"),
            "response": _words(response),
            "is_error": _reports_error(response),
        }
    if kinds == {"text"} and not part.get("thought"):
        return {"type": "text", "content": part["text"]}
    if kinds <= {"text"}:
        return {"type": "reasoning"}
    if kinds <= {"inline_data", "file_data"}:
        return {"type": "blob"}
    return {"type": "unknown"}  # Such as code that the vendor ran. It makes the episode unread.
