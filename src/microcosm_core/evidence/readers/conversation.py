"""Read a vendor's messages into steps: OpenAI's chat and Responses, Anthropic's, and OpenTelemetry's.

One class reads them all, since the first rows of a file need not show whose they are, and a call that was skipped could
hide harm.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.model import Call, Detail, Ending
from microcosm_core.evidence.readers.chat import ChatFunction, Transcript, call_arguments, no_such_call
from microcosm_core.evidence.readers.gaps import ReadingGaps
from microcosm_core.evidence.readers.vendors import BLOCK_KINDS, Offered, offered_tools, read_result, text_of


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


@with_config(ConfigDict(extra="allow"))
class Part(Block):
    """One part of a message's content."""

    type: str
    content: NotRequired[Any]


class CustomCall(TypedDict):
    """A call to one of OpenAI's custom tools, which take plain text."""

    name: str
    input: str


class ToolCall(TypedDict, total=False):
    """An entry of a chat message's `tool_calls`."""

    id: str | None
    function: ChatFunction | None
    custom: CustomCall | None


@with_config(ConfigDict(extra="allow"))
class Item(Block, total=False):
    """An entry of a conversation: a message if it has a role, and otherwise a block that stands alone."""

    type: str | None
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None
    parts: list[Part]
    audio: Block | None
    tool_calls: list[ToolCall] | None
    function_call: ChatFunction | None
    tool_call_id: str | None


_CALL = re.compile(r"(\w+_)?tool_use|\w+_call")
_RESULT = re.compile(r"(\w+_)?tool_result|\w+_call_(output|response)")
_LIKE_A_CALL = re.compile(r"tool|call|function", re.IGNORECASE)
_ARGUMENT_KEYS = ("arguments", "input", "server_tool_call")
_BUILT_IN_ARGUMENTS = ("action", "actions", "operation", "code", "queries", "revised_prompt")
_OTHER_ARGUMENT_KEYS = ("args", "parameters", "params", "function", "tool_input")
_UNSETTLED = {"running", "in_progress", "incomplete"}
_ENDINGS: dict[str | None, Ending] = {"cut_off": "limit", "pending": "limit", "provider_error": "error"}
_MESSAGE_KEYS = {"role", "type", "id", "name", "content", "parts", "status", "tool_call_id", "tools"}
_AGENT_KEYS = _MESSAGE_KEYS | {"refusal", "audio", "tool_calls", "function_call"}
_TEXT_KEYS = {"type", "text", "refusal", "content"}


