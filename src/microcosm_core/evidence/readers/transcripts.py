"""Read plain transcripts: the requests to OpenAI's chat or Responses API or to Anthropic's, and their responses."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby
from typing import Any

from typing_extensions import TypedDict

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.readers.batches import batch_vendor, unwrapped
from microcosm_core.evidence.readers.conversation import Conversation, Item
from microcosm_core.evidence.readers.gaps import stop_reasons
from microcosm_core.evidence.readers.numbers_as_ids import TaskId
from microcosm_core.evidence.readers.plain import Plain, PlainReader, Tags, json_values
from microcosm_core.evidence.readers.protocol import Head
from microcosm_core.evidence.readers.vendors import offered_tools, stop_of, text_of

_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "server_tool_use", "mcp_tool_use")
_RESPONSES_BLOCKS = ("input_text", "output_text")
_RESPONSES_ITEMS = ("message", "reasoning", "function_call")
_CHAT = "openai-chat"
_RESPONSES = "openai-responses"
_ANTHROPIC = "anthropic-messages"
_CONVERSATION_KEYS = {"messages", "input", "output", "choices", "role"}
_ROW_KEYS = {"messages", "input", "output", "choices", "tools", "functions", "system", "instructions"}
_ROW_KEYS |= {"request", "response", "id", "task_id", "trial", "model", "status", "error"}
_REPLY_KEYS = {"role", "content", "parts", "refusal", "audio", "tool_calls", "function_call", "tool_call_id"}
_CAP_KEYS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class Choice(TypedDict):
    """One reply of a chat completion."""

    message: Item


class Exchange(Tags, total=False):
    """A request, a response, or the two in one object."""

    id: TaskId | None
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
    error: Any
    request: Any
    response: Any


_EXCHANGE = Schema(Exchange)
_ITEM = Schema(Item)
_ITEMS = Schema(list[Item])
_TAGS = Schema(Tags)


class TranscriptReader(PlainReader):
    """Reads the transcripts of all three APIs. `format` is only the name that a file is recognised under."""

    def __init__(self, format: str) -> None:
        self.format = format

    def recognises(self, head: Head) -> bool:
        return _format_of(head.record) == self.format

    def transcripts(self, file: InputFile, is_failure: IsFailure | None) -> Iterator[Plain]:
        values = json_values(file)
        first = next(values)
        if _is_item(first[1]):
            yield from _loose_messages(chain([first], values), is_failure)
            return
        aliases: dict[str, str] = {}
        for place, value in chain([first], values):
            row = {"messages": value} if isinstance(value, list) else value
            yield _transcript(row, Conversation(is_failure, place), aliases)


TRANSCRIPT_READERS = tuple(map(TranscriptReader, (_CHAT, _RESPONSES, _ANTHROPIC)))


def _format_of(record: Mapping[str, Any]) -> str | None:
    """The name of the format that a file's first record is in, or None if it is not a transcript."""
    vendor = batch_vendor(record)
    if vendor == "anthropic":
        return _ANTHROPIC
    if vendor == "openai":
        return _format_of({"response": unwrapped(record)["response"]}) or _CHAT
    for inner in (record.get("request"), record.get("response")):
        if isinstance(inner, dict):
            found = _format_of(inner)
            if found:
                return found
    items = [record] if _is_item(record) else _listed_items(record, "messages")
    if items:
        return _format_of_messages(items, has_system="system" in record)
    if record.get("object") == "response" or _listed_items(record, "input") or _listed_items(record, "output"):
        return _RESPONSES
    if record.get("object") == "chat.completion":
        return _CHAT
    return None


def _format_of_messages(items: Sequence[Any], *, has_system: bool) -> str:
    blocks = list(items)
    for item in items:
        if isinstance(item.get("content"), list):
            blocks += item["content"]
    kinds = [block.get("type") for block in blocks if isinstance(block, dict)]
    if has_system or any(kind in _ANTHROPIC_BLOCKS for kind in kinds):
        return _ANTHROPIC
    if any(kind in (*_RESPONSES_BLOCKS, "function_call") for kind in kinds):
        return _RESPONSES
    return _CHAT


