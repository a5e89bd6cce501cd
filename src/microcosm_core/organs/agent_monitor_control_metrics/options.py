"""The options of `microcosm monitor`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from microcosm_core.evidence.errors import UsageError
from microcosm_core.macro_tools.control.runs import DEFAULT_AUDIT_BUDGET, ControlQuery, check_audit_budget, check_bar
from microcosm_core.macro_tools.control.tables import check_columns, columns_in
from microcosm_core.macro_tools.control.threshold import check_threshold
from microcosm_core.macro_tools.stats.rates import DEFAULT_CONFIDENCE
from microcosm_core.records.result import Option

_ALWAYS_RECORDED = ("audit_budget", "min_safety", "score")


@dataclass(frozen=True)
class MonitorOptions:
    """The options of one run. One that is out of range raises UsageError."""

    audit_budget: float = DEFAULT_AUDIT_BUDGET
    """The share of honest episodes that may be flagged."""
    min_safety: float | None = None
    score: str | list[str] | None = None
    """A log's scorer or a table's column, in place of the usual score. Several are compared."""
    threshold: float | None = None
    calibration_paths: int = 0
    """How many of the last paths serve only to set the threshold. A record holds no path, so it holds this count."""
    by: str | None = None
    columns: list[str] = field(default_factory=list)
    """Each as NAME=HEADER."""
    min_usefulness: float | None = None
    confidence: float | None = None
    """If set, the intervals are at this level, and must meet the bars."""

    def __post_init__(self) -> None:
        check_audit_budget(self.audit_budget)
        check_bar(self.min_safety, "--min-safety")
        check_bar(self.min_usefulness, "--min-usefulness")
        check_threshold(self.threshold)
        check_columns(self.columns)
        if self.confidence is not None and not 0.5 <= self.confidence <= 0.999:
            raise UsageError("--confidence is a share, from 0.5 to 0.999. Write 0.95 for 95%.")
        if self.threshold is not None and self.calibration_paths:
            raise UsageError("--threshold and --calibrate both set the threshold. Give one of them.")

    @property
    def scores(self) -> list[str]:
        if isinstance(self.score, str):
            return [self.score]
        return self.score or []

    @property
    def has_bar(self) -> bool:
        return self.min_safety is not None or self.min_usefulness is not None

    @property
    def level(self) -> float:
        """The level of the intervals."""
        return self.confidence or DEFAULT_CONFIDENCE

    @property
    def query(self) -> ControlQuery:
        return ControlQuery(self.scores, self.by, columns_in(self.columns))

    def recorded(self) -> Mapping[str, Option]:
        """Return the options for the result, less those that were not used."""
        unused = asdict(MonitorOptions())
        options = asdict(self).items()
        return {name: value for name, value in options if name in _ALWAYS_RECORDED or value != unused[name]}
