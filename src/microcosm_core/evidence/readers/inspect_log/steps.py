"""What the agent did in one Inspect sample, over all its attempts. Logs and the live runner are both read here."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from microcosm_core.evidence.model import NoAnswer, Step
from microcosm_core.evidence.readers.inspect_log.attempt import Attempt
from microcosm_core.evidence.readers.inspect_log.calls import Conventions
from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent, reply_in
from microcosm_core.evidence.readers.inspect_log.conversation import has_other_role, turns_in
from microcosm_core.evidence.readers.inspect_log.events import SortedEvents

MALFORMED = (AttributeError, KeyError, IndexError, TypeError, ValueError)


class Activity(NamedTuple):
    """What one sample shows of the agent."""

    steps: list[Step]
    retried_steps: int
    no_answer: NoAnswer | None
    is_unread: bool
    delegates_said: list[str]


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
        is_unread |= attempt.is_unread or self.content.lacks_attachment
        return Activity(steps, retried_steps, no_answer, is_unread, attempt.delegates_said)

    def _has_examples(self) -> bool:
        """A solver may add examples to a plain prompt. Where there are events, they show any such call that ran."""
        return not isinstance(self._sample["input"], str) or bool(self.events.agent)

    def _retried_calls(self, events: Sequence[Json]) -> list[Step]:
        """Inspect keeps a crashed attempt's events from its last model call on. That call's input has earlier turns."""
        sorted_events = SortedEvents(events)
        history: Sequence[Json] = ()
        if sorted_events.agent and sorted_events.agent[0][0]["event"] == "model":
            history = self.content.input_of(sorted_events.agent[0][0])
        steps: list[Step] = []
        for attempt in (
            Attempt(SortedEvents(()), turns_in(history, self.content), None, self.content, self._conventions),
            Attempt(sorted_events, [], None, self.content, self._conventions),
        ):
            steps += [step for step in attempt.steps() if step["type"] == "call"]
        return steps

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
