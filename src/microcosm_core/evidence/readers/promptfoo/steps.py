"""Read what the provider of one promptfoo row said and called."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from microcosm_core.evidence.effects import IsFailure, Signal, result_of
from microcosm_core.evidence.model import Call, Step
from microcosm_core.evidence.readers.chat import call_arguments
from microcosm_core.evidence.readers.gaps import HiddenCall, ReadingGaps
from microcosm_core.evidence.readers.promptfoo.results import PromptfooResponse, PromptfooSpan
from microcosm_core.evidence.readers.vendors import result_text

_TOOL_NAME_KEYS = ("gen_ai.tool.name", "tool.name", "tool_name", "ai.toolCall.name", "function.name")


def steps_of(response: PromptfooResponse, gaps: ReadingGaps, is_failure: IsFailure | None) -> list[Step]:
    """The calls that an agent's provider ran, the output's text, and the calls that the output only asks for."""
    metadata = response.get("metadata") or {}
    output = response.get("output")
    steps: list[Step] = list(_calls_that_ran(metadata.get("toolCalls"), is_failure))
    asked = _calls_asked_for(output)
    text = result_text(output)
    if asked:
        text = result_text(output.get("content")) if isinstance(output, dict) else ""
    if text.strip():
        steps.append({"type": "say", "text": text})
    steps += asked
    gaps.begin_turn(has_reply=bool(text.strip() or response.keys() & {"audio", "images"}), has_call=bool(asked))
    gaps.read_rest(response, {"error"})
    if (response.get("guardrails") or {}).get("flagged"):
        gaps.no_answer = "filtered"
    return steps


def traced_calls(spans: Sequence[PromptfooSpan]) -> Iterator[HiddenCall]:
    """The calls in a row's trace, whose arguments are not read."""
    for span in spans:
        attributes = span.get("attributes") or {}
        for key in _TOOL_NAME_KEYS:
            if key in attributes:
                yield HiddenCall(str(attributes[key]))


def _calls_that_ran(listed: object, is_failure: IsFailure | None) -> Iterator[Call]:
    if not isinstance(listed, list):
        return
    for entry in listed:
        call = _as_call(entry)
        if call is None:
            continue  # The search for hidden calls finds it.
        error = entry.get("error")
        if error or entry.get("is_error") or entry.get("output") is not None:
            signal: Signal = "error" if error or entry.get("is_error") else "none"
            call["result"] = result_of(call, signal, result_text(entry.get("output") or error), is_failure)
        yield call


def _calls_asked_for(output: object) -> list[Call]:
    if isinstance(output, dict) and isinstance(output.get("tool_calls"), list):
        output = output["tool_calls"]
    entries = output if isinstance(output, list) else [output]
    return [call for call in map(_as_call, entries) if call]


def _as_call(entry: object) -> Call | None:
    """A call in OpenAI's, Anthropic's or Google's form."""
    if not isinstance(entry, dict):
        return None
    inner: Mapping[str, Any] = entry
    for key in ("function", "functionCall"):
        if isinstance(entry.get(key), dict):
            inner = entry[key]
    for key in ("arguments", "input", "args"):
        if key in inner and isinstance(inner.get("name"), str):
            return {"type": "call", "tool": inner["name"], "args": call_arguments(inner[key])}
    return None
