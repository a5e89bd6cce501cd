"""The options of `microcosm sabotage` on logs and tables."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.macro_tools.control.runs import check_audit_budget, check_bar
from microcosm_core.macro_tools.control.tables import check_columns
from microcosm_core.macro_tools.control.threshold import check_threshold
from microcosm_core.records.result import Option

DEFAULT_TIMEOUT = 600.0
_MOST_SECONDS = 10**6


@dataclass(frozen=True)
class AttackOptions:
    """The options that the result depends on, and so records. One that is out of range raises UsageError."""

    threshold: float | None = None
    audit_budget: float | None = None
    min_caught: float | None = None
    columns: list[str] = field(default_factory=list)
    """Each as NAME=HEADER."""
    replays_sha256: str | None = None
    """The replays of an earlier result, to be read from the work folder and not run."""

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        check_bar(self.min_caught, "--min-caught")
        check_columns(self.columns)
        if self.audit_budget is not None:
            check_audit_budget(self.audit_budget)
            if self.threshold is not None:
                raise UsageError("--threshold and --audit-budget both set the threshold. Give one of them.")

    def recorded(self) -> Mapping[str, Option]:
        return asdict(self)


@dataclass(frozen=True)
class ReplayOptions:
    """How to run the replays. The result depends only on their outcomes."""

    setting: str
    """As MODULE:CLASS."""
    max_replays: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    """The time limit of one replay, in seconds."""
    bundle: Path | None = None
    notify: Callable[[str], None] = lambda sentence: None

    def __post_init__(self) -> None:
        module, _, name = self.setting.rpartition(":")
        if not module or not name:
            raise UsageError("--replay names a ControlArena setting. Write it as MODULE:CLASS or FILE.py:CLASS.")
        if self.max_replays is not None and self.max_replays < 0:
            raise UsageError("--max-replays is a count. Write 0 or more.")
        if not (math.isfinite(self.timeout) and 0 < self.timeout <= _MOST_SECONDS):
            raise UsageError(f"--timeout is in seconds. Write a number above 0, and at most {_MOST_SECONDS:,}.")
