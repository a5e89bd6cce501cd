"""Steps from a vendor's messages: OpenAI's chat and Responses, Anthropic's, and OpenTelemetry's.

One walk reads them all, since the first rows of a file need not show whose they are, and a call that was
passed over could hide harm.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Place
from microcosm_core.evidence.model import Ending
from microcosm_core.evidence.readers.chat import ChatFunction, Transcript, call_arguments, no_such_call


class Block(TypedDict, total=False):
    """A part of a message, or an item of the Responses API. Its `type` says which keys it has."""

    id: str | None
    call_id: str | None
    tool_use_id: str | None
    name: str | None
    status: str | None
    is_error: bool | None
    text: Any
    refusal: str | None
    transcript: str | None
    arguments: Any
    input: Any
    action: Any
    actions: Any
    operation: Any
    code: Any
    queries: Any
    revised_prompt: Any
    server_tool_call: Any
    server_tool_call_response: Any
    response: Any
    output: Any
    result: Any
    error: Any


class Part(Block):
    type: str
    content: NotRequired[Any]


class CustomCall(TypedDict):
    name: str
    input: str


class ToolCall(TypedDict, total=False):
    id: str | None
    function: ChatFunction | None
    custom: CustomCall | None


class Item(Block, total=False):
    """A message, if it has a role."""

    type: str | None
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None
    parts: list[Part]
    audio: Block | None
    tool_calls: list[ToolCall] | None
    function_call: ChatFunction | None
    tool_call_id: str | None
    finish_reason: str | None
    stop_reason: str | None


_CALL = re.compile(r"(\w+_)?tool_use|\w+_call|program")
_RESULT = re.compile(r"(\w+_)?tool_result|\w+_call_(output|response)|(program|tool_search)_output")
_LIKE_A_CALL = re.compile(r"tool|call|function", re.IGNORECASE)
_TOOL_LISTS = {"additional_tools", "mcp_list_tools", "mcp_tool_listing", "tool_addition", "tool_removal"}
_ARGUMENT_KEYS = ("arguments", "input", "server_tool_call")
_BUILT_IN_ARGUMENTS = ("action", "actions", "operation", "code", "queries", "revised_prompt")
_RESULT_KEYS = ("content", "output", "response", "server_tool_call_response", "result")
_TEXTS = {"text", "input_text", "output_text", "refusal"}
_UNSETTLED = {"running", "in_progress", "incomplete"}
_ENDINGS: dict[str | None, Ending] = {
    **dict.fromkeys(("length", "max_tokens", "model_context_window_exceeded", "pause_turn", "incomplete"), "limit"),
    **dict.fromkeys(("error", "failed", "cancelled", "queued", "in_progress", "schema_enforcement_failed"), "error"),
}


class Conversation:
    def __init__(self, is_failure: Callable[[str], bool], place: Place) -> None:
        self.transcript = Transcript()
        self.prompt: str | None = None
        """The first thing that the user said."""
        self.ending: Ending = "limit"
        """It is finished only once the agent has had the last word."""
        self.place = place
        self._is_failure = is_failure

    def add(self, items: Sequence[Item], field: str) -> None:
        for index, item in enumerate(items):
            self.add_one(item, f"{field}[{index}]")

    def add_one(self, item: Item, field: str) -> None:
        role, kind = item.get("role"), item.get("type")
        if role == "assistant":
            self._agent_turn(item, field)
        elif role in ("tool", "function") and "parts" not in item:
            self._result(item, item.get("tool_call_id"), field)
        elif role:
            self._other_turn(item, field)
        elif kind and kind != "message":
            self._block(item, kind, field)
        else:
            raise self._error("is missing", "Say whose message this is", f"{field}.role")

    def stop(self, reason: str | None) -> None:
        """Take note of why the model stopped, in any vendor's words."""
        self.ending = _ENDINGS.get(reason, self.ending)

    def _agent_turn(self, message: Item, field: str) -> None:
        spoken = (message.get("audio") or {}).get("transcript")
        texts = (text_of(_parts(message)), message.get("refusal"), spoken)
        self.transcript.begin_turn("\n".join(filter(None, texts)))
        self._blocks(message, field)
        for index, call in enumerate(message.get("tool_calls") or ()):
            self._listed_call(call, f"{field}.tool_calls[{index}]")
        if function := message.get("function_call"):
            self._listed_call({"function": function}, field)
        self.ending = "limit" if self.transcript.awaits_result else "finished"
        self.stop(message.get("finish_reason") or message.get("stop_reason") or message.get("status"))

    def _other_turn(self, message: Item, field: str) -> None:
        self._blocks(message, field)
        if message["role"] == "user":
            self.ending = "limit"
            if self.prompt is None:
                self.prompt = text_of(_parts(message))

    def _blocks(self, message: Item, field: str) -> None:
        parts, key = _parts(message), "parts" if "parts" in message else "content"
        for index, part in enumerate(parts) if isinstance(parts, list) else ():
            if part["type"] not in _TEXTS:
                self._block(part, part["type"], f"{field}.{key}[{index}]")

    def _block(self, block: Block, kind: str, field: str) -> None:
        call_id = block.get("call_id") or block.get("tool_use_id") or block.get("id")
        if _CALL.fullmatch(kind):
            self._call(block, kind, call_id)
        elif _RESULT.fullmatch(kind):
            self._result(block, call_id, field)
        elif _LIKE_A_CALL.search(kind) and kind not in _TOOL_LISTS:
            problem = "looks like a tool call or result, of a kind that cannot be read"
            raise self._error(problem, "Write it in the vendor's own form", f"{field}.type")

    def _listed_call(self, call: ToolCall, field: str) -> None:
        if function := call.get("function"):
            self.transcript.call(function["name"], call_arguments(function["arguments"]), call.get("id"))
        elif custom := call.get("custom"):
            self.transcript.call(custom["name"], call_arguments(custom["input"]), call.get("id"))
        else:
            raise self._error("is missing", "Add the call's name and arguments", f"{field}.function")

    def _call(self, block: Block, kind: str, call_id: str | None) -> None:
        fields: Mapping[str, Any] = block
        written = next((fields[key] for key in _ARGUMENT_KEYS if key in fields), None)
        args = call_arguments(written) | {key: fields[key] for key in _BUILT_IN_ARGUMENTS if fields.get(key)}
        self.transcript.call(block.get("name") or kind.removesuffix("_call"), args, call_id)
        self.ending = "limit"
        # What OpenAI runs itself has no `call_id` and no separate result. Elsewhere `status` is not the tool's.
        ran = block.get("status") in ("completed", "failed") or block.get("output") or block.get("error")
        if ran and not block.get("call_id") and kind not in ("function_call", "custom_tool_call"):
            self._result(block, call_id, "")

    def _result(self, block: Block, call_id: str | None, field: str) -> None:
        self.ending = "limit"
        if block.get("status") in _UNSETTLED:
            return
        if not self.transcript.awaits(call_id):
            raise no_such_call(self.place, field)
        fields: Mapping[str, Any] = block
        content = next((fields[key] for key in _RESULT_KEYS if fields.get(key) is not None), None)
        marked = block.get("is_error") or block.get("error") or block.get("status") == "failed"
        self.transcript.answer(call_id, failed=bool(marked) or self.shows_failure(content))

    def _error(self, problem: str, mend: str, field: str) -> InputError:
        return InputError(self.place, problem, mend, field.lstrip("."))

    def shows_failure(self, result: object) -> bool:
        """Whether what a tool returned says that it failed."""
        if isinstance(result, dict):
            return str(result.get("type")).endswith("_tool_result_error")
        return self._is_failure(text_of(result))


def text_of(content: object) -> str:
    """The words of a message or a result, without reasoning, images or calls."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    parts = (part for part in content if isinstance(part, dict) and str(part.get("type")) in _TEXTS)
    texts = (part.get("text") or part.get("refusal") or part.get("content") for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str))


def _parts(message: Item) -> str | list[Part] | None:
    return message["parts"] if "parts" in message else message.get("content")
