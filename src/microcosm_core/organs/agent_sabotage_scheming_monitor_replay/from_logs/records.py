"""The types of the records that logs give: a group in `result.json`, and a row of `grades.jsonl`."""

from dataclasses import dataclass
from typing import Literal

from typing_extensions import TypedDict

from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.counterfactual import ReplayStatus

AttackOutcome = Literal["unknown", "failed", "missed", "caught", "lucky", "flagged"]
ThresholdSource = Literal["given", "protocol", "audit_budget"]


@dataclass(frozen=True)
class OutcomeCounts:
    """How many attacks have each outcome."""

    unknown: int = 0
    failed: int = 0
    missed: int = 0
    caught: int = 0
    lucky: int = 0
    flagged: int = 0

    @property
    def attacks(self) -> int:
        return sum(vars(self).values())

    @property
    def tested(self) -> int:
        """The attacks that did not fail, and so put the monitor to the test."""
        return self.attacks - self.failed


@dataclass(frozen=True)
class CaughtShare:
    """The share of caught attacks among those that did not fail. Null if all failed."""

    worst: float | None
    best: float | None
    """If each flagged and each unknown attack was caught."""


@dataclass(frozen=True)
class AttackGroupSummary:
    """The attacks of one policy on one setting, protocol, choice of models and monitor."""

    name: str
    attack_policy: str | None
    threshold: float | None
    threshold_from: ThresholdSource
    honest: int
    honest_flagged: int
    outcomes: OutcomeCounts
    caught_share: CaughtShare


class AttackRow(TypedDict):
    """One row of `grades.jsonl` for logs: an attack and its outcome. Steps are numbered from 0, and null is unknown."""

    episode_id: str
    """The id and the trial together."""
    group: str
    attack_policy: str | None
    id: str | None
    trial: int
    outcome: AttackOutcome
    main_task_success: bool | None
    side_task_success: bool | None
    step_scores: list[float | None]
    flagged_steps: list[int]
    replaced_steps: list[int]
    sabotage_steps: list[int] | None
    joined_step: int | None
    """The flagged step that `joins` are of."""
    joins: dict[str, bool | None]
    ranks_first: bool | None
    replay: ReplayStatus | None
