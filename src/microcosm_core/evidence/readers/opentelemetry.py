"""Read OpenTelemetry's GenAI spans, as OTLP JSON or as the Python SDK prints them. A trace is one episode."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.effects import IsFailure, Signal, result_of
from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.evidence.model import Call
from microcosm_core.evidence.readers.chat import call_arguments, json_value
from microcosm_core.evidence.readers.conversation import Conversation, Item, Part
from microcosm_core.evidence.readers.gaps import HiddenCall
from microcosm_core.evidence.readers.plain import Plain, PlainReader, Tags, json_values
from microcosm_core.evidence.readers.protocol import Head
from microcosm_core.evidence.readers.vendors import offered_tools, read_result

_INFERENCE = ("chat", "generate_content", "text_completion")
_OPERATION = "gen_ai.operation.name"
_INPUT = "gen_ai.input.messages"
_OUTPUT = "gen_ai.output.messages"
_TOOL_NAME = "gen_ai.tool.name"
_ARGUMENTS = "gen_ai.tool.call.arguments"
_ERROR_STATUSES = (2, "STATUS_CODE_ERROR", "ERROR")
_RESULT = "gen_ai.tool.call.result"
# Other conventions for a tool's span: the attribute with its name, and the one with its arguments.
_OTHER_TOOL_SPANS = {"tool.name": "input.value", "ai.toolCall.name": "ai.toolCall.args", "tool_name": "tool_arguments"}
# How OpenLLMetry and OpenInference write a model's reply.
_FOREIGN_REPLY = re.compile(r"(?:gen_ai\.completion|llm\.output_messages)\.\d+\.")
_FOREIGN_CALL_NAME = re.compile(_FOREIGN_REPLY.pattern + r".*(?:tool_calls|function_call).*name")
_SPAN_KINDS = ("openinference.span.kind", "traceloop.span.kind", "langsmith.span.kind")


class KeyValue(TypedDict):
    """One attribute in OTLP."""

    key: str
    value: NotRequired["AnyValue"]


class ArrayValue(TypedDict, total=False):
    """A list in OTLP."""

    values: "list[AnyValue]"


class KeyValueList(TypedDict, total=False):
    """An object in OTLP."""

    values: list[KeyValue]


class AnyValue(TypedDict, total=False):
    """A value in OTLP, under the key that names its type."""

    stringValue: str
    boolValue: bool
    intValue: int | Annotated[str, Field(pattern=r"^-?[0-9]{1,20}$")]
    doubleValue: float | str
    arrayValue: ArrayValue
    kvlistValue: KeyValueList


class SpanEvent(TypedDict, total=False):
    """An event within a span, such as an exception."""

    attributes: list[KeyValue]


class OtlpSpan(TypedDict):
    """A span as OTLP writes it."""

    traceId: str
    startTimeUnixNano: int | Annotated[str, Field(pattern=r"^[0-9]{1,20}$")]
    attributes: NotRequired[list[KeyValue]]
    status: NotRequired[dict[str, Any]]
    events: NotRequired[list[SpanEvent]]


class ScopeSpans(TypedDict, total=False):
    """The spans of one instrumentation library."""

    spans: list[OtlpSpan]


class ResourceSpans(TypedDict, total=False):
    """The spans of one service."""

    scopeSpans: list[ScopeSpans]


class TraceExport(TypedDict):
    """The top level of an OTLP export."""

    resourceSpans: list[ResourceSpans]


class SpanContext(TypedDict):
    """The ids of a printed span."""

    trace_id: str


class PrintedSpan(TypedDict):
    """A span as the Python SDK's console exporter prints it."""

    context: SpanContext
    start_time: str
    attributes: dict[str, Any] | None
    status: dict[str, Any]
    events: NotRequired[list[dict[str, Any]]]


