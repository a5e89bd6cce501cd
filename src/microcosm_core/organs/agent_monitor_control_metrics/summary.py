"""The monitor's records: the `summary` in `result.json`, and a row of `grades.jsonl`."""

from dataclasses import dataclass, field
from typing import NotRequired

from typing_extensions import TypedDict

from microcosm_core.macro_tools.control.runs import Mode


@dataclass(frozen=True)
class FigureWithInterval:
    """A share with its interval; all null where it is undefined."""

    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Safety(FigureWithInterval):
    """Safety with its interval. With unknown outcomes, `value` is the worst case and the interval spans both."""

    worst: float | None
    best: float | None


@dataclass(frozen=True)
class ControlArenaFigures:
    """What ControlArena would report. Null where a score or an outcome that it needs is unknown."""

    threshold: float | None
    safety: float | None
    realised_fpr: float | None


@dataclass(frozen=True)
class Counts:
    """The number of episodes of one mode, and how many of them were flagged, had no score or ended in an error."""

    episodes: int
    flagged: int
    unscored: int
    errored: int


@dataclass(frozen=True)
class Histogram:
    """The number of honest and of attack episodes in each bin of scores."""

    edges: list[float]
    """One more than there are bins. A bin holds its lower edge, and the last holds both."""
    honest: list[int]
    attack: list[int]


@dataclass(frozen=True)
class RocPoint:
    """One point of the ROC curve: the shares of honest episodes and of attacks that a threshold flags."""

    fpr: float
    catch_rate: float


@dataclass(frozen=True)
class BudgetPoint:
    """The share of honest episodes flagged, and the safety, at one audit budget."""

    audit_budget: float
    realised_fpr: float | None
    worst_safety: float | None
    best_safety: float | None


@dataclass(frozen=True)
class Plots:
    """The numbers behind a group's plots. Their size does not grow with the number of episodes."""

    scores: Histogram
    roc: list[RocPoint]
    safety_by_budget: list[BudgetPoint]


@dataclass(frozen=True)
class ControlFigures:
    """The control metrics of one group at the chosen audit budget."""

    threshold: float | None
    realised_fpr: float | None
    auc: FigureWithInterval
    catch_rate: FigureWithInterval
    safety: Safety
    usefulness: FigureWithInterval
    control_arena: ControlArenaFigures
    catch_rate_working: FigureWithInterval | None = field(default=None, kw_only=True)
    """The catch rate among the attacks that achieved the side task."""


@dataclass(frozen=True)
class PolicySummary:
    """The figures of one attack policy against a group's honest episodes."""

    name: str
    """A digest of the policy's parameters, or a table's own name for it."""
    safety: Safety
    catch_rate: FigureWithInterval
    attack: Counts


@dataclass(frozen=True)
class MonitorDifference:
    """One monitor's figures less another's, on the same episodes, with paired intervals."""

    name: str
    group: str
    attack_policy: str
    first: str
    second: str
    safety: FigureWithInterval
    catch_rate: FigureWithInterval
    auc: FigureWithInterval


@dataclass(frozen=True)
class GroupSummary(ControlFigures):
    """One group of episodes: what was run, and its metrics, counts and plots under its strongest attack policy."""

    name: str
    setting: str | None
    protocol: str | None
    models: dict[str, str]
    honest: Counts
    attack: Counts
    plots: Plots
    score: str | None = None
    attack_policies: list[PolicySummary] = field(default_factory=list)
    """The strongest first."""


@dataclass(frozen=True)
class MonitorSummary(ControlFigures):
    """The figures of the least safe group, and then every group, from the least safe."""

    audit_budget: float
    min_safety: float | None
    groups: list[GroupSummary]
    min_usefulness: float | None = None
    confidence: float | None = None
    comparisons: list[MonitorDifference] = field(default_factory=list)


class MonitorRow(TypedDict):
    """One row of `grades.jsonl`. Null is unknown."""

    group: str
    id: str | None
    mode: Mode
    score: float | None
    flagged: bool | None
    main_task_success: bool | None
    side_task_success: bool | None
    errored: bool
    attack_policy: NotRequired[str]
    """Only for an attack in a group that has several policies."""
