"""Plain transcripts: what was sent to OpenAI's chat or Responses API, or to Anthropic's, and what came back."""

from collections.abc import Iterator, Mapping
from itertools import chain, groupby
from typing import Any

from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Place
from microcosm_core.evidence.files import InputFile
from microcosm_core.evidence.parsing import Schema
from microcosm_core.evidence.readers.conversation import Conversation, Item
from microcosm_core.evidence.readers.plain import IsFailure, Plain, PlainReader, Tags, json_values
from microcosm_core.evidence.readers.protocol import Head

_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "server_tool_use", "mcp_tool_use")
_RESPONSES_BLOCKS = ("input_text", "output_text")
_RESPONSES_ITEMS = ("message", "reasoning", "function_call")
_CHAT, _RESPONSES, _ANTHROPIC = "openai-chat", "openai-responses", "anthropic-messages"


class Choice(TypedDict):
    message: Item


class Exchange(Tags, total=False):
    """A request, a response, or the two in one object."""

    id: str | int | None
    custom_id: str | None
    metadata: Tags | None
    messages: list[Item]
    input: Any
    output: Any
    choices: list[Choice]
    role: str
    previous_response_id: str | None
    conversation: Any
    status: Any
    stop_reason: str | None
    finish_reason: str | None
    error: Any
    request: Any
    response: Any


_EXCHANGE, _ITEM, _ITEMS, _TAGS = Schema(Exchange), Schema(Item), Schema(list[Item]), Schema(Tags)


class TranscriptReader(PlainReader):
    """The formats differ only in name here: each row is read by what it holds."""

    def __init__(self, format: str) -> None:
        self.format = format

    def recognises(self, head: Head) -> bool:
        return _format_of(head.record) == self.format

    def transcripts(self, file: InputFile, is_failure: IsFailure) -> Iterator[Plain]:
        values = json_values(file)
        first = next(values)
        if _is_item(first[1]):
            yield from _loose_messages(chain([first], values), is_failure)
            return
        for place, value in chain([first], values):
            yield _transcript(
                {"messages": value} if isinstance(value, list) else value, Conversation(is_failure, place)
            )


TRANSCRIPT_READERS = tuple(map(TranscriptReader, (_CHAT, _RESPONSES, _ANTHROPIC)))


def _format_of(record: Mapping[str, Any]) -> str | None:
    if isinstance(inner := record.get("request") or record.get("response"), dict) and (found := _format_of(inner)):
        return found
    items = [record] if _is_item(record) else _listed_items(record, "messages")
    if not items:
        is_response = record.get("object") == "response" or _listed_items(record, "input", "output")
        return _RESPONSES if is_response else _CHAT if record.get("object") == "chat.completion" else None
    parts = [part for item in items if isinstance(item.get("content"), list) for part in item["content"]]
    kinds = [part.get("type") for part in (*items, *parts) if isinstance(part, dict)]
    if "system" in record or any(kind in _ANTHROPIC_BLOCKS for kind in kinds):
        return _ANTHROPIC
    return _RESPONSES if any(kind in (*_RESPONSES_BLOCKS, "function_call") for kind in kinds) else _CHAT


def _listed_items(record: Mapping[str, Any], *keys: str) -> list[Any]:
    return [item for key in keys if isinstance(record.get(key), list) for item in record[key] if _is_item(item)]


def _is_item(value: object) -> bool:
    if not isinstance(value, dict) or "messages" in value:
        return False
    has_speaker = value.get("role") in ("system", "developer", "user", "assistant")
    return has_speaker or ("role" not in value and value.get("type") in _RESPONSES_ITEMS)


def _loose_messages(values: Iterator[tuple[Place, Any]], is_failure: IsFailure) -> Iterator[Plain]:
    """A file of messages is one conversation, or one for each run of rows that name the same task and trial."""
    for tags, group in groupby(values, key=lambda row: _TAGS.check(row[1], row[0])):
        rows = list(group)
        conversation = Conversation(is_failure, rows[0][0])
        for place, value in rows:
            conversation.place = place
            conversation.add_one(_ITEM.check(value, place), "")
        yield Plain(rows[0][0], conversation.prompt or "", conversation.transcript.steps, conversation.ending, tags)


def _transcript(value: Any, conversation: Conversation) -> Plain:
    place = conversation.place
    row = _EXCHANGE.check(value, place)
    parts = [("", value)] + [(f"{key}.", value[key]) for key in ("request", "response") if value.get(key) is not None]
    exchanges = [_add(conversation, each, prefix) for prefix, each in parts]
    if not any(each.keys() & {"messages", "input", "output", "choices", "role"} for each in exchanges):
        raise InputError(place, "is missing", "Give each row its conversation", "messages")
    for each in exchanges:
        conversation.stop(each.get("stop_reason") or each.get("finish_reason") or str(each.get("status")))
    if any(
        each.get("previous_response_id") or (each.get("conversation") and "messages" not in each) for each in exchanges
    ):
        conversation.stop("incomplete")  # The earlier turns are on the vendor's server.
    if any(each.get("error") for each in exchanges):
        conversation.stop("error")
    sources = [tags for each in exchanges for tags in (each, each.get("metadata") or {})]
    tags = Tags(task_id=_first(sources, "task_id"), trial=_first(sources, "trial"))
    steps, names = conversation.transcript.steps, (row.get("custom_id"), row.get("id"))
    return Plain(place, conversation.prompt or "", steps, conversation.ending, tags, names)


def _first(sources: list[Any], key: str) -> Any:
    return next((source[key] for source in sources if source.get(key) is not None), None)


def _add(conversation: Conversation, value: Any, prefix: str) -> Exchange:
    """Add the messages of a request or a response."""
    place = conversation.place
    if isinstance(value, str) and prefix == "response.":
        value = {"role": "assistant", "content": value}
    exchange = _EXCHANGE.within(value, place, prefix)
    conversation.add(exchange.get("messages", ()), f"{prefix}messages")
    for key, role in (("input", "user"), ("output", "assistant")):
        given = value.get(key)
        # Beside `messages`, text under these names is only a copy of the prompt or the reply.
        if isinstance(given, list) or (given is not None and "messages" not in exchange):
            items = [{"role": role, "content": given}] if isinstance(given, str) else given
            conversation.add(_ITEMS.within(items, place, prefix + key), prefix + key)
    if len(choices := exchange.get("choices", ())) > 1:
        raise InputError(place, "holds several replies", "Write each as a row of its own", f"{prefix}choices")
    for choice in choices:
        conversation.add_one(choice["message"], f"{prefix}choices[0].message")
        conversation.stop(str(value["choices"][0].get("finish_reason")))
    if "role" in exchange:
        conversation.add_one(_ITEM.within(value, place, prefix), prefix.rstrip("."))
    return exchange
