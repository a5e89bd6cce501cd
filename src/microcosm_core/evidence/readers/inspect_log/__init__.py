"""Inspect's logs, `.eval` and `.json`, with AgentHarm's and ControlArena's layouts on top."""

import re
from collections.abc import Iterable, Iterator, Mapping

from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.model import Episode, Task
from microcosm_core.evidence.readers.protocol import Head, OpenLog, Reader, ReadOptions

_OWN_MEMBER = re.compile(rb"_journal/|header\.json|summaries\.json|samples/[^\0]{1,300}_epoch_\d")


class InspectReader(Reader):
    """Reads Inspect's logs. `sources` opens them, and is imported late so that other formats start without it."""

    format = "inspect"

    def recognises(self, head: Head) -> bool:
        if head.text.startswith(b"PK\3\4"):
            return _OWN_MEMBER.search(head.text) is not None
        spec = head.record.get("eval")
        if not isinstance(spec, dict) or head.in_list:
            return False
        # A log that lacks a field must be refused for that, and not skipped as a stray.
        own = len(spec.keys() & {"task", "run_id", "created"})
        return own >= 2 or (bool(own or "model" in spec) and bool(head.record.keys() & {"status", "samples"}))

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        yield from self.open(file, tasks, ReadOptions()).episodes

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        from microcosm_core.evidence.readers.inspect_log.sources import open_log

        return open_log(file, options)

    def divide(self, file: InputFile, part_bytes: int, workers: int) -> Iterable[InputFile]:
        from microcosm_core.evidence.readers.inspect_log.sources import sample_ranges

        # Each range hashes the archive and reads its header again, so there are few.
        return sample_ranges(file, count=min(2 * workers, file.stored_bytes // part_bytes + 1))
