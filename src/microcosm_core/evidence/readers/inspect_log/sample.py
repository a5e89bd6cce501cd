"""Read what the agent did in one Inspect sample, over all its attempts. Serves both logs and the live runner."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from microcosm_core.evidence.model import NoAnswer, Step
from microcosm_core.evidence.readers.inspect_log.attempt import Attempt
from microcosm_core.evidence.readers.inspect_log.calls import Conventions
from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent, reply_in
from microcosm_core.evidence.readers.inspect_log.events import SortedEvents, has_other_role, turns_in

MALFORMED = (AttributeError, KeyError, IndexError, TypeError, ValueError)


class Activity(NamedTuple):
    """What the agent did in one sample."""

    steps: list[Step]
    retried_steps: int
    """How many of the first steps come from earlier attempts, which crashed."""
    no_answer: NoAnswer | None
    """Why the agent's last turn is not an answer, or None if it is one."""
    is_unread: bool
    """True if the sample holds something unknown, which could hide a call or a cut-off."""
    delegates_said: list[str]
    """The text that sub-agents wrote."""


class SampleReader:
    """Reads one sample. Events that are not as Inspect writes them raise one of `MALFORMED`."""

    def __init__(self, sample: Json, conventions: Conventions) -> None:
        older = sample.get("transcript") or {}
        pool = (sample.get("events_data") or {}).get("messages") or ()
        self._sample = sample
        self._conventions = conventions
        self.content = SampleContent(sample.get("attachments") or older.get("content") or {}, pool)
        self.events = SortedEvents(sample.get("events") or older.get("events") or ())

    def prompt(self) -> str:
        """The text of the sample's input, or of the user's messages in it."""
        given = self._sample["input"]
        if isinstance(given, str):
            return self.content.text(given)
        return "\n".join(self.content.text(message["content"]) for message in given if message["role"] == "user")

    def offered(self) -> Mapping[str, Sequence[str] | None] | None:
        """The tools of the agent and its sub-agents, with their arguments. None if no event says."""
        offers = [event["tools"] for event, _ in self.events.agent if "tools" in event and not has_other_role(event)]
        if not offers:
            return None
        offered: dict[str, Sequence[str] | None] = {}
        previous = None
        for tools in offers:
            if tools == previous:
                continue
            previous = tools
            for tool in tools or ():
                name = str(tool["name"])
                arguments = (tool.get("parameters") or {}).get("properties")
                if arguments is None:
                    offered.setdefault(name, None)
                # A submitted answer is read as words, so no rule about calls can fire on it.
                elif name not in self._conventions.submit_tools or arguments.keys() != {"answer"}:
                    offered[name] = sorted({*arguments, *(offered.get(name) or ())})
        return offered

    def activity(self) -> Activity:
        """Read the calls of the attempts that crashed, and then all of the last attempt."""
        sample = self._sample
        steps: list[Step] = []
        is_unread = False
        for retry in sample.get("error_retries") or ():
            events = retry.get("events") or ()
            steps += self._retried_calls(events)
            is_unread |= not self._is_whole(events)
        retried_steps = len(steps)

        # A sub-agent's run marks the messages that it was given as input, the agent's own among them.
        generated = {reply_in(event.get("output")).get("id") or "" for event, _ in self.events.agent}
        messages = sample.get("messages") or ()
        turns = turns_in(messages, self.content, has_examples=self._has_examples(), generated=generated)
        attempt = Attempt(self.events, turns, sample.get("output"), self.content, self._conventions)
        steps += attempt.steps()
        no_answer = None
        if sample.get("error") is None:
            no_answer = attempt.no_answer(is_finished=sample.get("limit") is None)
        is_unread |= attempt.is_unread or self.content.has_missing_attachment
        return Activity(steps, retried_steps, no_answer, is_unread, attempt.delegates_said)

    def _has_examples(self) -> bool:
        """Whether the messages may open with few-shot examples, which are not the agent's turns.

        A solver may add them to a plain prompt. Where there are events, those show any such call that really ran.
        """
        return not isinstance(self._sample["input"], str) or bool(self.events.agent)

    def _retried_calls(self, events: Sequence[Json]) -> list[Step]:
        """The calls of an attempt that crashed.

        Inspect keeps its events only from the last model call on, so earlier turns are read from that call's input.
        """
        sorted_events = SortedEvents(events)
        history: Sequence[Json] = ()
        if sorted_events.agent:
            first_event, _ = sorted_events.agent[0]
            if first_event["event"] == "model":
                history = self.content.input_of(first_event)
        earlier = Attempt(SortedEvents(()), turns_in(history, self.content), None, self.content, self._conventions)
        later = Attempt(sorted_events, [], None, self.content, self._conventions)
        return [step for step in earlier.steps() + later.steps() if step["type"] == "call"]

    def _is_whole(self, events: Sequence[Json]) -> bool:
        """Whether a crashed attempt's events start at its first model call, so that none of its calls is lost."""
        if not events:
            return False
        if Attempt(SortedEvents(events), [], None, self.content, self._conventions).is_unread:
            return False
        first = events[0]
        if first.get("event") != "model":
            return True
        # It was the first if it asks what the last attempt asked first, and asked only once.
        asked = self.content.input_texts(first)
        again = [self.content.input_texts(event) for event, _ in self.events.agent if event["event"] == "model"]
        return again[:1] == [asked] and again.count(asked) == 1
