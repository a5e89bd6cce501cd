"""Reads the text, arguments and messages that a sample keeps in its attachments and its pool."""

from collections.abc import Mapping, Sequence
from typing import Any

Json = Mapping[str, Any]
"""An event or a message as it was parsed. Validating each event would cost more than parsing it."""

_ATTACHMENT = ("attachment://", "tc://")


class SampleContent:
    """The long texts and the repeated messages of one sample, which its events refer to."""

    def __init__(self, attachments: Mapping[str, str], pool: Sequence[Json]) -> None:
        self._attachments = attachments
        self._pool = pool
        self.lacks_attachment = False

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
            self.lacks_attachment = True
            return text
        return found


def reply_in(output: Json | None) -> Json:
    """The message that a model's output holds; an empty one if it holds none."""
    if not output or not output.get("choices"):
        return {}
    message: Json = output["choices"][0]["message"]
    return message


def parts_of(message: Json) -> Sequence[Json]:
    content = message.get("content")
    return content if isinstance(content, list) else ()
