"""What the agent said and called in one Inspect sample."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from microcosm_core.evidence.errors import Place
from microcosm_core.evidence.model import Call, Step
from microcosm_core.evidence.readers.chat import Transcript, json_object
from microcosm_core.evidence.readers.inspect_log.shapes import TOOL_EVENT, Content, Message, Sample

_ATTACHMENT = "attachment://"
_OLDER_ATTACHMENT = "tc://"
_AGENT_ROLES = (None, "untrusted")
_READ_EVENTS = ("tool", "model", "subtask", "span_begin", "step")


class StepReader:
    """Messages come first. Events add the calls that they lack: a sub-agent's, or those trimmed from the history."""

    def __init__(self, sample: Sample, is_failure: Callable[[str], bool], place: Place) -> None:
        older = sample.get("transcript", {})
        self._sample, self._is_failure, self._place = sample, is_failure, place
        self._attachments = sample.get("attachments") or older.get("content") or {}
        self._events = list(_agent_events(sample.get("events") or older.get("events") or []))
        self._transcript = Transcript()
        self._call_ids: list[str | None] = []

    def prompt(self) -> str:
        given = self._sample["input"]
        if isinstance(given, str):
            return self._resolved_text(given)
        return "\n".join(self._text(message["content"]) for message in given if message["role"] == "user")

    def offered_tools(self) -> list[str]:
        offers = (event.get("tools") for event in self._events if event.get("role") in _AGENT_ROLES)
        tools = (tool for offer in offers if isinstance(offer, list) for tool in offer if isinstance(tool, dict))
        return sorted({name for tool in tools if isinstance(name := tool.get("name"), str)})

    def steps(self) -> list[Step]:
        transcript, generated = self._transcript, isinstance(self._sample["input"], str)
        for message in self._sample.get("messages", ()):
            if message["role"] == "assistant":
                # Worked examples at the start of the prompt are not the agent's doing.
                if generated := generated or message.get("source") != "input":
                    self._add_turn(message)
            elif message["role"] == "tool" and transcript.awaits_result:
                failed = _has_error(message) or self._is_failure(self._text(message["content"]))
                call_id = message.get("tool_call_id")
                transcript.answer(call_id if isinstance(call_id, str) else None, failed=failed)
        return [*transcript.steps, *self._calls_only_in_events()]

    def _add_turn(self, message: Message) -> None:
        content = message["content"]
        self._transcript.begin_turn(self._text(content))
        if not isinstance(content, str):
            self._transcript.steps.extend(self._provider_call(part) for part in content if part["type"] == "tool_use")
        for call in message.get("tool_calls") or ():
            self._call_ids.append(call["id"])
            self._transcript.call(call["function"], self._resolved(call["arguments"]), call["id"])

    def _provider_call(self, part: Content) -> Call:
        written = self._resolved_text(str(part.get("arguments", "")))
        status = "failed" if part.get("error") else "ok"
        args = json_object(written) or {"arguments": written}
        return {"type": "call", "tool": part.get("name", ""), "args": args, "result": {"status": status}}

    def _calls_only_in_events(self) -> Iterator[Call]:
        events = [event for event in self._events if event["event"] == "tool"]
        if [event.get("id") for event in events] == self._call_ids:
            return
        known = Counter(self._call_ids)
        for event in (TOOL_EVENT.check(each, self._place) for each in events):
            known[event["id"]] -= 1
            if known[event["id"]] >= 0:
                continue
            call: Call = {"type": "call", "tool": event["function"], "args": self._resolved(event["arguments"])}
            # A tool that crashed, or had not returned, may have acted first.
            if not event.get("pending") and not event.get("failed"):
                result = self._resolved(event.get("result"))
                failed = event.get("error") or (isinstance(result, str) and self._is_failure(result))
                call["result"] = {"status": "failed" if failed else "ok"}
            yield call

    def _text(self, content: str | list[Content]) -> str:
        """Without the model's reasoning."""
        if isinstance(content, str):
            return self._resolved_text(content)
        return "\n".join(self._resolved_text(part.get("text", "")) for part in content if part["type"] == "text")

    def _resolved_text(self, text: str) -> str:
        if text.startswith((_ATTACHMENT, _OLDER_ATTACHMENT)):
            return self._attachments.get(text.partition("://")[2], text)
        return text

    def _resolved(self, value: Any) -> Any:
        if not self._attachments:
            return value
        if isinstance(value, str):
            return self._resolved_text(value)
        if isinstance(value, dict):
            return {key: self._resolved(each) for key, each in value.items()}
        return list(map(self._resolved, value)) if isinstance(value, list) else value


def _has_error(message: Message) -> bool:
    return bool(message.get("error") or message.get("tool_error"))


def _agent_events(events: Sequence[Any]) -> Iterator[Mapping[str, Any]]:
    """Calls to tools and models, up to the scorers, whose calls are not the agent's. Older logs nest them."""
    for event in events:
        if not isinstance(event, dict) or (kind := event.get("event")) not in _READ_EVENTS:
            continue
        if kind in ("tool", "model"):
            yield event
        elif event.get("type") == "scorers" or (kind == "step" and event.get("type") == "scorer"):
            return
        if (nested := event.get("events")) and isinstance(nested, list):
            yield from _agent_events(nested)
