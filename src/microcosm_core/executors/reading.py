"""Read logs as a map over their parts. Each part gives a small summary, its digests and what the scan found."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import Digest, InputManifest
from microcosm_core.executors import WorkerError, Workers, in_order
from microcosm_core.executors.parts import Log, LogPart, divide
from microcosm_core.executors.threads import one_blas_thread
from microcosm_core.macro_tools.content_scan import Hit, Scanner
from microcosm_core.records.privacy import Privacy

Summary = TypeVar("Summary")


def read_parts(
    summarise: Callable[[LogPart], Summary],
    logs: Mapping[str, Sequence[Log]],
    workers: Workers,
    manifest: InputManifest,
    privacy: Privacy,
    is_valid: Callable[[Summary], bool] = lambda _: True,
) -> Iterator[tuple[str, Summary]]:
    """Each part's owner and summary, in order, with the first error that one job would have met.

    A worker knows nothing of earlier parts. Where `is_valid` finds that this mattered, the part is read again here.
    """
    read = _PartReader(summarise, privacy.scanner)
    with workers.start(read) as pool:
        for part, result in in_order(pool, divide(logs, pool.size)):
            try:
                done = result()
            except InputError as error:
                if workers == Workers():
                    raise
                read(part.uncut())  # What earlier parts held may show a fault further up.
                hint = "Every worker must see the same files at the same paths"
                raise WorkerError(f"{error.place}: for a worker, but not here, it {error.problem}. {hint}.") from None
            if not is_valid(done.summary):
                done = read(part)
            for digest in done.digests:
                manifest.enter(digest)
            privacy.note(done.hits)
            yield part.owner, done.summary


@dataclass(frozen=True)
class _PartResult(Generic[Summary]):
    """What a worker sends back."""

    summary: Summary
    digests: list[Digest]
    hits: set[Hit]


@dataclass(frozen=True)
class _PartReader(Generic[Summary]):
    """What a worker runs: it summarises a part, and hashes and scans the files as they are read."""

    summarise: Callable[[LogPart], Summary]
    scanner: Scanner

    def __call__(self, part: LogPart) -> _PartResult[Summary]:
        hits: set[Hit] = set()

        def observe(place: Location, text: bytes) -> None:
            hits.update(self.scanner.hits(place, text))

        manifest = InputManifest(observe)
        with one_blas_thread():
            return _PartResult(self.summarise(part.entered_in(manifest)), manifest.digests, hits)
