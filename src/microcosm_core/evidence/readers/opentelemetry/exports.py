"""Take spans out of the forms that they are exported in: OTLP, Tempo's, Jaeger's and the Python SDK's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.readers.opentelemetry.span import OPENINFERENCE_KIND, TraceSpan

_ERROR_STATUSES = (2, "STATUS_CODE_ERROR", "ERROR")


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
    spanId: NotRequired[str]
    parentSpanId: NotRequired[str | None]
    name: NotRequired[str]
    droppedAttributesCount: NotRequired[int]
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
    instrumentationLibrarySpans: list[ScopeSpans]
    """Its earlier name, which Tempo writes."""


class TraceExport(TypedDict):
    """The top level of an OTLP export."""

    resourceSpans: list[ResourceSpans]


class TempoExport(TypedDict):
    """The top level of a trace that Tempo exports."""

    batches: list[ResourceSpans]


class JaegerTag(TypedDict):
    """One attribute in Jaeger's JSON."""

    key: str
    value: Any


class JaegerLog(TypedDict):
    """An event within a span of Jaeger's."""

    fields: list[JaegerTag]


class JaegerReference(TypedDict):
    """A link to a span's parent."""

    spanID: str


class JaegerSpan(TypedDict):
    """A span as Jaeger writes it. Its status is among its tags."""

    traceID: str
    startTime: Annotated[int, Field(ge=0, lt=10**17)]
    """In microseconds."""
    spanID: NotRequired[str]
    operationName: NotRequired[str]
    references: NotRequired[list[JaegerReference] | None]
    tags: NotRequired[list[JaegerTag] | None]
    logs: NotRequired[list[JaegerLog] | None]


class JaegerTrace(TypedDict):
    """One trace of Jaeger's."""

    spans: list[JaegerSpan]


class JaegerExport(TypedDict):
    """The top level of what Jaeger exports."""

    data: list[JaegerTrace]
    errors: NotRequired[Any]


class SpanContext(TypedDict):
    """The ids of a printed span."""

    trace_id: str
    span_id: NotRequired[str]


class PrintedSpan(TypedDict):
    """A span as the Python SDK's console exporter prints it, or as Phoenix lists it."""

    context: SpanContext
    start_time: str
    attributes: dict[str, Any] | None
    name: NotRequired[str]
    parent_id: NotRequired[str | None]
    span_kind: NotRequired[str]
    status: NotRequired[dict[str, Any]]
    status_code: NotRequired[str]
    status_message: NotRequired[str | None]
    events: NotRequired[list[dict[str, Any]]]


_OTLP = Schema(TraceExport)
_TEMPO = Schema(TempoExport)
_JAEGER = Schema(JaegerExport)
_JAEGER_TRACE = Schema(JaegerTrace)
_PRINTED = Schema(PrintedSpan)


def is_export(record: Mapping[str, Any]) -> bool:
    """Whether a file's first object, or the start of it, holds spans."""
    context = record.get("context")
    if isinstance(context, dict) and "span_id" in context:
        return True
    if "resourceSpans" in _unwrapped(record) or record.keys() >= {"traceID", "spans"}:
        return True
    if _first_keys(record.get("batches")) & {"scopeSpans", "instrumentationLibrarySpans"}:
        return True
    return _first_keys(record.get("data")) >= {"traceID", "spans"}


def spans_in(value: Any, place: Location) -> Iterator[TraceSpan]:
    """The spans in one JSON value of a file."""
    keys = value.keys() if isinstance(value, dict) else ()
    if "context" in keys:
        yield _printed_span(_PRINTED.check(value, place), place)
    elif "batches" in keys:
        yield from _otlp_spans(_TEMPO.check(value, place)["batches"], place, is_partial=False)
    elif "data" in keys:
        export = _JAEGER.check(value, place)
        for trace in export["data"]:
            yield from _jaeger_spans(trace, place, is_partial=bool(export.get("errors")))
    elif "spans" in keys:
        yield from _jaeger_spans(_JAEGER_TRACE.check(value, place), place, is_partial=False)
    else:
        resources = _OTLP.check(_unwrapped(value), place)["resourceSpans"]
        yield from _otlp_spans(resources, place, is_partial=value.get("status") in ("PARTIAL", 1))


def _unwrapped(value: Any) -> Any:
    """The OTLP export within a response of Tempo's or Jaeger's newer API."""
    for key in ("trace", "result"):
        if isinstance(value, dict) and isinstance(value.get(key), dict):
            return value[key]
    return value


def _first_keys(value: object) -> set[str]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return set(value[0])
    return set()


def _printed_span(span: PrintedSpan, place: Location) -> TraceSpan:
    status = span.get("status", {})
    attributes = span["attributes"] or {}
    if "span_kind" in span:
        attributes = {OPENINFERENCE_KIND: span["span_kind"]} | attributes
    events = [event.get("attributes") for event in span.get("events", ())]
    return TraceSpan(
        trace=span["context"]["trace_id"],
        id=span["context"].get("span_id"),
        parent=span.get("parent_id"),
        name=span.get("name", ""),
        start=span["start_time"],
        attributes=attributes,
        has_error_status=status.get("status_code", span.get("status_code")) in _ERROR_STATUSES,
        error=_error_text(status.get("description") or span.get("status_message"), events),
        place=place,
    )


def _otlp_spans(resources: Sequence[ResourceSpans], place: Location, *, is_partial: bool) -> Iterator[TraceSpan]:
    for resource in resources:
        for scope in (*resource.get("scopeSpans", ()), *resource.get("instrumentationLibrarySpans", ())):
            for span in scope.get("spans", ()):
                status = span.get("status", {})
                events = [_unwrap_all(event.get("attributes", ())) for event in span.get("events", ())]
                yield TraceSpan(
                    trace=span["traceId"],
                    id=span.get("spanId"),
                    parent=span.get("parentSpanId"),
                    name=span.get("name", ""),
                    start=str(span["startTimeUnixNano"]).zfill(20),
                    attributes=_unwrap_all(span.get("attributes", ())),
                    has_error_status=status.get("code") in _ERROR_STATUSES,
                    error=_error_text(status.get("message"), events),
                    place=place,
                    is_partial=is_partial or bool(span.get("droppedAttributesCount")),
                )


def _jaeger_spans(trace: JaegerTrace, place: Location, *, is_partial: bool) -> Iterator[TraceSpan]:
    for span in trace["spans"]:
        tags = _by_key(span.get("tags") or ())
        events = [_by_key(log["fields"]) for log in span.get("logs") or ()]
        yield TraceSpan(
            trace=span["traceID"],
            id=span.get("spanID"),
            parent=next((reference["spanID"] for reference in span.get("references") or ()), None),
            name=span.get("operationName", ""),
            start=str(span["startTime"] * 1000).zfill(20),
            attributes=tags,
            has_error_status=tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR",
            error=_error_text(tags.get("otel.status_description"), events),
            place=place,
            is_partial=is_partial or bool(tags.get("otel.dropped_attributes_count")),
        )


def _by_key(tags: Sequence[JaegerTag]) -> dict[str, Any]:
    return {tag["key"]: tag["value"] for tag in tags}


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
