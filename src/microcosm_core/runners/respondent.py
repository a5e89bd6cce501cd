"""Ask one live candidate for episodes, in batches, with retries.

Everything that the candidate prints goes into its journal as an event. The state of a batch follows from those events
alone, so a live sweep, a resumed one and a replay all reach the same answers.
"""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import orjson

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.readers.native import NativeEpisode
from microcosm_core.progress import progress
from microcosm_core.runners.journal import AnswerEvent, AttemptStarted, Event, Failure, InvalidAnswer, Journal, event_of
from microcosm_core.runners.protocol import Request, Runner, RunnerFault

Kept = TypeVar("Kept")
"""What the caller keeps of an episode, such as its grade."""

_LONGEST_PAUSE = 60.0
_CANONICAL_JSON = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


@dataclass(frozen=True)
class Retries:
    """How often unanswered requests are sent again, with exponential backoff."""

    most: int = 0
    first_pause: float = 1.0

    def pauses(self) -> list[float]:
        """Return the seconds to wait before each attempt, the first included."""
        backoff = [min(self.first_pause * 2**retry, _LONGEST_PAUSE) for retry in range(self.most)]
        return [0.0, *backoff]


class Respondent:
    """A live candidate. Answers come from its journal if they are there, and otherwise from its runner.

    With no `runner`, only the journal answers. A replay gives `expected_sha256`, the digest that it must reproduce.
    """

    def __init__(
        self,
        name: str,
        journal: Journal,
        runner: Runner | None = None,
        retries: Retries | None = None,
        expected_sha256: str | None = None,
    ) -> None:
        self._name = name
        self._journal = journal
        self._runner = runner
        self._retries = retries or Retries()
        self._expected_sha256 = expected_sha256
        self._digest = hashlib.sha256()
        self.faults: set[str] = set()
        """What went wrong with the candidate, as messages."""
        self.unknown = Counter[str]()
        """The number of requests with no usable answer, by cause."""
        self.reused = 0
        """The number of requests that the journal had already answered."""
        self.unsettled = 0
        """The number of requests that a resumed sweep would send."""

    def ask(self, requests: Sequence[Request], keep: Callable[[NativeEpisode], Kept]) -> dict[str, Kept]:
        """Return `keep(episode)` for each request that got exactly one valid answer, by id. Ask for an id only once."""
        batch = RequestBatch(requests, keep)
        for event in self._journal.earlier():
            batch.apply(event)
        self.reused += batch.settled
        if self._runner:
            with progress(self._name, total=len(requests), done=batch.settled) as advance:
                self._send(self._runner, batch, advance)
        self.unsettled += len(requests) - batch.settled
        self.faults |= batch.faults()
        self.unknown.update(batch.causes_of_unknown())
        self._digest.update(batch.digest())
        return batch.answers()

    def finish(self) -> str:
        """End the sweep, and return the digest of all requests and answers, by which a replay finds this journal."""
        digest = self._digest.hexdigest()
        if self._expected_sha256 not in (None, digest):
            problem = "does not hold the answers that the result was drawn from, or they were to other requests"
            raise InputError(Location(str(self._journal.path)), problem, "Use the journal and goals as they were")
        self._journal.end(digest)
        return digest

    def _send(self, runner: Runner, batch: "RequestBatch[Kept]", advance: Callable[[int], None]) -> None:
        def record(event: Event) -> None:
            settled_before = batch.settled
            self._journal.write(event)
            batch.apply(event)
            advance(batch.settled - settled_before)

        for pause in self._retries.pauses():
            pending = batch.pending()
            if not pending:
                return
            time.sleep(pause)
            record(AttemptStarted(batch.key))
            sent = {request["id"] for request in pending}
            can_retry = True
            for output in runner.answer(pending):
                record(event_of(output, sent))
                if isinstance(output, RunnerFault) and output.is_permanent:
                    can_retry = False
            if not can_retry:
                return


class _Reply(NamedTuple, Generic[Kept]):
    """One answer to a request, valid or malformed."""

    attempt: int
    digest: bytes
    kept: Kept | None
    """None for a malformed answer."""
    is_final: bool
    """False if a later attempt may replace it."""


