"""Inspect's logs, `.eval` and `.json`, with AgentHarm's and ControlArena's layouts on top."""

import re
from collections.abc import Iterator, Mapping
from typing import cast

from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.model import Episode, RunClaims, Task
from microcosm_core.evidence.readers.protocol import Head, OpenLog, Reader, ReadOptions

_OWN_MEMBER = re.compile(rb"_journal/|header\.json|summaries\.json|samples/[^\0]{1,300}_epoch_\d")
_EVERY_ROW = slice(None)


class InspectReader(Reader):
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

    def open(
        self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions, rows: slice = _EVERY_ROW
    ) -> OpenLog:
        """`rows` chooses a range of the samples. In an archive, the others are not inflated."""
        from microcosm_core.evidence.readers.inspect_log.sources import read_log  # Other formats start without it.

        parts = read_log(file, options, rows)
        return OpenLog(cast(RunClaims, next(parts)), cast(Iterator[Episode], parts))

    def members(self, file: InputFile) -> int:
        """How many samples can be read out of order: none, unless the file is an archive as Inspect wrote it."""
        from microcosm_core.evidence.readers.inspect_log.sources import count_members

        return count_members(file)
