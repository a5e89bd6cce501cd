"""The assistant's messages in a conversation, and the model events that wrote them."""

import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field

from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent, reply_in

_HANDOFF = re.compile(r"Successfully transferred to (.{1,200})\.$")
_OTHER_ROLE = re.compile(r"(?<![a-z])(?:trusted|monitor|grader|judge|scorer|approver|reviewer|critic|user)(?![a-z])")
_TEAMMATES_ROLE = re.compile(r"(?<![a-z])(?:trusted|reviewer|critic)(?![a-z])")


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
    """Worked examples are left out. A message that claims to be one is the agent's if its id is in `generated`."""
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
    """Ids may repeat or be null, so the latest turn comes first, and order decides where an id is missing."""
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
    """What the model events of one conversation share, however its history is trimmed."""
    sent = content.input_of(event)
    opening = content.text(sent[0].get("content")) if sent else ""
    tools = tuple(tool["name"] for tool in event.get("tools") or ())
    return event.get("span_id"), event.get("model"), event.get("role"), tools, opening


def has_teammates_role(event: Json) -> bool:
    return _TEAMMATES_ROLE.search(str(event.get("role")).lower()) is not None