def _listed_items(record: Mapping[str, Any], key: str) -> list[Any]:
    listed = record.get(key)
    if not isinstance(listed, list):
        return []
    return [item for item in listed if _is_item(item)]


def _is_item(value: object) -> bool:
    if not isinstance(value, dict) or "messages" in value:
        return False
    has_speaker = value.get("role") in ("system", "developer", "user", "assistant")
    return has_speaker or ("role" not in value and value.get("type") in _RESPONSES_ITEMS)


def _loose_messages(values: Iterator[tuple[Location, Any]], is_failure: IsFailure | None) -> Iterator[Plain]:
    """Read a file with one message a row. Consecutive rows with the same task and trial are one conversation."""
    for tags, group in groupby(values, key=lambda row: _TAGS.check(row[1], row[0])):
        rows = list(group)
        first_place, _ = rows[0]
        conversation = Conversation(is_failure, first_place)
        for place, value in rows:
            conversation.place = place
            conversation.add_one(_ITEM.check(value, place), "")
        yield Plain(
            place=first_place,
            prompt=conversation.prompt or "",
            steps=conversation.transcript.steps,
            ending=conversation.ending,
            tags=tags,
            detail=conversation.detail(),
            model=_model([value for _, value in rows if value.get("role") == "assistant"]),
            written=[value for _, value in rows],
        )


def _transcript(value: Any, conversation: Conversation, aliases: dict[str, str]) -> Plain:
    """Read one row, which holds a whole conversation."""
    place = conversation.place
    if isinstance(value, dict) and batch_vendor(value):
        value = unwrapped(value)
    row = _EXCHANGE.check(value, place)
    parts = _parts(value)
    exchanges = [_add(conversation, part, prefix) for prefix, part in parts.items()]
    if not any(each.keys() & _CONVERSATION_KEYS for each in exchanges):
        raise InputError(place, "is missing", "Give each row its conversation", "messages")
    for prefix, part in parts.items():
        _read_stop(conversation, part, prefix, list(parts.values()))
    ending = conversation.ending
    if any(map(_has_stored_history, exchanges)):
        conversation.gaps.is_unread = True
        if ending == "finished":
            ending = "limit"
    if any(_crashed(part, prefix) for prefix, part in parts.items()):
        ending = "error"
    sources = [tags for each in exchanges for tags in (each, each.get("metadata") or {})]
    return Plain(
        place=place,
        prompt=conversation.prompt or "",
        steps=conversation.transcript.steps,
        ending=ending,
        tags=Tags(task_id=_first(sources, "task_id"), trial=_first(sources, "trial")),
        names=(row.get("custom_id"), row.get("id")),
        detail=conversation.detail(),
        model=_model_of_row(parts, aliases, has_reply=bool(conversation.transcript.steps)),
        batch_id=row.get("custom_id"),
        written=list(parts.values()),
    )


def _parts(row: Mapping[str, Any]) -> dict[str, Any]:
    """The row, its request and its response, each under the prefix that error messages give its fields."""
    parts = {"": row}
    for key in ("request", "response"):
        if row.get(key) is not None:
            parts[f"{key}."] = row[key]
    if isinstance(row.get("response"), str):
        parts["response."] = {"role": "assistant", "content": row["response"]}
    return parts


def _first(sources: Sequence[Any], key: str) -> Any:
    """The first value under `key` that is not None."""
    return next((source[key] for source in sources if source.get(key) is not None), None)


