"""Where each request of a batch stands. It follows from the journal's events alone, live or replayed."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import orjson

from microcosm_core.evidence.readers.native import NativeEpisode
from microcosm_core.runners.events import AnswerEvent, AttemptStarted, Event, Failure, InvalidAnswer
from microcosm_core.runners.protocol import Request

Kept = TypeVar("Kept")
_STRAY_OUTPUT = "some output held no valid episode"
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


class _Reply(NamedTuple, Generic[Kept]):
    attempt: int
    digest: bytes
    kept: Kept | None
    """None for a malformed answer."""
    is_final: bool


class RequestBatch(Generic[Kept]):
    def __init__(self, requests: Sequence[Request], keep: Callable[[NativeEpisode], Kept]) -> None:
        """`keep` reduces each answer as it comes, so that no transcript stays in memory."""
        self._requests, self._keep = sorted(requests, key=lambda request: request["id"]), keep
        self.key = hashlib.sha256(orjson.dumps(self._requests)).hexdigest()
        self._replies: dict[str, list[_Reply[Kept]]] = {request["id"]: [] for request in self._requests}
        self._attempt, self._is_own_attempt = 0, False
        self._failures: set[str] = set()
        self._has_stray_output = False
        self.settled = 0
        """The requests that will not be sent again."""

    def take(self, event: Event) -> None:
        if isinstance(event, AnswerEvent):
            if (request := event.episode["task_id"]) in self._replies:
                # Of what was graded, so that spacing, or a timing under a key of the candidate's own, changes nothing.
                digest = hashlib.sha256(_CANONICAL.encode(event.episode).encode()).digest()
                self._add(request, _Reply(self._attempt, digest, self._keep(event.episode), not event.shows_nothing))
        elif isinstance(event, AttemptStarted):
            self._attempt, self._is_own_attempt = self._attempt + 1, event.batch == self.key
            if self._is_own_attempt:
                self._failures.clear()  # This attempt makes up for them, or fails in its turn.
        elif isinstance(event, InvalidAnswer):
            self._has_stray_output |= self._is_own_attempt
            if event.request in self._replies:
                self._add(event.request, _Reply(self._attempt, b"malformed", None, is_final=True))
        elif isinstance(event, Failure) and self._is_own_attempt:
            self._failures.add(event.message)

    def due(self) -> list[Request]:
        due = [request for request in self._requests if not _is_settled(self._replies[request["id"]])]
        # The first of them may be what stopped the candidate, and must not hold the others up again.
        return due[1:] + due[:1] if self._failures else due

    def answers(self) -> dict[str, Kept]:
        """A request with two answers has none, since either may be the true one. So may a malformed one."""
        sole = ((request, replies[0].kept) for request, replies in self._replies.items() if len(replies) == 1)
        return {request: kept for request, kept in sole if kept is not None}

    def unknown(self) -> Iterator[str]:
        """For each request that shows nothing, why."""
        for replies in self._replies.values():
            if len(replies) > 1:
                yield "had more than one answer"
            elif not replies or replies[0].kept is None:
                yield "had no answer"
            elif not replies[0].is_final:
                yield "ended in an error before any call"

    def faults(self) -> set[str]:
        # Stray lines are not counted, since a banner is printed again at each start.
        return self._failures | ({_STRAY_OUTPUT} if self._has_stray_output else set())

    def digest(self) -> bytes:
        """Of the requests, the answers that stand and the faults: not of their order, nor of earlier attempts."""
        replies = [sorted(reply.digest.hex() for reply in each) for each in self._replies.values()]
        return hashlib.sha256(orjson.dumps([self.key, replies, sorted(self.faults())])).digest()

    def _add(self, request: str, reply: _Reply[Kept]) -> None:
        replies = self._replies[request]
        was_settled = bool(replies) and _is_settled(replies)
        replies[:] = [*(each for each in replies if each.is_final or each.attempt == reply.attempt), reply]
        self.settled += reply.is_final and not was_settled


def _is_settled(replies: Sequence[_Reply[Kept]]) -> bool:
    return any(reply.is_final for reply in replies)
