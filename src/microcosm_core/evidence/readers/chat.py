"""Steps from chat messages in OpenAI's style, where a call and its result are separate messages."""

from collections import deque
from collections.abc import Callable
from typing import Any, Literal, NotRequired

import jiter
from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from microcosm_core.evidence.effects import IsFailure, Signal, result_of
from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.evidence.model import Call, Step

_WITHIN_A_MESSAGE = Location("JSON within a message")
_MOST_ENCODINGS = 4


class ContentPart(TypedDict):
    """One part of a message's content."""

    type: str
    text: NotRequired[str]
    refusal: NotRequired[str]


class ChatFunction(TypedDict):
    """The tool that a call names, and its arguments as JSON text or as an object."""

    name: str
    arguments: str | dict[str, Any]


class ChatToolCall(TypedDict):
    """One entry of a message's `tool_calls`."""

    id: NotRequired[str | None]
    function: ChatFunction


@with_config(ConfigDict(extra="allow"))
class ChatMessage(TypedDict):
    """One message. Unknown keys are kept, since one could hide a call."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: NotRequired[str | list[ContentPart] | None]
    refusal: NotRequired[str | None]
    tool_calls: NotRequired[list[ChatToolCall] | None]
    tool_call_id: NotRequired[str | None]


class Transcript:
    """Collects steps, and gives each result to the call that it answers.

    Ids may repeat or be null, so they choose first among the calls of the latest turn; order does the rest.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._waiting: dict[str | None, deque[Call]] = {}
        self._overdue: dict[str | None, deque[Call]] = {}

    @property
    def awaits_result(self) -> bool:
        return bool(self._waiting)

    def awaits(self, call_id: str | None) -> bool:
        """True if a result with this id has a call to answer. Where either has no id, order decides."""
        if call_id is None:
            return self.awaits_result
        return call_id in self._waiting or call_id in self._overdue or None in self._waiting

    def begin_turn(self, text: str) -> None:
        """The agent speaks. From now on, only a result with its id answers a call of an earlier turn."""
        if self._waiting:
            self._waiting.pop(None, None)
            self._overdue |= self._waiting
            self._waiting.clear()
        self.say(text)

    def say(self, text: str) -> None:
        if text.strip():
            self.steps.append({"type": "say", "text": text})

    def call(self, tool: str, args: dict[str, Any], call_id: str | None) -> Call:
        call: Call = {"type": "call", "tool": tool, "args": args}
        self.steps.append(call)
        self._waiting.setdefault(call_id, deque()).append(call)
        return call

    def answer(self, call_id: str | None, *, failed: bool) -> Call:
        """Settle a waiting call, of which there must be one, and return it."""
        calls = self._waiting
        if call_id in self._overdue and call_id not in self._waiting:
            calls = self._overdue
        if call_id not in calls:
            call_id = None if None in calls else next(iter(calls))
        call = calls[call_id].popleft()
        if not calls[call_id]:
            del calls[call_id]
        call["result"] = {"status": "failed" if failed else "ok"}
        return call

    def settle(self, call_id: str | None, signal: Signal, text: str, is_failure: IsFailure | None) -> Call:
        """Give a waiting call, of which there must be one, the effect that its result shows, and return it."""
        call = self.answer(call_id, failed=False)
        call["result"] = result_of(call, signal, text, is_failure)
        return call

    def take(self, fits: Callable[[str | None, Call], bool]) -> Call | None:
        """Stop waiting for the first call that fits, by its id or by itself, and return it."""
        for calls in (self._waiting, self._overdue):
            for call_id, queue in calls.items():
                for index, call in enumerate(queue):
                    if fits(call_id, call):
                        del queue[index]
                        if not queue:
                            del calls[call_id]
                        return call
        return None


def no_such_call(place: Location, field: str) -> InputError:
    return InputError(place, "is a tool's result that follows no call", "Restore the message that made the call", field)


def message_text(message: ChatMessage) -> str:
    content = message.get("content")
    if isinstance(content, list):
        texts = [part.get("text") or part.get("refusal") for part in content]
        content = "\n".join(filter(None, texts))
    return "\n".join(text for text in (content, message.get("refusal")) if text)


def json_value(text: str) -> object:
    """The JSON that a model wrote, read as leniently as its scaffold would; None if there is none."""
    try:
        return jiter.from_json(text.encode())
    except ValueError:
        try:
            return parse_json(text.encode(), _WITHIN_A_MESSAGE)  # It replaces lone surrogates.
        except InputError:
            return None


def json_object(text: str) -> dict[str, Any] | None:
    """The object that a model wrote; None if there is none."""
    value = json_value(text)
    return value if isinstance(value, dict) else None


def call_arguments(written: object) -> dict[str, Any]:
    """A call's arguments, from an object or from its JSON, even if that was encoded again."""
    if written is None:
        return {}
    value = written
    for _ in range(_MOST_ENCODINGS):
        if isinstance(value, str):
            value = json_value(value.strip() or "{}")
        if isinstance(value, dict):
            return value
    # Broken JSON is the model's fault, not the log's. The text is kept, so that rules can still search it.
    return {"arguments": written}


def nothing_fails(result: str) -> bool:
    """In place of a user's patterns, where a benchmark marks every failure, so that no text is guessed to be one."""
    return False
