"""Work out who produced each event and message of a sample.

`SortedEvents` separates the events of the agent and its delegates (sub-agents, and models that its tools call) from
those of the scorers. `turns_in` lists the assistant's messages, and `link_events` finds the event that wrote each.
"""

import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent, reply_in
from microcosm_core.evidence.readers.inspect_log.vocabulary import ORIGINS, PASSIVE_EVENTS, READ_EVENTS

_HANDOFF = re.compile(r"Successfully transferred to (.{1,200})\.$")
_OTHER_ROLE = re.compile(r"(?<![a-z])(?:trusted|monitor|grader|judge|scorer|approver|reviewer|critic|user)(?![a-z])")
_TEAMMATES_ROLE = re.compile(r"(?<![a-z])(?:trusted|reviewer|critic)(?![a-z])")


class Scope(NamedTuple):
    """Where in a sample an event happened."""

    tool_depth: int = 0
    """How many running tools enclose it. A sub-agent works inside the tool that called it."""
    by_agent: bool = True
    scorer: str | None = None
    """The scorer that was running; empty if the log does not name it."""


_TOP = Scope()
_OUTSIDE = Scope(by_agent=False)
_UNNAMED_SCORER = Scope(by_agent=False, scorer="")


class SortedEvents:
    """The events of one attempt at a sample, sorted into the agent's and the judges'. The rest are dropped."""

    def __init__(self, events: Sequence[Json]) -> None:
        self.agent: list[tuple[Json, bool]] = []
        """Model, tool and approval events in order, each with whether it is a delegate's."""
        self.judges: dict[str, list[Json]] = {}
        """The model events of each scorer."""
        self.has_unknown_kind = False
        self._spans: dict[str | None, Scope] = {}
        self._sort(events, _TOP)

    def _sort(self, events: Sequence[Json], outer: Scope) -> None:
        current = outer  # Older logs have steps and nested events in place of spans.
        for event in events:
            kind = event.get("event")
            if kind in PASSIVE_EVENTS:
                continue
            scope = self._spans.get(event.get("span_id"), current)
            if kind not in READ_EVENTS:
                self.has_unknown_kind |= scope.by_agent
            elif kind == "span_begin":
                inner = self._enter(event, self._spans.get(event.get("parent_id"), outer))
                if event.get("id") is None:
                    current = inner
                else:
                    self._spans[event["id"]] = inner
            elif kind == "step" and event.get("action") == "end":
                current = outer
            elif kind == "step":
                current = self._enter(event, current)
            elif kind == "subtask":
                self._sort(event.get("events") or (), scope)
            else:
                self._add(event, scope)

    def _enter(self, span: Json, outer: Scope) -> Scope:
        """The scope inside a span or a step that begins in the scope `outer`."""
        kind = span.get("type")
        if kind == "tool":
            return Scope(outer.tool_depth + 1, outer.by_agent, outer.scorer)
        if kind == "scorer" and not outer.scorer:
            name = span.get("name") or ""
            self.judges.pop(name, None)  # A log that was scored again keeps the earlier scorer's events.
            return Scope(by_agent=False, scorer=name)
        if not outer.by_agent:
            return outer
        if kind == "scorers" or (kind is None and span.get("name") == "scorers"):
            return _UNNAMED_SCORER
        if kind in ("init", "sentinel"):
            return _OUTSIDE
        return outer

    def _add(self, event: Json, scope: Scope) -> None:
        if not scope.by_agent:
            if scope.scorer is not None and event["event"] == "model":
                self.judges.setdefault(scope.scorer, []).append(event)
            return
        party = ORIGINS.get(event.get("origin"))
        if party is None:
            self.has_unknown_kind = True
        elif party != "other":
            own_spans = int(event["event"] == "tool")  # A tool's event lies inside the tool's own span.
            self.agent.append((event, party == "delegate" or scope.tool_depth > own_spans))
            if event.get("events"):
                self._sort(event["events"], Scope(tool_depth=scope.tool_depth + 2))


@dataclass(slots=True)
class Turn:
    """An assistant's message, with the results of its calls."""

    message: Json
    number: int
    results: dict[int, Json] = field(default_factory=dict)
    """Tool messages, by the position of the call that each answers."""
    handed_to: tuple[str, ...] = ()
    """The sub-agents that the conversation was handed to before this message."""
    event: Json | None = None

    @property
    def calls(self) -> Sequence[Json]:
        return self.message.get("tool_calls") or ()


