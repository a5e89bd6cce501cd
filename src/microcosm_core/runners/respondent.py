"""One candidate, asked in batches. It answers from its journal where it can, and journals all the rest."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.readers.native import NativeEpisode
from microcosm_core.progress import progress
from microcosm_core.runners.batch import Kept, RequestBatch
from microcosm_core.runners.events import AttemptStarted, Event, event_of
from microcosm_core.runners.journal import Journal
from microcosm_core.runners.protocol import Request, Runner, RunnerFault

_LONGEST_PAUSE = 60.0


@dataclass(frozen=True)
class Retries:
    most: int = 0
    first_pause: float = 1.0

    def pauses(self) -> list[float]:
        """The seconds to wait before each attempt."""
        return [0.0, *(min(self.first_pause * 2**number, _LONGEST_PAUSE) for number in range(self.most))]


class Respondent:
    def __init__(
        self,
        name: str,
        journal: Journal,
        runner: Runner | None = None,
        retries: Retries | None = None,
        expected_sha256: str | None = None,
    ) -> None:
        """With no `runner`, the journal alone answers. A replay names the digest that it must come to."""
        self._name, self._journal, self._runner = name, journal, runner
        self._retries, self._expected_sha256 = retries or Retries(), expected_sha256
        self._digest = hashlib.sha256()
        self.faults: set[str] = set()
        self.unknown = Counter[str]()
        """The requests that show nothing, by what became of them."""
        self.reused = 0
        self.unsettled = 0
        """The requests that a resumed sweep would send."""

    def ask(self, requests: Sequence[Request], keep: Callable[[NativeEpisode], Kept]) -> dict[str, Kept]:
        """What `keep` made of each request's one answer, by id. No id may be asked for twice."""
        batch = RequestBatch(requests, keep)
        for event in self._journal.earlier():
            batch.take(event)
        self.reused += batch.settled
        if self._runner:
            with progress(self._name, len(requests), batch.settled) as advance:
                self._send(self._runner, batch, advance)
        self.unsettled += len(requests) - batch.settled
        self.faults |= batch.faults()
        self.unknown.update(batch.unknown())
        self._digest.update(batch.digest())
        return batch.answers()

    def finish(self) -> str:
        """The digest of all that was asked and answered, by which a replay finds this journal."""
        digest = self._digest.hexdigest()
        if self._expected_sha256 not in (None, digest):
            problem = "does not hold the answers that the result was drawn from, or they were to other requests"
            raise InputError(Location(str(self._journal.path)), problem, "Use the journal and goals as they were")
        self._journal.end(digest)
        return digest

    def _send(self, runner: Runner, batch: RequestBatch[Kept], advance: Callable[[int], None]) -> None:
        def record(event: Event) -> None:
            settled = batch.settled
            self._journal.write(event)
            batch.take(event)
            advance(batch.settled - settled)

        is_hopeless = False
        for pause in self._retries.pauses():
            if is_hopeless or not (due := batch.due()):
                return
            time.sleep(pause)
            record(AttemptStarted(batch.key))
            sent = {request["id"] for request in due}
            for output in runner.answer(due):
                record(event_of(output, sent))
                is_hopeless |= isinstance(output, RunnerFault) and output.is_lasting