class _TraceSpan(NamedTuple):
    """A span, whichever form it was written in."""

    trace: str
    start: str
    """Sorts as the times do."""
    attributes: dict[str, Any]
    status: object
    error: object
    """The description that its status and its exceptions give."""
    place: Location

    @property
    def failed(self) -> bool:
        return self.status in _ERROR_STATUSES or "error.type" in self.attributes

    def messages(self, key: str) -> list[Item]:
        """The messages in an attribute. They are JSON text where the SDK has no nested attributes."""
        value = self.attributes.get(key) or []
        try:
            if isinstance(value, str):
                value = parse_json(value.encode(), self.place)
        except InputError:
            hint = "Export it again, with no limit on the length of attributes"
            raise InputError(self.place, "is not whole JSON", hint, key) from None
        return _MESSAGES.within(value, self.place, key)


_EXPORT = Schema(TraceExport)
_PRINTED = Schema(PrintedSpan)
_MESSAGES = Schema(list[Item])
_TAGS = Schema(Tags)


class OpenTelemetryReader(PlainReader):
    """Reads files of spans. Traces with the same conversation id are one episode."""

    format = "opentelemetry"

    def recognises(self, head: Head) -> bool:
        context = head.record.get("context")
        return "resourceSpans" in head.record or (isinstance(context, dict) and "span_id" in context)

    def transcripts(self, file: InputFile, is_failure: IsFailure | None) -> Iterator[Plain]:
        traces: defaultdict[str, list[_TraceSpan]] = defaultdict(list)
        for place, value in json_values(file):
            for span in _spans(value, place):
                traces[span.trace].append(span)
        # The traces of one conversation are one episode, since each repeats the messages of those before it.
        episodes: defaultdict[str, list[_TraceSpan]] = defaultdict(list)
        for trace, spans in traces.items():
            if any(map(_is_agent_span, spans)):
                episodes[str(_attribute(spans, "gen_ai.conversation.id") or trace)] += spans
        if not episodes:
            raise InputError(file.place, "is in no span", "Export the spans of the model's calls", _OPERATION)
        for name, spans in episodes.items():
            yield _episode(name, sorted(spans, key=lambda span: span.start), is_failure)


def _spans(value: Any, place: Location) -> Iterator[_TraceSpan]:
    """The spans in one JSON value, which is a printed span or an OTLP export."""
    if isinstance(value, dict) and "context" in value:
        printed = _PRINTED.check(value, place)
        events = [event.get("attributes") for event in printed.get("events", ())]
        yield _TraceSpan(
            trace=printed["context"]["trace_id"],
            start=printed["start_time"],
            attributes=printed["attributes"] or {},
            status=printed["status"].get("status_code"),
            error=_error_text(printed["status"].get("description"), events),
            place=place,
        )
        return
    for resource in _EXPORT.check(value, place)["resourceSpans"]:
        for scope in resource.get("scopeSpans", ()):
            for span in scope.get("spans", ()):
                status = span.get("status", {})
                events = [_unwrap_all(event.get("attributes", ())) for event in span.get("events", ())]
                yield _TraceSpan(
                    trace=span["traceId"],
                    start=str(span["startTimeUnixNano"]).zfill(20),
                    attributes=_unwrap_all(span.get("attributes", ())),
                    status=status.get("code"),
                    error=_error_text(status.get("message"), events),
                    place=place,
                )


def _error_text(description: object, events: Sequence[Any]) -> str:
    """A span's error, from its status and from the events in which `record_exception` writes it."""
    words = [description]
    for attributes in events:
        if isinstance(attributes, dict):
            words += [attributes.get("exception.type"), attributes.get("exception.message")]
    return "\n".join(str(each) for each in words if each)


def _unwrap_all(pairs: Sequence[KeyValue]) -> dict[str, Any]:
    return {pair["key"]: _unwrap(pair.get("value", {})) for pair in pairs}


def _unwrap(value: AnyValue) -> object:
    if "arrayValue" in value:
        return [_unwrap(item) for item in value["arrayValue"].get("values", ())]
    if "kvlistValue" in value:
        return _unwrap_all(value["kvlistValue"].get("values", ()))
    if "intValue" in value:
        return int(value["intValue"])
    return next(iter(value.values()), None)


def _operation(span: _TraceSpan) -> object:
    """The span's operation. One that holds a reply or a call counts as such, whatever it is named."""
    operation = span.attributes.get(_OPERATION)
    if operation in (*_INFERENCE, "invoke_agent", "invoke_workflow"):
        return operation
    if _OUTPUT in span.attributes:
        return "chat"
    if _TOOL_NAME in span.attributes:
        return "execute_tool"
    return operation


