"""The stop reasons, blocks and items that the readers know. Whatever is not listed here makes an episode unknown."""

import re
from functools import lru_cache
from typing import Literal

from microcosm_core.evidence.effects import Signal
from microcosm_core.evidence.model import NoAnswer

Stop = Literal["whole", "calls"] | NoAnswer
"""The reply is whole, is whole and asks for calls, or is no answer."""

BlockKind = Literal["text", "media", "call", "result", "approval", "decision", "tools", "inert", "hides"]
"""`approval` asks leave for a call, and `decision` gives or denies it. `hides` stands for turns that lie elsewhere."""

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


@lru_cache(maxsize=1024)
def folded(word: str) -> str:
    """A word without its letter case and separators, so that `toolCalls` is `tool_calls`."""
    return re.sub(r"[\W_]", "", word).lower()


_STOPS = {folded(word): stop for stop, words in _STOP_WORDS.items() for word in words.split()}
BLOCK_KINDS = {word: kind for kind, words in _BLOCK_WORDS.items() for word in words.split()}
TOOL_ERRORS = {word: signal for signal, words in _TOOL_ERROR_WORDS.items() for word in words.split()}
TEXT_BLOCKS = {word for word, kind in BLOCK_KINDS.items() if kind == "text"}


def stop_of(reason: str) -> Stop | None:
    """What a stop reason or a status means. None if it is not known.

    >>> stop_of("FinishReason.MAX_TOKENS")
    'cut_off'
    """
    return _STOPS.get(folded(reason).removeprefix("finishreason").removeprefix("stopreason"))