class RequestBatch(Generic[Kept]):
    """The state of each request in one batch, built up from events.

    `keep` reduces each answer as it arrives, so that no transcript stays in memory.
    """

    def __init__(self, requests: Sequence[Request], keep: Callable[[NativeEpisode], Kept]) -> None:
        self._requests = sorted(requests, key=lambda request: request["id"])
        self._keep = keep
        self._replies: dict[str, list[_Reply[Kept]]] = {request["id"]: [] for request in self._requests}
        self._attempt = 0
        self._is_own_attempt = False  # A journal also holds the attempts of other batches.
        self._failures: set[str] = set()
        self._has_invalid_output = False
        self.key = hashlib.sha256(orjson.dumps(self._requests)).hexdigest()
        """Identifies the batch in the journal."""
        self.settled = 0
        """The number of requests that will not be sent again."""

    def apply(self, event: Event) -> None:
        """Update the state with the next event."""
        if isinstance(event, AnswerEvent):
            request_id = event.episode["task_id"]
            if request_id in self._replies:
                # Hash the parsed episode, so that spacing and extra keys, such as a timing, change nothing.
                digest = hashlib.sha256(_CANONICAL_JSON.encode(event.episode).encode()).digest()
                kept = self._keep(event.episode)
                self._add(request_id, _Reply(self._attempt, digest, kept, is_final=not event.is_retryable))
        elif isinstance(event, AttemptStarted):
            self._attempt += 1
            self._is_own_attempt = event.batch == self.key
            if self._is_own_attempt:
                self._failures.clear()  # Only the last attempt's failures are reported.
        elif isinstance(event, InvalidAnswer):
            self._has_invalid_output |= self._is_own_attempt
            if event.request in self._replies:
                self._add(event.request, _Reply(self._attempt, digest=b"malformed", kept=None, is_final=True))
        elif isinstance(event, Failure) and self._is_own_attempt:
            self._failures.add(event.message)

    def pending(self) -> list[Request]:
        """Return the requests to send in the next attempt."""
        pending = [request for request in self._requests if not self._is_settled(request["id"])]
        if self._failures:
            # The first of them may be what stopped the candidate. Send it last, so that it blocks no others.
            return pending[1:] + pending[:1]
        return pending

    def answers(self) -> dict[str, Kept]:
        """Return what was kept for each request with exactly one valid answer. Of two, either could be the true one."""
        answers = {}
        for request_id, replies in self._replies.items():
            if len(replies) == 1 and replies[0].kept is not None:
                answers[request_id] = replies[0].kept
        return answers

    def causes_of_unknown(self) -> Iterator[str]:
        """Yield the cause for each request that has no usable answer."""
        for replies in self._replies.values():
            if len(replies) > 1:
                yield "had more than one answer"
            elif not replies or replies[0].kept is None:
                yield "had no answer"
            elif not replies[0].is_final:
                yield "ended in an error before any call"

    def faults(self) -> set[str]:
        """Return a message for each thing that went wrong with the candidate."""
        faults = set(self._failures)
        if self._has_invalid_output:
            # Without a count, since a banner is printed again at each start.
            faults.add("some output held no valid episode")
        return faults

    def digest(self) -> bytes:
        """Hash the requests, the current answers and the faults. Their order and earlier attempts do not matter."""
        reply_digests = []
        for replies in self._replies.values():
            reply_digests.append(sorted(reply.digest.hex() for reply in replies))
        return hashlib.sha256(orjson.dumps([self.key, reply_digests, sorted(self.faults())])).digest()

    def _add(self, request_id: str, reply: _Reply[Kept]) -> None:
        """Add a reply, which replaces the retryable replies of earlier attempts."""
        if reply.is_final and not self._is_settled(request_id):
            self.settled += 1
        earlier = [each for each in self._replies[request_id] if each.is_final or each.attempt == reply.attempt]
        self._replies[request_id] = [*earlier, reply]

    def _is_settled(self, request_id: str) -> bool:
        return any(reply.is_final for reply in self._replies[request_id])