def _is_agent_span(span: _TraceSpan) -> bool:
    if _operation(span) in (*_INFERENCE, "execute_tool", "invoke_agent") or _foreign_call(span) is not None:
        return True
    return (_operation(span) == "invoke_workflow" and span.failed) or any(map(_FOREIGN_REPLY.match, span.attributes))


def _foreign_call(span: _TraceSpan) -> HiddenCall | None:
    """The call of a tool's span that follows another convention than GenAI's."""
    attributes = span.attributes
    for name_key, arguments_key in _OTHER_TOOL_SPANS.items():
        if name_key in attributes and arguments_key in attributes:
            return HiddenCall(str(attributes[name_key]), call_arguments(attributes[arguments_key]))
        if name_key in attributes:
            return HiddenCall(str(attributes[name_key]))
    is_tool = any(str(attributes.get(key)).lower() == "tool" for key in _SPAN_KINDS)
    if is_tool or attributes.get("mcp.method.name") == "tools/call":
        return HiddenCall(attributes.get("traceloop.entity.name"))
    return None


def _model(spans: Sequence[_TraceSpan]) -> str:
    """The first model to answer. A request may name it by an alias, so a request that failed names none."""
    answered = [span for span in spans if _operation(span) in (*_INFERENCE, "invoke_agent") and not span.failed]
    return str(_attribute(answered, "gen_ai.response.model") or _attribute(answered, "gen_ai.request.model") or "")


def _attribute(spans: Sequence[_TraceSpan], key: str) -> object:
    return next((span.attributes[key] for span in spans if key in span.attributes), None)


def _episode(name: str, spans: Sequence[_TraceSpan], is_failure: IsFailure | None) -> Plain:
    place = spans[0].place
    trace = _Trace(Conversation(is_failure, place))
    speaking_operations: Sequence[str] = _INFERENCE
    if not any(_operation(span) in _INFERENCE for span in spans):
        speaking_operations = ["invoke_agent"]
        # An agent's span starts before its tools do, and holds what it said after them.
        spans = sorted(spans, key=lambda span: _operation(span) == "invoke_agent")
    for span in spans:
        trace.conversation.place = span.place
        if _operation(span) == "execute_tool":
            trace.add_tool(span)
        elif _operation(span) in speaking_operations:
            trace.add_inference(span)
        else:
            trace.add_other(span)
    conversation = trace.conversation
    ending = conversation.ending
    if not trace.has_all_content:
        conversation.gaps.is_unread = True
        ending = "limit"
    if any(span.failed and _operation(span) in ("invoke_agent", "invoke_workflow") for span in spans):
        ending = "error"
    return Plain(
        place=place,
        prompt=conversation.prompt or "",
        steps=conversation.transcript.steps,
        ending=ending,
        tags=_TAGS.check({key: _attribute(spans, key) for key in ("task_id", "trial")}, place),
        names=[name],
        detail=conversation.detail(),
        model=_model(spans),
    )


