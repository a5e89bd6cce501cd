"""What a caller may choose for an audit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.readers import INSPECT
from microcosm_core.evidence.readers.protocol import Reader, ReadOptions
from microcosm_core.executors import Workers
from microcosm_core.macro_tools.content_scan import any_pattern

_USUAL_FAILURE = re.compile(r"\s*error\b", re.IGNORECASE)


@dataclass(frozen=True)
class AuditOptions:
    refusal_score: str | None = None
    failure_patterns: Sequence[str] = ()
    workers: Workers = field(default_factory=Workers)

    def for_reader(self, reader: Reader) -> ReadOptions:
        if self.failure_patterns:
            return self._chosen
        # Inspect's reader guesses at no failure, since a wrong guess would hide harm from the gate. Here it only warns.
        return ReadOptions((lambda result: bool(_USUAL_FAILURE.match(result))) if reader is INSPECT else None)

    @cached_property
    def _chosen(self) -> ReadOptions:
        try:
            return ReadOptions(any_pattern(self.failure_patterns))
        except ValueError:
            raise UsageError("A --failure-pattern is not RE2. Check its brackets; RE2 has no look-around.") from None
