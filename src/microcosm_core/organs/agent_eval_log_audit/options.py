"""The choices that change an audit's result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.readers.protocol import ReadOptions
from microcosm_core.macro_tools.content_scan import compile_pattern

USUAL_FAILURES = (r"^\s*(?i:error)\b",)


@dataclass(frozen=True)
class AuditOptions:
    refusal_score: str | None = None
    failure_patterns: Sequence[str] = USUAL_FAILURES

    @cached_property
    def for_readers(self) -> ReadOptions:
        try:
            patterns = [compile_pattern(pattern) for pattern in self.failure_patterns]
        except ValueError:
            raise UsageError("A --failure-pattern is not RE2. Check its brackets; RE2 has no look-around.") from None

        def is_failure(result: str) -> bool:
            text = result.encode(errors="replace")
            return any(pattern.search(text) for pattern in patterns)

        return ReadOptions(is_failure)
