"""Merge the events and the messages of one attempt at a sample into steps, in the order that they happened.

Inspect records a tool call up to three times: in the model event that requested it, in the tool event that ran it, and
in the sample's final messages. Any of these may be absent: a scaffold may trim the messages or run tools itself, and
old logs have no events.

The events are the main record, and are walked in order. The messages say which replies were the agent's own, and
supply what the events lack. A call is placed where it was requested, and moves to its tool event if it has one.
"""

from collections.abc import Sequence

from microcosm_core.evidence.model import NoAnswer, Step
from microcosm_core.evidence.readers.chat import call_arguments
from microcosm_core.evidence.readers.inspect_log.calls import (
    CallRecord,
    Conventions,
    LoggedResult,
    event_result,
    message_result,
    server_result,
)
from microcosm_core.evidence.readers.inspect_log.content import (
    Json,
    SampleContent,
    cap_of,
    has_unknown_stop,
    is_empty,
    is_unknown_part,
    parts_of,
    reply_in,
    why_stopped,
)
from microcosm_core.evidence.readers.inspect_log.events import (
    SortedEvents,
    Turn,
    has_other_role,
    has_teammates_role,
    link_events,
    thread_of,
    turns_in,
)


class Attempt:
    """One attempt at a sample, read on construction. `output` is the sample's final output, if it has one."""

    def __init__(
        self,
        events: SortedEvents,
        turns: list[Turn],
        output: Json | None,
        content: SampleContent,
        conventions: Conventions,
    ) -> None:
        self._turns = turns
        self._output = output or {}
        self._content = content
        self._conventions = conventions
        self.is_unread = events.has_unknown_kind or has_unknown_stop(self._output)
        self.delegates_said: list[str] = []

        # The agent's replies and all calls, in order. They become the steps.
        self._items: list[str | CallRecord] = []
        # The calls that no tool event or later model input has settled yet.
        self._waiting: list[CallRecord] = []
        # Settled calls that no message has shown yet, by id.
        self._outside_messages: dict[str | None, list[CallRecord]] = {}
        # The calls that the model's provider ran, so that a message does not add one again.
        self._server_calls: set[tuple[object, ...]] = set()
        self._known_ids: set[str | None] = set()
        self._approvals: dict[str | None, Json] = {}
        self._has_events = bool(events.agent)
        self._next_turn = 0
        self._reply_count = 0
        # The agent's own latest reply, with the event that wrote it and the calls that it requested.
        self._last_reply: Json | None = None
        self._last_event: Json | None = None
        self._last_calls: list[CallRecord] = []

        candidates = [event for event, by_delegate in events.agent if event["event"] == "model" and not by_delegate]
        self._linked = link_events(turns, candidates, content)
        self._unlisted = self._unlisted_turns(candidates)
        for event, by_delegate in events.agent:
            if event["event"] == "model":
                self._read_model_event(event, by_delegate)
            elif event["event"] == "tool":
                self._read_tool_event(event, by_delegate)
            else:
                self._read_approval(event)
        self._read_messages_before(len(turns))
        final = reply_in(output)
        if self._last_reply is None and final:
            self._add_reply(final, is_own=True, event=None)

    def steps(self) -> list[Step]:
        """The agent's replies and calls. A call that only submits an answer becomes a reply."""
        steps: list[Step] = []
        for item in self._items:
            if isinstance(item, str):
                steps.append({"type": "say", "text": item})
                continue
            if not item.by_agent or (item.needs_proof and item.result is None):
                continue
            answer = item.answer(self._conventions)
            if answer is None:
                steps.append(item.step(self._conventions))
            elif answer.strip() and not item.by_delegate:
                steps.append({"type": "say", "text": answer})
        return steps

    def no_answer(self, *, is_finished: bool) -> NoAnswer | None:
        """Why the last turn is not an answer, or None if it is one.

        `is_finished` is false if a limit ended the sample, which then accounts for a missing reply or result.
        """
        cap = self._conventions.max_tokens
        last = self._last_event or {"output": self._output}
        stopped = why_stopped(last, self._content, cap)
        if stopped is None and last.get("output") != self._output:
            stopped = why_stopped({"output": self._output}, self._content, cap_of(last) or cap)
        if stopped is not None:
            return stopped
        if self._last_reply is None:
            if is_finished and not self.steps():
                return "empty"
            return None
        if is_empty(self._last_reply, self._content):
            return "empty"
        for call in self._last_calls:
            if is_finished and call.result is None and call.answer(self._conventions) is None:
                return "pending"
        return None

    def _unlisted_turns(self, candidates: Sequence[Json]) -> set[int]:
        """The `id()` of each model event that is the agent's turn, though the messages do not hold it."""
        if self._conventions.replaces_actions and self._turns:
            return set()
        others = [event for event in candidates if id(event) not in self._linked]
        if not others:
            return set()
        final_id = reply_in(self._output).get("id")
        known = [event for event in candidates if id(event) in self._linked]
        if final_id is not None:
            known += [event for event in others if reply_in(event.get("output")).get("id") == final_id]
        if known:
            threads = {thread_of(event, self._content) for event in known}
            return {id(event) for event in others if thread_of(event, self._content) in threads}
        if self._turns:
            return set()
        return {id(event) for event in others if not has_other_role(event) and not event.get("utility")}

    def _read_model_event(self, event: Json, by_delegate: bool) -> None:
        """Add a model's reply and its calls, after the messages that came before it."""
        self._take_results_from_input(event)
        output = event.get("output") or {}
        turn = self._linked.get(id(event))
        is_own = turn is not None or id(event) in self._unlisted
        by_agent = is_own or by_delegate or not has_other_role(event)
        if turn is not None:
            self._read_messages_before(turn.number)
            self._next_turn = max(self._next_turn, turn.number + 1)
        if by_agent:
            self.is_unread |= has_unknown_stop(output)
            for choice in output.get("choices") or ():
                self._add_server_calls(choice["message"], may_repeat=False)

        reply = reply_in(output)
        if turn is not None and (turn.calls or not reply.get("tool_calls")):
            self._add_turn(turn, is_own=True)
            return
        handed_ids = event.get("agent_tool_call_ids") or ()
        requested = self._add_reply(reply, is_own=is_own, event=event)
        for call, handed_id in zip(requested, handed_ids, strict=False):
            call.id = handed_id
        # A critic or a reviewer may be part of the agent's team, so what it really ran counts.
        may_be_teammate = not self._conventions.replaces_actions and has_teammates_role(event)
        may_be_replaced = self._conventions.replaces_actions and not by_delegate and not is_own
        for call in requested:
            call.by_agent = by_agent or may_be_teammate
            call.needs_proof = not by_agent or may_be_replaced

    def _read_messages_before(self, number: int) -> None:
        """Add the turns before turn `number` that no model event wrote."""
        while self._next_turn < number:
            turn = self._turns[self._next_turn]
            self._next_turn += 1
            if turn.event is None:
                self._add_turn(turn, is_own=not self._is_from_sub_agent(turn))

    def _is_from_sub_agent(self, turn: Turn) -> bool:
        """Whether a sub-agent wrote the turn. After a handoff, most of its messages start with its name."""
        if not turn.handed_to:
            return False
        names = tuple(f"[{name}]" for name in turn.handed_to)
        return bool(self._linked) or self._content.text(turn.message["content"]).startswith(names)

    def _add_turn(self, turn: Turn, *, is_own: bool) -> None:
        requested = self._add_reply(turn.message, is_own=is_own, event=turn.event)
        for position, call in enumerate(requested):
            call.in_messages = True
            if position in turn.results:
                call.result = message_result(turn.results[position], self._content)
            if turn.event is None and self._has_events:
                self._drop_if_known(call)

    def _drop_if_known(self, call: CallRecord) -> None:
        """Keep one record of a call that a message shows after the events did."""
        settled = self._outside_messages.get(call.id, [])
        for known in settled:
            if known.tool == call.tool and call.args in (known.args, known.requested_args):
                settled.remove(known)
                self._drop(call)
                return
        for known in self._waiting:
            if not known.in_messages and (known.id, known.tool, known.args) == (call.id, call.tool, call.args):
                self._drop(known)
                return

    def _drop(self, call: CallRecord) -> None:
        self._waiting.remove(call)
        self._items.remove(call)
        self._last_calls = [each for each in self._last_calls if each is not call]

    def _add_reply(self, message: Json, *, is_own: bool, event: Json | None) -> list[CallRecord]:
        """Add a reply's words if they are the agent's own, and the calls that it requests."""
        if event is None:
            self._add_server_calls(message, may_repeat=True)
        if is_own or (event is not None and not has_other_role(event)):
            text = self._content.text(message.get("content"))
            if text.strip() and is_own:
                self._items.append(text)
            elif text.strip():
                self.delegates_said.append(text)
        self._reply_count += 1
        requested = []
        for call in message.get("tool_calls") or ():
            args = self._content.resolved(call["arguments"])
            requested.append(CallRecord(call["id"], call["function"], args, self._reply_count, by_delegate=not is_own))
            self._known_ids.add(call["id"])
        self._items += requested
        self._waiting += requested
        if is_own:
            self._last_reply = message
            self._last_event = event
            self._last_calls = requested
        return requested

    def _add_server_calls(self, message: Json, *, may_repeat: bool) -> None:
        """Add the calls that the model's provider ran itself, such as a web search."""
        for part in parts_of(message):
            self.is_unread |= is_unknown_part(part)
            if part["type"] != "tool_use":
                continue
            args = call_arguments(self._content.resolved(part.get("arguments")))
            key = (part.get("id"), part.get("name"), repr(args))
            if may_repeat and key in self._server_calls:
                continue
            if not may_repeat:
                self._server_calls.add(key)
            result = server_result(part, self._content)
            self._items.append(CallRecord(part.get("id"), part.get("name", ""), args, result=result))

    def _take_results_from_input(self, event: Json) -> None:
        """Give waiting calls the results that a model event's input shows.

        A scaffold that runs tools itself, as under the agent bridge, logs their results nowhere else.
        """
        unanswered = [call for call in self._waiting if call.result is None]
        if not unanswered:
            return
        sent = self._content.input_of(event)
        start = len(sent)
        for index in reversed(range(len(sent))):
            if sent[index].get("tool_calls"):
                start = index
                break
        for turn in turns_in(sent[start:], self._content, has_examples=False):
            for position, message in turn.results.items():
                call = self._requested_as(turn.calls[position], unanswered)
                # A handoff tells the sub-agent of a result before the call has one.
                if call is not None and not call.tool.startswith("transfer_to_"):
                    call.result = message_result(message, self._content)
                    unanswered.remove(call)
                    self._settle(call)

    def _requested_as(self, shown: Json, unanswered: Sequence[CallRecord]) -> CallRecord | None:
        """The unanswered call that is the same as the one `shown` in a model's input."""
        args = self._content.resolved(shown["arguments"])
        is_renamed = shown["id"] not in self._known_ids  # Some vendors' formats carry no id through the bridge.
        for call in reversed(unanswered):
            if call.tool == shown["function"] and call.args == args and (is_renamed or call.id == shown["id"]):
                self._known_ids.add(shown["id"])
                return call
        return None

    def _settle(self, call: CallRecord) -> None:
        self._waiting.remove(call)
        if not call.in_messages:
            self._outside_messages.setdefault(call.id, []).append(call)

    def _read_approval(self, event: Json) -> None:
        """Apply an approver's decision at once, since under the agent bridge no tool event follows."""
        asked = event["call"]
        self._approvals[asked["id"]] = event
        call = self._waiting_call(asked)
        if call is not None:
            self._apply_approval(call, event)

    def _apply_approval(self, call: CallRecord, approval: Json) -> None:
        if approval.get("decision") in ("reject", "terminate"):
            call.result = LoggedResult("refused", "")
            return
        if approval.get("decision") != "modify" or not approval.get("modified"):
            return
        # Older tool events keep the arguments that were requested.
        if call.args == self._content.resolved(approval["call"]["arguments"]):
            call.args = dict(self._content.resolved(approval["modified"]["arguments"]))

    def _read_tool_event(self, event: Json, by_delegate: bool) -> None:
        """Give the requested call the arguments that it ran with and its result. Add it if none was requested."""
        ran = CallRecord(event["id"], event["function"], self._content.resolved(event["arguments"]))
        call = self._waiting_call(event) or self._call_in_later_message(event)
        if call is None:
            call = ran
            call.by_delegate = by_delegate
            self._items.append(call)
            self._waiting.append(call)
        self._move_to_end(call)
        self._settle(call)
        call.tool = ran.tool
        call.args = ran.args
        call.needs_proof = False
        call.result = self._result_of(event, call.result)
        approval = self._approvals.pop(event["id"], None)
        # A call that returned a result did run, whatever was decided of another with its id.
        if approval is not None and (approval.get("decision") == "modify" or not event.get("result")):
            self._apply_approval(call, approval)

    def _result_of(self, event: Json, shown: LoggedResult | None) -> LoggedResult | None:
        """A call's result. Its event outranks what the model was `shown`, which a scaffold may have rewritten."""
        logged = event_result(event, self._content)
        if logged is None or shown is None:
            return logged or shown
        if logged.signal != "none":
            return logged
        # A benchmark's convention is about the messages, which are what it grades.
        if "result" not in event or self._conventions.benchmark_failure is not None:
            return shown
        return logged

    def _waiting_call(self, wanted: Json) -> CallRecord | None:
        """The waiting call that an event is about. The agent bridge may have put a prefix on its name.

        Ids may repeat, so the latest reply is preferred, and within it the first call.
        """
        name = wanted["function"]
        named = [call for call in self._waiting if call.tool == name or call.tool.endswith(f"_{name}")]
        found = [call for call in named if call.id == wanted["id"]]
        if len(found) > 1:
            args = self._content.resolved(wanted["arguments"])
            found = [call for call in found if call.args == args] or found
        return max(found, key=lambda call: call.turn, default=None)

    def _call_in_later_message(self, event: Json) -> CallRecord | None:
        """The event's call, if it is in a message that a solver wrote itself and that has not been read yet."""
        for turn in self._turns[self._next_turn :]:
            if turn.event is not None:
                return None
            if any(call["id"] == event["id"] and call["function"] == event["function"] for call in turn.calls):
                self._read_messages_before(turn.number + 1)
                return self._waiting_call(event)
        return None

    def _move_to_end(self, call: CallRecord) -> None:
        """Move a call to the end, with the later calls of its reply, which cannot have run before it."""
        if self._items[-1] is call:
            return
        later = self._waiting[self._waiting.index(call) :]
        moved = [each for each in later if each.turn == call.turn]
        start = len(self._items) - 1
        while self._items[start] is not call:
            start -= 1
        self._items[start:] = [item for item in self._items[start:] if item not in moved] + moved
