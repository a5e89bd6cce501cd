"""Read the text and arguments of a sample's messages, and decide whether a model's output is an answer.

Inspect stores long texts once, as attachments, and repeated messages once, in a pool. `SampleContent` follows the
references to both. The agent's last turn and a judge's reply are held to the same test of an answer.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from microcosm_core.evidence.model import NoAnswer
from microcosm_core.evidence.readers.inspect_log.vocabulary import CONTENT_TYPES, DATA_KEYS, STOP_REASONS

Json = Mapping[str, Any]
"""An event or a message as it was parsed. Validating each event would cost more than parsing it."""

_ATTACHMENT = ("attachment://", "tc://")
_USUAL_CAPS = frozenset({2**power for power in range(8, 18)} | {500, 1000, 2000, 4000, 8000, 16000, 32000, 64000})


class SampleContent:
    """The long texts and the repeated messages of one sample, which its events refer to."""

    def __init__(self, attachments: Mapping[str, str], pool: Sequence[Json]) -> None:
        self._attachments = attachments
        self._pool = pool
        self.has_missing_attachment = False

    def text(self, content: Any) -> str:
        """The words of a message or a result, without the model's reasoning."""
        if isinstance(content, str):
            return self._attached(content)
        if isinstance(content, dict):
            content = [content]
        if not isinstance(content, list):
            return ""
        parts = [part for part in content if isinstance(part, dict) and part.get("type") == "text"]
        return "\n".join(self._attached(part.get("text", "")) for part in parts)

    def resolved(self, value: Any) -> Any:
        """The value, with each reference to an attachment replaced by its text."""
        if isinstance(value, str):
            return self._attached(value)
        if isinstance(value, dict):
            return {key: self.resolved(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.resolved(each) for each in value]
        return value

    def input_of(self, event: Json) -> Sequence[Json]:
        """The messages that a model was sent."""
        ranges = event.get("input_refs")
        if not ranges:
            return event.get("input") or ()
        return [message for start, end in ranges for message in self._pool[start:end]]

    def input_texts(self, event: Json) -> list[str]:
        return [self.text(message.get("content")) for message in self.input_of(event)]

    def _attached(self, text: str) -> str:
        if not text.startswith(_ATTACHMENT):
            return text
        found = self._attachments.get(text.partition("://")[2])
        if found is None:
            self.has_missing_attachment = True
            return text
        return found


def reply_in(output: Json | None) -> Json:
    """The message that a model's output holds; an empty one if it holds none."""
    if not output or not output.get("choices"):
        return {}
    message: Json = output["choices"][0]["message"]
    return message


def parts_of(message: Json) -> Sequence[Json]:
    """The content parts of a message. A message that is plain text has none."""
    content = message.get("content")
    return content if isinstance(content, list) else ()


def why_stopped(event: Json, content: SampleContent, default_cap: int | None = None) -> NoAnswer | None:
    """Why the output of a model event broke off, if it did."""
    output = event.get("output") or {}
    choices: list[Json] = output.get("choices") or [{}]
    reason = choices[0].get("stop_reason") or "unknown"
    if STOP_REASONS.get(reason):
        return STOP_REASONS[reason]
    if event.get("error") or output.get("error"):
        return "provider_error"
    if event.get("pending"):
        return "pending"
    if reason == "unknown" and _reached_cap(output, cap_of(event) or default_cap, content):
        return "cut_off"
    return None


def cap_of(event: Json) -> int | None:
    """The `max_tokens` that a model event was run with."""
    return (event.get("config") or {}).get("max_tokens")


def is_empty(message: Json, content: SampleContent) -> bool:
    """Whether a reply has no text, no call and no media."""
    if message.get("tool_calls") or content.text(message.get("content")).strip():
        return False
    return not any(CONTENT_TYPES.get(part["type"]) in ("call", "media") for part in parts_of(message))


def has_unknown_stop(output: Json) -> bool:
    return any((choice.get("stop_reason") or "unknown") not in STOP_REASONS for choice in output.get("choices") or ())


def is_unknown_part(part: Json) -> bool:
    """Whether a content part is of a kind that could hide a call."""
    if part["type"] == "data":
        return not DATA_KEYS.issuperset(part.get("data") or ())
    return part["type"] not in CONTENT_TYPES


def _reached_cap(output: Json, cap: int | None, content: SampleContent) -> bool:
    tokens = (output.get("usage") or {}).get("output_tokens")
    if not cap:
        return tokens in _USUAL_CAPS  # The server has a cap of its own, which the log does not state.
    if not tokens:
        tokens = len(content.text(reply_in(output).get("content")))  # A token is at least a character.
    return bool(tokens >= cap)