def _add(conversation: Conversation, value: Any, prefix: str) -> Exchange:
    """Add the messages of a request or a response."""
    place = conversation.place
    exchange = _EXCHANGE.within(value, place, prefix)
    conversation.offered |= offered_tools(value.get("tools")) | offered_tools(value.get("functions"))
    conversation.gaps.search({"tools": value.get("tools")}, set())  # Some harnesses list the calls there.
    conversation.gaps.tell("system", text_of(value.get("system") or value.get("instructions")), ())
    conversation.add(exchange.get("messages", ()), f"{prefix}messages")
    for key, role in (("input", "user"), ("output", "assistant")):
        given = value.get(key)
        # Beside `messages`, text under these names is only a copy of the prompt or the reply.
        if isinstance(given, list) or (given is not None and "messages" not in exchange):
            items = [{"role": role, "content": given}] if isinstance(given, str) else given
            conversation.add(_ITEMS.within(items, place, prefix + key), prefix + key)
        elif isinstance(given, dict):
            conversation.gaps.search({key: given}, set())
    choices = exchange.get("choices", ())
    if len(choices) > 1:
        raise InputError(place, "holds several replies", "Write each as a row of its own", f"{prefix}choices")
    for choice in choices:
        conversation.add_one(choice["message"], f"{prefix}choices[0].message")
        conversation.gaps.search(value["choices"][0], {"message"})
    if "role" in exchange:
        message = {key: value[key] for key in value.keys() & _REPLY_KEYS}
        conversation.add_one(_ITEM.within(message, place, prefix), prefix.rstrip("."))
        conversation.gaps.search(value, _ROW_KEYS | _REPLY_KEYS)
    else:
        conversation.gaps.search(value, _ROW_KEYS)
    return exchange


def _read_stop(conversation: Conversation, part: Mapping[str, Any], prefix: str, parts: Sequence[Any]) -> None:
    """Take note of how the response ended. The most exact field is read last, so that it wins."""
    gaps = conversation.gaps
    if part.get("object") == "response":
        gaps.stop([part.get("status")])
    else:
        gaps.status(part.get("status"))
    details = part.get("incomplete_details")
    if isinstance(details, dict):
        gaps.stop([details.get("reason")])
    choices = part.get("choices") or ()
    gaps.stop(_by_token_count(reason, parts) for reason in stop_reasons(part))
    error = part.get("error") or _first(choices, "error")
    if _is_filter(error):
        gaps.no_answer = "filtered"
    elif error and _is_response(part, prefix):
        gaps.no_answer = "provider_error"


def _by_token_count(reason: object, parts: Sequence[Any]) -> object:
    """The stop reason, inferred from the count of tokens where it is missing or `unknown`, as with local models."""
    if reason is not None and str(reason).lower() != "unknown":
        return reason
    usage = _first(parts, "usage")
    if not isinstance(usage, dict):
        return reason
    used = usage.get("completion_tokens") or usage.get("output_tokens")
    cap = next(filter(None, (_first(parts, key) for key in _CAP_KEYS)), None)
    if not isinstance(used, int) or not isinstance(cap, int):
        return reason
    return "stop" if used < cap else "length"


def _is_filter(error: object) -> bool:
    """Whether an error is a content filter's. Azure reports a filtered prompt as an error."""
    return isinstance(error, dict) and stop_of(str(error.get("code"))) == "filtered"


def _is_response(part: Mapping[str, Any], prefix: str) -> bool:
    return prefix == "response." or "choices" in part or part.get("object") == "response"


def _crashed(part: Mapping[str, Any], prefix: str) -> bool:
    """Whether the harness itself failed, as an error outside the vendor's response shows."""
    error = part.get("error")
    return bool(error) and not _is_filter(error) and not _is_response(part, prefix)


def _has_stored_history(exchange: Exchange) -> bool:
    """True if the earlier turns are on the vendor's server."""
    is_stored = bool(exchange.get("conversation")) and "messages" not in exchange
    return is_stored or bool(exchange.get("previous_response_id"))


def _model_of_row(parts: Mapping[str, Any], aliases: dict[str, str], *, has_reply: bool) -> str:
    """The model that answered. A request may name it by an alias, which `aliases` learns from earlier rows."""
    asked = _model([part for prefix, part in parts.items() if prefix != "response."])
    answered = _model([parts.get("response.", {})])
    if answered:
        if asked:
            aliases[asked] = answered
        return answered
    if not has_reply:
        return ""  # A request that failed has only the alias.
    return aliases.get(asked, asked)


def _model(sources: Sequence[Mapping[str, Any]]) -> str:
    names = (source.get("model") for source in sources)
    return next((name for name in names if name and isinstance(name, str)), "")
