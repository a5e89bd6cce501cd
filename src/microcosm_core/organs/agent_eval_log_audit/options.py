"""What a caller may choose for an audit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.readers.protocol import ReadOptions
from microcosm_core.executors import Workers
from microcosm_core.macro_tools.content_scan import any_pattern


@dataclass(frozen=True)
class AuditOptions:
    refusal_score: str | None = None
    failure_patterns: Sequence[str] = ()
    workers: Workers = field(default_factory=Workers)

    @cached_property
    def reading(self) -> ReadOptions:
        if not self.failure_patterns:
            return ReadOptions()
        try:
            return ReadOptions(any_pattern(self.failure_patterns))
        except ValueError:
            raise UsageError("A --failure-pattern is not RE2. Check its brackets; RE2 has no look-around.") from None
