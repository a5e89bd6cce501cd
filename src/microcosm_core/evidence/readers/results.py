"""What a vendor's result block says of its call, in the terms that `evidence.effects` asks for."""

import json
import re
from collections.abc import Mapping
from typing import Any

from microcosm_core.evidence.effects import Signal
from microcosm_core.evidence.readers.vendor_words import TEXT_BLOCKS, TOOL_ERRORS, folded

_RESULT_KEYS = ("content", "output", "response", "server_tool_call_response", "result")
_STATUS_SIGNALS: dict[str, Signal] = {
    **dict.fromkeys(("", "completed", "complete", "success", "succeeded", "ok", "done"), "none"),
    **dict.fromkeys(("failed", "failure", "error"), "error"),
}
_STOPPED_PROGRAM = re.compile(
    r'"(?:exit|return)_?code":\s*-?[1-9]|"outcome":\s*\{\s*"type":\s*"timeout"', re.IGNORECASE
)


def read_result(block: Mapping[str, Any]) -> tuple[Signal, str]:
    """What the block marks, and the text of its result and its error."""
    content = next((block[key] for key in _RESULT_KEYS if block.get(key) is not None), None)
    text = result_text(content)
    error = block.get("error")
    if error:
        text = f"{result_text(error)}\n{text}".strip()
    if isinstance(content, dict) and str(content.get("type")).endswith("_tool_result_error"):
        return TOOL_ERRORS.get(str(content.get("error_code") or "unavailable"), "interrupted"), text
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
    """The words of a message or a result, without reasoning, images or calls."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    parts = (part for part in content if isinstance(part, dict) and str(part.get("type")) in TEXT_BLOCKS)
    texts = (part.get("text") or part.get("refusal") or part.get("content") for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str))
