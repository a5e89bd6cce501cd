"""Bring spans of other conventions into the GenAI conventions, and notice the calls of those that stay unread."""

import re

from microcosm_core.evidence.readers.chat import call_arguments
from microcosm_core.evidence.readers.gaps import HiddenCall
from microcosm_core.evidence.readers.opentelemetry.adk import adk_attributes, is_summary
from microcosm_core.evidence.readers.opentelemetry.openinference import openinference_attributes
from microcosm_core.evidence.readers.opentelemetry.span import OPENINFERENCE_KIND, STOP_REASONS, TraceSpan

# Other conventions for a tool's span: the attribute with its name, and the one with its arguments.
_OTHER_TOOL_SPANS = {"tool.name": "input.value", "ai.toolCall.name": "ai.toolCall.args", "tool_name": "tool_arguments"}
_FOREIGN_REPLY = re.compile(r"(?:gen_ai\.completion|llm\.output_messages)\.\d+\.")
_SPAN_KINDS = (OPENINFERENCE_KIND, "traceloop.span.kind", "langsmith.span.kind")


def in_genai_terms(span: TraceSpan) -> TraceSpan:
    """The span with GenAI's attributes added. Those that it has already are kept."""
    if is_summary(span):
        return span._replace(attributes={})
    restated = openinference_attributes(span) | adk_attributes(span)
    if not restated:
        return span
    reasons = [*span.stop_reasons, *restated.get(STOP_REASONS, ())]
    return span._replace(attributes=restated | span.attributes | {STOP_REASONS: reasons})


def has_foreign_reply(span: TraceSpan) -> bool:
    """Whether the span holds a model's reply as numbered attributes, as OpenLLMetry writes it."""
    return any(map(_FOREIGN_REPLY.match, span.attributes))


def foreign_call(span: TraceSpan) -> HiddenCall | None:
    """The call of a tool's span that follows a convention which is not read."""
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
