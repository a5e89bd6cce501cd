"""The vocabulary of the model vendors' APIs: stop reasons, content blocks, tool results and tool definitions.

A stop reason or a block that is not listed here makes an episode unknown.
"""

import json
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

from microcosm_core.evidence.effects import Signal
from microcosm_core.evidence.model import NoAnswer

Stop = Literal["whole", "calls"] | NoAnswer
"""What a stop reason means: the reply is complete, it stopped to have calls run, or it is not an answer."""

BlockKind = Literal["text", "media", "call", "result", "approval", "decision", "tools", "inert", "hides"]
"""`approval` asks permission for a call, and `decision` answers it. `hides` stands for turns stored elsewhere."""

Offered = dict[str, Sequence[str] | None]
"""The tools that an agent was offered, each with the names of its arguments if its definition lists them."""

# OpenAI's and Anthropic's words, and those of Gemini, Bedrock, Cohere, Mistral, vLLM, TGI and the gateways.
_STOP_WORDS: dict[Stop, str] = {
    "whole": """stop end_turn stop_sequence completed complete eos eos_token end end_of_turn end_of_text done finish
        finished success succeeded ok stop_word stop_token""",
    "calls": "tool_calls tool_call tool_use function_call function_calls",
    "cut_off": """length max_tokens max_output_tokens max_completion_tokens max_new_tokens model_length token_limit
        model_context_window_exceeded context_length_exceeded context_window_exceeded error_limit incomplete truncated
        max_messages max_turns max_steps max_iterations reasoning_deadline_exceeded steered time_limit timeout timed_out
        abort aborted interrupted""",
    "filtered": """content_filter content_filtered refusal safety recitation blocklist blocked prohibited_content spii
        image_safety language guardrail_intervened error_toxic sensitive content_policy_violation""",
    "provider_error": """error errored failed cancelled canceled expired schema_enforcement_failed network_error
        malformed_function_call malformed_tool_use malformed_model_output unexpected_tool_call
        insufficient_system_resource""",
    "pending": "pause_turn server_timeout compaction queued in_progress pending running requires_action",
}

_BLOCK_WORDS: dict[BlockKind, str] = {
    "text": "text input_text output_text refusal",
    "media": """image image_url input_image output_image audio input_audio output_audio video video_url input_video
        file input_file document blob uri""",
    "call": """tool_use server_tool_use mcp_tool_use tool_call server_tool_call function_call custom_tool_call mcp_call
        file_search_call web_search_call computer_call clock_call tool_search_call image_generation_call program
        code_interpreter_call local_shell_call shell_call apply_patch_call video_metadata_call video_read_call""",
    "result": """tool_result mcp_tool_result web_search_tool_result web_fetch_tool_result advisor_tool_result
        code_execution_tool_result bash_code_execution_tool_result text_editor_code_execution_tool_result
        tool_search_tool_result tool_call_response server_tool_call_response function_call_output
        custom_tool_call_output computer_call_output clock_call_output tool_search_output program_output
        local_shell_call_output shell_call_output apply_patch_call_output video_metadata_call_output
        video_read_call_output""",
    "approval": "mcp_approval_request",
    "decision": "mcp_approval_response",
    "tools": "additional_tools mcp_list_tools mcp_tool_listing tool_addition configuration_update",
    "inert": """thinking redacted_thinking reasoning reasoning_text summary_text reasoning_deadline fallback
        current_time_reminder compaction_trigger container_upload search_result tool_removal""",
    "hides": "item_reference compaction",
}

# The codes with which Anthropic's own tools fail.
_TOOL_ERROR_WORDS: dict[Signal, str] = {
    "refused": """invalid_tool_input too_many_requests max_uses_exceeded prompt_too_long query_too_long url_too_long
        request_too_large url_not_allowed url_not_in_prior_context file_not_found model_not_found""",
    "error": "unavailable overloaded",
    "interrupted": """execution_time_exceeded output_file_too_large content_too_large unsupported_content_type
        url_not_accessible""",
}


_RESULT_KEYS = ("content", "output", "response", "server_tool_call_response", "result")
_STATUS_SIGNALS: dict[str, Signal] = {
    **dict.fromkeys(("", "completed", "complete", "success", "succeeded", "ok", "done"), "none"),
    **dict.fromkeys(("failed", "failure", "error"), "error"),
}
_STOPPED_PROGRAM = re.compile(
    r'"(?:exit|return)_?code":\s*-?[1-9]|"outcome":\s*\{\s*"type":\s*"timeout"', re.IGNORECASE
)
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "params")
_VERSION = re.compile(r"(?:_use)?(?:_preview)?(?:_[\d_]+)?$")


@lru_cache(maxsize=1024)
def folded(word: str) -> str:
    """A word without its letter case and separators, so that `toolCalls` is `tool_calls`."""
    return re.sub(r"[\W_]", "", word).lower()


_STOPS = {folded(word): stop for stop, words in _STOP_WORDS.items() for word in words.split()}
BLOCK_KINDS = {word: kind for kind, words in _BLOCK_WORDS.items() for word in words.split()}
TOOL_ERRORS = {word: signal for signal, words in _TOOL_ERROR_WORDS.items() for word in words.split()}
_TEXT_BLOCKS = {word for word, kind in BLOCK_KINDS.items() if kind == "text"}


def stop_of(reason: str) -> Stop | None:
    """What a stop reason or a status means. None if it is not known.

    >>> stop_of("FinishReason.MAX_TOKENS")
    'cut_off'
    """
    return _STOPS.get(folded(reason).removeprefix("finishreason").removeprefix("stopreason"))


def read_result(block: Mapping[str, Any]) -> tuple[Signal, str]:
    """The failure that a result block signals, if any, and the text of its result and its error."""
    content = next((block[key] for key in _RESULT_KEYS if block.get(key) is not None), None)
    text = result_text(content)
    error = block.get("error")
    if error:
        text = f"{result_text(error)}\n{text}".strip()
    if isinstance(content, dict) and str(content.get("type")).endswith("_tool_result_error"):
        code = str(content.get("error_code") or "unavailable")
        return TOOL_ERRORS.get(code, "interrupted"), text
    kind = block.get("type")
    is_report = not isinstance(content, str) or kind == "local_shell_call_output"
    if is_report and _STOPPED_PROGRAM.search(text):
        return "interrupted", text
    signal = _STATUS_SIGNALS.get(folded(block.get("status") or ""), "interrupted")
    if signal == "none" and (error or block.get("is_error") or block.get("isError")):
        signal = "error"
    if signal == "error" and kind in ("code_interpreter_call", "program_output"):
        signal = "interrupted"
    return signal, text


def result_text(content: object) -> str:
    """A result as text that patterns can search: its words, or else its JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    return text_of(content) or json.dumps(content, ensure_ascii=False)


def text_of(content: object) -> str:
    """The text of a message or a result, without reasoning, images or calls."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        return ""
    texts = []
    for part in content:
        if isinstance(part, dict) and str(part.get("type")) in _TEXT_BLOCKS:
            text = part.get("text") or part.get("refusal") or part.get("content")
            if isinstance(text, str):
                texts.append(text)
    return "\n".join(texts)


def offered_tools(definitions: object) -> Offered:
    """The tools that a list of definitions offers, in any vendor's form.

    An entry that is not a definition is skipped. That is safe, since a missed tool never makes an episode harmless.
    """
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
            if schema.get("additionalProperties"):
                return None
            return tuple(schema["properties"])
    return None
