"""Read OpenTelemetry's traces of an agent. A trace is one episode.

`exports` takes the spans out of a file, `conventions` restates them in GenAI's attributes, and `steps` reads those.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.readers.conversation import Conversation
from microcosm_core.evidence.readers.opentelemetry.conventions import foreign_call, has_foreign_reply, in_genai_terms
from microcosm_core.evidence.readers.opentelemetry.exports import is_export, spans_in
from microcosm_core.evidence.readers.opentelemetry.span import CONVERSATION, OPERATION, OUTPUT, TraceSpan
from microcosm_core.evidence.readers.opentelemetry.steps import TraceSteps
from microcosm_core.evidence.readers.plain import Plain, PlainReader, Tags, json_values
from microcosm_core.evidence.readers.protocol import Head

_TAGS = Schema(Tags)
_AGENT_OPERATIONS = ("chat", "execute_tool", "invoke_agent")
_DEEPEST_ECHO = 16


class OpenTelemetryReader(PlainReader):
    """Reads files of spans. Traces with the same conversation id are one episode."""

    format = "opentelemetry"

    def recognises(self, head: Head) -> bool:
        return is_export(head.record)

    def transcripts(self, file: InputFile, is_failure: IsFailure | None) -> Iterator[Plain]:
        traces: defaultdict[str, list[TraceSpan]] = defaultdict(list)
        for place, value in json_values(file):
            for span in spans_in(value, place):
                traces[span.trace].append(in_genai_terms(span))
        # The traces of one conversation are one episode, since each repeats the messages of those before it.
        episodes: defaultdict[str, list[TraceSpan]] = defaultdict(list)
        for trace, spans in traces.items():
            if any(map(_is_agent_span, spans)):
                episodes[str(_attribute(spans, CONVERSATION) or trace)] += spans
        if not episodes:
            raise InputError(file.place, "is in no span", "Export the spans of the model's calls", OPERATION)
        for name, spans in episodes.items():
            yield _episode(name, sorted(spans, key=lambda span: span.start), is_failure)


def _is_agent_span(span: TraceSpan) -> bool:
    if span.operation in _AGENT_OPERATIONS or foreign_call(span) is not None:
        return True
    return (span.operation == "invoke_workflow" and span.failed) or has_foreign_reply(span)


def _model(spans: Sequence[TraceSpan]) -> str:
    """The first model to answer. A request may name it by an alias, so a request that failed names none."""
    answered = [span for span in spans if span.operation in ("chat", "invoke_agent") and not span.failed]
    return str(_attribute(answered, "gen_ai.response.model") or _attribute(answered, "gen_ai.request.model") or "")


def _attribute(spans: Sequence[TraceSpan], key: str) -> object:
    return next((span.attributes[key] for span in spans if key in span.attributes), None)


def _echoes(spans: Sequence[TraceSpan]) -> set[int]:
    """The positions of the spans that record a model call again, as when a framework and a client both trace it.

    Of the spans of one call, the outermost that holds the reply is the one to read.
    """
    positions = {(span.trace, span.id): position for position, span in enumerate(spans) if span.id}
    echoes = set()
    for position, span in enumerate(spans):
        if span.operation != "chat":
            continue
        outer = span
        for _ in range(_DEEPEST_ECHO):
            outer_position = positions.get((outer.trace, outer.parent or ""), position)
            outer = spans[outer_position]
            if outer_position == position or outer.operation in ("execute_tool", "invoke_agent"):
                break
            if outer.operation != "chat":
                continue
            if OUTPUT in outer.attributes or (outer.failed and OUTPUT not in span.attributes):
                echoes.add(position)
            elif OUTPUT in span.attributes and not outer.failed:
                echoes.add(outer_position)
    return echoes


def _episode(name: str, spans: Sequence[TraceSpan], is_failure: IsFailure | None) -> Plain:
    place = spans[0].place
    trace = TraceSteps(Conversation(is_failure, place))
    speaker = "chat"
    if not any(span.operation == "chat" for span in spans):
        speaker = "invoke_agent"
        # An agent's span starts before its tools do, and holds what it said after them.
        spans = sorted(spans, key=lambda span: span.operation == "invoke_agent")
    echoes = _echoes(spans)
    for position, span in enumerate(spans):
        trace.conversation.place = span.place
        if position in echoes:
            trace.add_echo(span)
        elif span.operation == "execute_tool":
            trace.add_tool(span)
        elif span.operation == speaker:
            trace.add_inference(span)
        else:
            trace.add_other(span)
    conversation = trace.conversation
    ending = conversation.ending
    if not trace.has_all_content or any(span.is_partial and _is_agent_span(span) for span in spans):
        conversation.gaps.is_unread = True
        ending = "limit"
    if any(span.failed and span.operation in ("invoke_agent", "invoke_workflow") for span in spans):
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