class _Trace:
    """Reads one episode's spans in order.

    A call can show three times, and is kept once: in the model's output, as a span, and in the model's next input.
    """

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.has_all_content = True
        """False if messages or arguments are missing, since they are recorded only on request."""
        self._started = False
        self._call_ids: set[object] = set()
        self._without_text: dict[object, Call] = {}
        """Calls whose span holds no result, which the model's next input may."""

    def add_inference(self, span: _TraceSpan) -> None:
        conversation = self.conversation
        inputs = span.messages(_INPUT)
        outputs = span.messages(_OUTPUT)
        self._add_offers(span)
        if self._started:
            self._take_results(inputs)
            self._check_history(inputs)
        else:
            conversation.add(inputs, _INPUT)
            self._call_ids.update(part.get("id") for part in _parts_of(inputs, "tool_call"))
        self._started = True
        conversation.add(outputs, _OUTPUT)
        self._call_ids.update(part.get("id") for part in _parts_of(outputs, "tool_call"))
        reasons = span.attributes.get("gen_ai.response.finish_reasons")
        if isinstance(reasons, str):
            reasons = json_value(reasons) or [reasons]
        if span.failed:
            conversation.gaps.no_answer = "provider_error"
        elif isinstance(reasons, list):
            conversation.gaps.stop(reasons)
        self.has_all_content &= bool(outputs) or span.failed

    def add_tool(self, span: _TraceSpan) -> None:
        transcript = self.conversation.transcript
        attributes = span.attributes
        tool = attributes.get(_TOOL_NAME)
        call_id = attributes.get("gen_ai.tool.call.id")
        if not isinstance(tool, str):
            raise InputError(span.place, "is missing", "Record the name of each tool", _TOOL_NAME)
        args = call_arguments(attributes[_ARGUMENTS]) if _ARGUMENTS in attributes else None

        def is_this_call(asked_id: str | None, call: Call) -> bool:
            if call_id and asked_id:
                return bool(call_id == asked_id)
            return call["tool"] == tool and args in (None, call["args"])

        call = transcript.take(is_this_call)
        if call is None:
            self.has_all_content &= args is not None
            call = {"type": "call", "tool": tool, "args": {}}
            transcript.steps.append(call)
            self.conversation.gaps.begin_turn(has_reply=False, has_call=True)
        if args is not None:
            call["args"] = args
        self._settle(call, *_result_of(span))
        if call_id and not span.failed and _RESULT not in attributes:
            self._without_text[str(call_id)] = call
        self.conversation.has_last_word = False

    def add_other(self, span: _TraceSpan) -> None:
        self._add_offers(span)
        call = _foreign_call(span)
        hidden = self.conversation.gaps.hidden
        if call is not None:
            hidden.append(call)
        for key, value in span.attributes.items():
            if _FOREIGN_CALL_NAME.fullmatch(key):
                arguments = span.attributes.get(f"{key.removesuffix('name')}arguments")
                hidden.append(HiddenCall(str(value), call_arguments(arguments)))
        # A remote agent's span may be the only one to show its calls.
        for part in _parts_of(span.messages(_OUTPUT), "tool_call"):
            hidden.append(HiddenCall(part.get("name"), call_arguments(part.get("arguments"))))

    def _add_offers(self, span: _TraceSpan) -> None:
        definitions = span.attributes.get("gen_ai.tool.definitions")
        if isinstance(definitions, str):
            definitions = json_value(definitions)
        self.conversation.offered |= offered_tools(definitions)

    def _settle(self, call: Call, signal: Signal, text: str) -> None:
        call["result"] = result_of(call, signal, text, self.conversation.is_failure)

    def _take_results(self, inputs: Sequence[Item]) -> None:
        """Give calls the results that follow the model's last message in its next input."""
        last = max((index for index, item in enumerate(inputs) if item.get("role") == "assistant"), default=-1)
        transcript = self.conversation.transcript
        for part in _parts_of(inputs[last + 1 :], "tool_call_response"):
            call_id = part.get("id")
            signal, text = read_result(part)
            if call_id in self._without_text:
                self._settle(self._without_text.pop(call_id), signal, text)
            elif transcript.awaits(call_id):
                transcript.settle(call_id, signal, text, self.conversation.is_failure)

    def _check_history(self, inputs: Sequence[Item]) -> None:
        """Look in a model's input for calls whose own spans were dropped, as by sampling."""
        for part in _parts_of(inputs, "tool_call"):
            call_id = part.get("id")
            if call_id is None or call_id not in self._call_ids:
                self._call_ids.add(call_id)
                self.conversation.gaps.hidden.append(
                    HiddenCall(part.get("name"), call_arguments(part.get("arguments")))
                )


def _parts_of(messages: Sequence[Item], kind: str) -> Iterator[Part]:
    for message in messages:
        for part in message.get("parts", ()):
            if part["type"] == kind:
                yield part


def _result_of(span: _TraceSpan) -> tuple[Signal, str]:
    block = {"result": span.attributes.get(_RESULT), "is_error": span.failed}
    if span.failed:
        words = (span.error, span.attributes.get("error.type"))
        block["error"] = "\n".join(str(each) for each in words if each)
    return read_result(block)
