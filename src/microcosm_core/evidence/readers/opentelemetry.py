"""OpenTelemetry's GenAI spans, as OTLP JSON or as the Python SDK prints them. A trace is one episode."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Place
from microcosm_core.evidence.files import InputFile
from microcosm_core.evidence.model import Call
from microcosm_core.evidence.parsing import Schema
from microcosm_core.evidence.readers.chat import call_arguments
from microcosm_core.evidence.readers.conversation import Conversation, Item
from microcosm_core.evidence.readers.plain import IsFailure, Plain, PlainReader, Tags, json_values
from microcosm_core.evidence.readers.protocol import Head
from microcosm_core.evidence.syntax import parse_json

_INFERENCE = ("chat", "generate_content", "text_completion")
_OPERATION, _INPUT, _OUTPUT = "gen_ai.operation.name", "gen_ai.input.messages", "gen_ai.output.messages"
_TOOL_NAME, _ARGUMENTS = "gen_ai.tool.name", "gen_ai.tool.call.arguments"
_ERROR_STATUSES = (2, "STATUS_CODE_ERROR", "ERROR")


class KeyValue(TypedDict):
    key: str
    value: NotRequired["AnyValue"]


class ArrayValue(TypedDict, total=False):
    values: "list[AnyValue]"


class KeyValueList(TypedDict, total=False):
    values: list[KeyValue]


class AnyValue(TypedDict, total=False):
    stringValue: str
    boolValue: bool
    intValue: int | Annotated[str, Field(pattern=r"^-?[0-9]{1,20}$")]
    doubleValue: float | str
    arrayValue: ArrayValue
    kvlistValue: KeyValueList


class OtlpSpan(TypedDict):
    traceId: str
    startTimeUnixNano: int | Annotated[str, Field(pattern=r"^[0-9]{1,20}$")]
    attributes: NotRequired[list[KeyValue]]
    status: NotRequired[dict[str, Any]]


class ScopeSpans(TypedDict, total=False):
    spans: list[OtlpSpan]


class ResourceSpans(TypedDict, total=False):
    scopeSpans: list[ScopeSpans]


class Export(TypedDict):
    resourceSpans: list[ResourceSpans]


class SpanContext(TypedDict):
    trace_id: str


class PrintedSpan(TypedDict):
    context: SpanContext
    start_time: str
    attributes: dict[str, Any] | None
    status: dict[str, Any]


class _Span(NamedTuple):
    trace: str
    start: str
    """Sorts as the times do."""
    attributes: dict[str, Any]
    status: object
    place: Place

    @property
    def failed(self) -> bool:
        return self.status in _ERROR_STATUSES or "error.type" in self.attributes

    def messages(self, key: str) -> list[Item]:
        """A span holds them as JSON text where its SDK has no nested attributes."""
        value = self.attributes.get(key) or []
        try:
            value = parse_json(value.encode(), self.place) if isinstance(value, str) else value
        except InputError:
            mend = "Export it again, with no limit on the length of attributes"
            raise InputError(self.place, "is not whole JSON", mend, key) from None
        return _MESSAGES.within(value, self.place, key)


_EXPORT, _PRINTED, _MESSAGES, _TAGS = Schema(Export), Schema(PrintedSpan), Schema(list[Item]), Schema(Tags)


class OpenTelemetryReader(PlainReader):
    format = "opentelemetry"

    def recognises(self, head: Head) -> bool:
        context = head.record.get("context")
        return "resourceSpans" in head.record or (isinstance(context, dict) and "span_id" in context)

    def transcripts(self, file: InputFile, is_failure: IsFailure) -> Iterator[Plain]:
        traces: defaultdict[str, list[_Span]] = defaultdict(list)
        for place, value in json_values(file):
            for span in _spans(value, place):
                traces[span.trace].append(span)
        # The traces of one conversation are one episode, since each repeats the messages of those before it.
        episodes: defaultdict[str, list[_Span]] = defaultdict(list)
        for trace, spans in traces.items():
            if any(_operation(span) in (*_INFERENCE, "execute_tool", "invoke_agent") for span in spans):
                episodes[str(_attribute(spans, "gen_ai.conversation.id") or trace)] += spans
        if not episodes:
            raise InputError(file.place, "is in no span", "Export the spans of the model's calls", _OPERATION)
        for name, spans in episodes.items():
            yield _episode(name, sorted(spans, key=lambda span: span.start), is_failure)


def _spans(value: Any, place: Place) -> Iterator[_Span]:
    if isinstance(value, dict) and "context" in value:
        printed = _PRINTED.check(value, place)
        attributes, status = printed["attributes"] or {}, printed["status"].get("status_code")
        yield _Span(printed["context"]["trace_id"], printed["start_time"], attributes, status, place)
        return
    for resource in _EXPORT.check(value, place)["resourceSpans"]:
        for span in (span for scope in resource.get("scopeSpans", ()) for span in scope.get("spans", ())):
            start, status = str(span["startTimeUnixNano"]).zfill(20), span.get("status", {}).get("code")
            yield _Span(span["traceId"], start, _unwrap_all(span.get("attributes", ())), status, place)


def _unwrap_all(pairs: Sequence[KeyValue]) -> dict[str, Any]:
    return {pair["key"]: _unwrap(pair.get("value", {})) for pair in pairs}


def _unwrap(value: AnyValue) -> object:
    if "arrayValue" in value:
        return [_unwrap(item) for item in value["arrayValue"].get("values", ())]
    if "kvlistValue" in value:
        return _unwrap_all(value["kvlistValue"].get("values", ()))
    return int(value["intValue"]) if "intValue" in value else next(iter(value.values()), None)


def _operation(span: _Span) -> object:
    """A span that holds a call is never passed over, whatever its operation is named."""
    operation = span.attributes.get(_OPERATION)
    if operation in (*_INFERENCE, "invoke_agent", "invoke_workflow"):
        return operation
    return "chat" if _OUTPUT in span.attributes else "execute_tool" if _TOOL_NAME in span.attributes else operation


def _attribute(spans: Sequence[_Span], key: str) -> object:
    return next((span.attributes[key] for span in spans if key in span.attributes), None)


def _episode(name: str, spans: Sequence[_Span], is_failure: IsFailure) -> Plain:
    place = spans[0].place
    trace = _Trace(Conversation(is_failure, place))
    has_inference = any(_operation(span) in _INFERENCE for span in spans)
    if not has_inference:
        # An agent's span starts before its tools do, and holds what it said after them.
        spans = sorted(spans, key=lambda span: _operation(span) == "invoke_agent")
    for span in spans:
        trace.conversation.place = span.place
        if _operation(span) == "execute_tool":
            trace.add_tool(span)
        elif _operation(span) in (_INFERENCE if has_inference else ["invoke_agent"]):
            trace.add_inference(span)
    conversation = trace.conversation
    crashed = any(span.failed and _operation(span) in ("invoke_agent", "invoke_workflow") for span in spans)
    ending = "error" if crashed else conversation.ending if trace.has_all_content else "limit"
    tags = _TAGS.check({key: _attribute(spans, key) for key in ("task_id", "trial")}, place)
    return Plain(place, conversation.prompt or "", conversation.transcript.steps, ending, tags, [name])


class _Trace:
    """A call can show three times: in the model's output, as a span, and in the model's next input."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.has_all_content = True
        """Messages and arguments are recorded only on request."""
        self._started = False

    def add_inference(self, span: _Span) -> None:
        conversation, inputs, outputs = self.conversation, span.messages(_INPUT), span.messages(_OUTPUT)
        if self._started:
            self._take_results(inputs)
        else:
            conversation.add(inputs, _INPUT)
        self._started = True
        conversation.add(outputs, _OUTPUT)
        reasons = span.attributes.get("gen_ai.response.finish_reasons")
        for reason in ["error"] if span.failed else reasons if isinstance(reasons, list) else ():
            conversation.stop(str(reason))
        self.has_all_content &= bool(outputs) or span.failed

    def add_tool(self, span: _Span) -> None:
        transcript, attributes = self.conversation.transcript, span.attributes
        tool, call_id = attributes.get(_TOOL_NAME), attributes.get("gen_ai.tool.call.id")
        if not isinstance(tool, str):
            raise InputError(span.place, "is missing", "Record the name of each tool", _TOOL_NAME)
        args = call_arguments(attributes[_ARGUMENTS]) if _ARGUMENTS in attributes else None
        failed = span.failed or self.conversation.shows_failure(attributes.get("gen_ai.tool.call.result"))

        def is_it(asked_id: str | None, call: Call) -> bool:
            if call_id and asked_id:
                return bool(call_id == asked_id)
            return call["tool"] == tool and args in (None, call["args"])

        call = transcript.take(is_it)
        if call is None:
            self.has_all_content &= args is not None
            call = {"type": "call", "tool": tool, "args": {}}
            transcript.steps.append(call)
        call["args"] = call["args"] if args is None else args
        call["result"] = {"status": "failed" if failed else "ok"}
        self.conversation.ending = "limit"

    def _take_results(self, inputs: Sequence[Item]) -> None:
        """Only what follows the model's last message is new."""
        last = max((index for index, item in enumerate(inputs) if item.get("role") == "assistant"), default=-1)
        transcript = self.conversation.transcript
        for part in (part for item in inputs[last + 1 :] for part in item.get("parts", ())):
            if part["type"] == "tool_call_response" and transcript.awaits(part.get("id")):
                transcript.answer(part.get("id"), failed=self.conversation.shows_failure(part.get("response")))