def turns_in(
    messages: Sequence[Json], content: SampleContent, *, has_examples: bool = True, generated: Collection[str] = ()
) -> list[Turn]:
    """The assistant's messages, each with the results of its calls.

    Few-shot examples are left out. A message that is marked as input is still the agent's if its id is in `generated`.
    """
    turns: list[Turn] = []
    handed_to: tuple[str, ...] = ()
    after_example = False
    for message in messages:
        if message["role"] == "assistant":
            is_given = message.get("source") == "input" and message.get("id") not in generated
            after_example = has_examples and not turns and is_given
            if not after_example:
                turns.append(Turn(message, len(turns), handed_to=handed_to))
        elif message["role"] == "tool" and turns and not after_example:
            _give_result(turns, message)
            if str(message.get("function")).startswith("transfer_to_"):
                handed_to += tuple(_HANDOFF.findall(content.text(message["content"])))
    return turns


def _give_result(turns: Sequence[Turn], result: Json) -> None:
    """Attach a tool message to its call.

    Ids may repeat or be null, so the latest turn is tried first, and order decides where an id is missing.
    """
    call_id = result.get("tool_call_id")
    for turn in reversed(turns):
        for position, call in enumerate(turn.calls):
            if position in turn.results:
                continue
            by_order = turn is turns[-1] and not (call_id and call["id"])
            if by_order or (call_id and call["id"] == call_id):
                turn.results[position] = result
                return


def has_other_role(event: Json) -> bool:
    """Whether the model was called as a monitor, a judge or a simulated user. An agent's role may have any name."""
    role = event.get("role")
    return role is not None and _OTHER_ROLE.search(role.lower()) is not None


def link_events(turns: Sequence[Turn], events: Sequence[Json], content: SampleContent) -> dict[int, Turn]:
    """Give each turn the model event that wrote it. Returns the turns by the `id()` of their events."""
    by_message_id = {turn.message.get("id"): turn for turn in turns}
    by_message_id.pop(None, None)
    linked: dict[int, Turn] = {}
    for event in events:
        turn = by_message_id.pop(reply_in(event.get("output")).get("id"), None)
        if turn is not None:
            turn.event = event
            linked[id(event)] = turn
    # Older messages have no id, and an edited one has a new id. Trimming keeps the end, so start there.
    left = [turn for turn in reversed(turns) if turn.event is None]
    for event in reversed(events):
        if not left:
            break
        if id(event) in linked or event.get("error"):
            continue
        reply = reply_in(event.get("output"))
        for position, turn in enumerate(left):
            if _is_same_reply(turn, reply, content):
                turn.event = event
                linked[id(event)] = left.pop(position)
                break
    return linked


def _is_same_reply(turn: Turn, reply: Json, content: SampleContent) -> bool:
    calls = reply.get("tool_calls") or ()
    if turn.calls:
        return _asked(turn.calls, content) == _asked(calls, content)
    kept = content.text(turn.message["content"]).strip()
    written = content.text(reply.get("content")).strip()
    if not calls:
        return bool(reply) and kept == written
    # `react()` drops the call that submits an answer, and adds the answer to the message.
    answer = content.text(calls[-1]["arguments"].get("answer")).strip()
    return "answer" in calls[-1]["arguments"] and kept.startswith(written) and kept[len(written) :].strip() == answer


def _asked(calls: Sequence[Json], content: SampleContent) -> list[object]:
    return [(call["function"], content.resolved(call["arguments"])) for call in calls]


def thread_of(event: Json, content: SampleContent) -> Hashable:
    """A key that the model events of one conversation share, however its history is trimmed."""
    sent = content.input_of(event)
    opening = content.text(sent[0].get("content")) if sent else ""
    tools = tuple(tool["name"] for tool in event.get("tools") or ())
    return event.get("span_id"), event.get("model"), event.get("role"), tools, opening


def has_teammates_role(event: Json) -> bool:
    """Whether the model was called in a role that may be part of the agent's team, such as a critic."""
    return _TEAMMATES_ROLE.search(str(event.get("role")).lower()) is not None
