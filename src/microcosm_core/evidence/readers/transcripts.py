"""Plain transcripts: what was sent to OpenAI's chat or Responses API, or to Anthropic's, and what came back."""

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
from microcosm_core.evidence.readers.offers import offered_tools
from microcosm_core.evidence.readers.plain import Plain, PlainReader, Tags, json_values
from microcosm_core.evidence.readers.protocol import Head
from microcosm_core.evidence.readers.vendor_words import stop_of

_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "server_tool_use", "mcp_tool_use")
_RESPONSES_BLOCKS = ("input_text", "output_text")
_RESPONSES_ITEMS = ("message", "reasoning", "function_call")
_CHAT, _RESPONSES, _ANTHROPIC = "openai-chat", "openai-responses", "anthropic-messages"
_CONVERSATION_KEYS = {"messages", "input", "output", "choices", "role"}
_ROW_KEYS = {"messages", "input", "output", "choices", "tools", "functions", "system", "instructions"}
_ROW_KEYS |= {"request", "response", "id", "task_id", "trial", "model", "status", "error"}
_REPLY_KEYS = {"role", "content", "parts", "refusal", "audio", "tool_calls", "function_call", "tool_call_id"}
_CAP_KEYS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class Choice(TypedDict):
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


_EXCHANGE, _ITEM, _ITEMS, _TAGS = Schema(Exchange), Schema(Item), Schema(list[Item]), Schema(Tags)


class TranscriptReader(PlainReader):
    """The formats differ only in name here: each row is read by what it holds."""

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
    vendor = batch_vendor(record)
    if vendor == "anthropic":
        return _ANTHROPIC
    if vendor == "openai":
        return _format_of({"response": unwrapped(record)["response"]}) or _CHAT
    for inner in (record.get("request"), record.get("response")):
        found = isinstance(inner, dict) and _format_of(inner)
        if found:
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


def _loose_messages(values: Iterator[tuple[Location, Any]], is_failure: IsFailure | None) -> Iterator[Plain]:
    """A file of messages is one conversation, or one for each run of rows that name the same task and trial."""
    for tags, group in groupby(values, key=lambda row: _TAGS.check(row[1], row[0])):
        rows = list(group)
        conversation = Conversation(is_failure, rows[0][0])
        for place, value in rows:
            conversation.place = place
            conversation.add_one(_ITEM.check(value, place), "")
        model = _model([value for _, value in rows if value.get("role") == "assistant"])
        steps = conversation.transcript.steps
        detail = conversation.detail()
        yield Plain(rows[0][0], conversation.prompt or "", steps, conversation.ending, tags, (), detail, model)


def _transcript(value: Any, conversation: Conversation, aliases: dict[str, str]) -> Plain:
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
    if any(map(_goes_on_from_elsewhere, exchanges)):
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
    )


def _parts(row: Mapping[str, Any]) -> dict[str, Any]:
    """The row, its request and its response, each after the prefix of its fields."""
    parts = {"": row}
    for key in ("request", "response"):
        if row.get(key) is not None:
            parts[f"{key}."] = row[key]
    if isinstance(row.get("response"), str):
        parts["response."] = {"role": "assistant", "content": row["response"]}
    return parts


def _first(sources: Sequence[Any], key: str) -> Any:
    return next((source[key] for source in sources if source.get(key) is not None), None)


def _add(conversation: Conversation, value: Any, prefix: str) -> Exchange:
    """Add the messages of a request or a response."""
    place = conversation.place
    exchange = _EXCHANGE.within(value, place, prefix)
    conversation.offered |= offered_tools(value.get("tools")) | offered_tools(value.get("functions"))
    conversation.gaps.search({"tools": value.get("tools")}, set())  # Some harnesses list the calls there.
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
    """Take note of how the response ended. The more exact word comes later, and so stands."""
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
    """Local models give `unknown`, or no reason, for whole replies too, so the count of tokens decides if it can."""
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
    """Azure reports a filtered prompt as an error."""
    return isinstance(error, dict) and stop_of(str(error.get("code"))) == "filtered"


def _is_response(part: Mapping[str, Any], prefix: str) -> bool:
    return prefix == "response." or "choices" in part or part.get("object") == "response"


def _crashed(part: Mapping[str, Any], prefix: str) -> bool:
    """An error outside the vendor's response is the harness's own."""
    error = part.get("error")
    return bool(error) and not _is_filter(error) and not _is_response(part, prefix)


def _goes_on_from_elsewhere(exchange: Exchange) -> bool:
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