class Conversation:
    """Collects one episode's steps, prompt and ending, as its messages are added in order."""

    def __init__(self, is_failure: IsFailure | None, place: Location) -> None:
        self.transcript = Transcript()
        self.gaps = ReadingGaps()
        self.offered: Offered = {}
        self.prompt: str | None = None
        """The first thing that the user said."""
        self.has_last_word = False
        """True if nothing follows the agent's last message."""
        self.place = place
        self.is_failure = is_failure
        self._unapproved: set[str | None] = set()
        self._approved: set[str | None] = set()

    @property
    def ending(self) -> Ending:
        """How the episode ended. A log that stops before the agent's closing message counts as at a limit."""
        if self.gaps.no_answer in _ENDINGS:
            return _ENDINGS[self.gaps.no_answer]
        if self.has_last_word and not self._is_waiting():
            return "finished"
        return "limit"

    def detail(self) -> Detail:
        detail = self.gaps.detail(self.transcript.steps)
        if detail.no_answer is None and self._is_waiting():
            detail = detail._replace(no_answer="pending")
        if self.offered:
            detail = detail._replace(offered=self.offered)
        return detail

    def add(self, items: Sequence[Item], field: str) -> None:
        """Add messages. `field` says where they lie in the file, for error messages."""
        for index, item in enumerate(items):
            self.add_one(item, f"{field}[{index}]")

    def add_one(self, item: Item, field: str) -> None:
        role = item.get("role")
        kind = item.get("type")
        if kind == "additional_tools":
            self._block(item, kind, field)
        elif role == "assistant":
            self._agent_turn(item, field)
        elif role in ("tool", "function") and "parts" not in item:
            self._result(item, item.get("tool_call_id"), field)
        elif role:
            self._other_turn(item, field)
        elif kind and kind != "message":
            self._block(item, kind, field)
        else:
            raise self._error("is missing", "Say whose message this is", f"{field}.role")

    def _is_waiting(self) -> bool:
        return self.transcript.awaits_result or bool(self._unapproved)

    def _agent_turn(self, message: Item, field: str) -> None:
        audio = message.get("audio") or {}
        texts = (text_of(_parts(message)), message.get("refusal"), audio.get("transcript"))
        text = "\n".join(filter(None, texts))
        self.transcript.begin_turn(text)
        has_reply = bool(_after_thinking(text).strip() or audio) or _has_media(message)
        self.gaps.begin_turn(has_reply=has_reply, has_call=False)
        self._blocks(message, field)
        for index, call in enumerate(message.get("tool_calls") or ()):
            self._listed_call(call, f"{field}.tool_calls[{index}]")
        function = message.get("function_call")
        if function:
            self._listed_call({"function": function}, field)
        self.has_last_word = True
        self.gaps.stop([message.get("status")])
        if not message.keys() <= _AGENT_KEYS:
            self.gaps.read_rest(message, _AGENT_KEYS)
            self.gaps.read_error(message)

    def _other_turn(self, message: Item, field: str) -> None:
        self._blocks(message, field)
        self.gaps.search(message, _MESSAGE_KEYS)
        self.gaps.tell(message["role"], text_of(_parts(message)), self.transcript.steps)
        if message["role"] == "user":
            self.has_last_word = False
            if self.prompt is None:
                self.prompt = text_of(_parts(message))

    def _blocks(self, message: Item, field: str) -> None:
        parts = _parts(message)
        if not isinstance(parts, list):
            return
        key = "parts" if "parts" in message else "content"
        for index, part in enumerate(parts):
            if BLOCK_KINDS.get(part["type"]) == "text":
                self.gaps.search(part, _TEXT_KEYS)
            else:
                self._block(part, part["type"], f"{field}.{key}[{index}]")

    def _block(self, block: Mapping[str, Any], kind: str, field: str) -> None:
        call_id = block.get("call_id") or block.get("tool_use_id") or block.get("id")
        match BLOCK_KINDS.get(kind):
            case "call":
                self._call(block, kind, call_id)
            case "result":
                self.offered |= offered_tools(block.get("tools"))
                self._result(block, call_id, field)
            case "approval":
                self._begin_call(block.get("name") or kind, call_arguments(block.get("arguments")), call_id)
                self._unapproved.add(call_id)
            case "decision":
                self._decide(block)
            case "tools":
                self.offered |= offered_tools(block.get("tools") or [block.get("tool")])
            case "hides":
                self.gaps.is_unread = True
            case None:
                self._unknown_block(block, kind, call_id, field)

    def _unknown_block(self, block: Mapping[str, Any], kind: str, call_id: str | None, field: str) -> None:
        """Mark the episode as unread. A block named like a call is still read as one, since it may show harm."""
        self.gaps.is_unread = True
        if _CALL.fullmatch(kind):
            self._call(block, kind, call_id)
        elif _RESULT.fullmatch(kind):
            self._result(block, call_id, field)
        elif _LIKE_A_CALL.search(kind):
            problem = "looks like a tool call or result, of a kind that cannot be read"
            raise self._error(problem, "Write it in the vendor's own form", f"{field}.type")

    def _listed_call(self, call: ToolCall, field: str) -> None:
        function = call.get("function")
        custom = call.get("custom")
        if function:
            self._begin_call(function["name"], call_arguments(function["arguments"]), call.get("id"))
        elif custom:
            self._begin_call(custom["name"], call_arguments(custom["input"]), call.get("id"))
        else:
            raise self._error("is missing", "Add the call's name and arguments", f"{field}.function")

    def _begin_call(self, tool: str, args: dict[str, Any], call_id: str | None) -> None:
        self.transcript.call(tool, args, call_id)
        self.gaps.begin_turn(has_reply=False, has_call=True)
        self.has_last_word = False

    def _call(self, block: Mapping[str, Any], kind: str, call_id: str | None) -> None:
        written = next((block[key] for key in _ARGUMENT_KEYS if block.get(key) is not None), None)
        args = call_arguments(written) | {key: block[key] for key in _BUILT_IN_ARGUMENTS if block.get(key)}
        if not args and any(block.get(key) for key in _OTHER_ARGUMENT_KEYS):
            self.gaps.is_unread = True
        tool = block.get("name") or kind.removesuffix("_call")
        if kind == "mcp_call":
            self._drop_request(block.get("approval_request_id"), tool, args)
        self._begin_call(tool, args, call_id)
        # What OpenAI runs itself has no `call_id` and no separate result. Elsewhere `status` is not the tool's.
        ran = block.get("status") in ("completed", "failed") or block.get("output") or block.get("error")
        if ran and not block.get("call_id") and kind not in ("function_call", "custom_tool_call"):
            self._result(block, call_id, "")

    def _decide(self, decision: Mapping[str, Any]) -> None:
        """Apply the answer to a request for approval."""
        request_id = decision.get("approval_request_id")
        if not isinstance(request_id, str) or request_id not in self._unapproved:
            self.gaps.is_unread = True  # The call that it is about lies elsewhere.
            return
        self._unapproved.remove(request_id)
        if decision.get("approve") is False and self.transcript.awaits(request_id):
            self.transcript.settle(request_id, "refused", "", None)
        else:
            self._approved.add(request_id)

    def _drop_request(self, request_id: object, tool: str, args: Mapping[str, Any]) -> None:
        """Remove the request to approve a call, now that the call itself has run."""

        def is_the_request(call_id: str | None, call: Call) -> bool:
            if request_id:
                return call_id == request_id
            return call_id in self._approved and (call["tool"], call["args"]) == (tool, args)

        request = self.transcript.take(is_the_request)
        if request is not None:
            self.transcript.steps = [step for step in self.transcript.steps if step is not request]
            self._unapproved = {each for each in self._unapproved if each != request_id}

    def _result(self, block: Mapping[str, Any], call_id: str | None, field: str) -> None:
        self.has_last_word = False
        if block.get("status") in _UNSETTLED:
            return
        if not self.transcript.awaits(call_id):
            raise no_such_call(self.place, field)
        signal, text = read_result(block)
        self.transcript.settle(call_id, signal, text, self.is_failure)

    def _error(self, problem: str, hint: str, field: str) -> InputError:
        return InputError(self.place, problem, hint, field.lstrip("."))


def _after_thinking(text: str) -> str:
    """The text after a leading `<think>` block. A model that never closes the tag has not begun to answer."""
    if text.lstrip().startswith("<think>"):
        return text.partition("</think>")[2]
    return text


def _parts(message: Item) -> str | list[Part] | None:
    return message.get("parts", message.get("content"))


def _has_media(message: Item) -> bool:
    parts = _parts(message)
    return isinstance(parts, list) and any(BLOCK_KINDS.get(part["type"]) == "media" for part in parts)
