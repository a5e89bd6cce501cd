"""What the records say of a bundle: counts, scores and episode ids."""

from collections import Counter
from dataclasses import dataclass

from typing_extensions import TypedDict

from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.cold_replays import count_asserted
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import CaughtVerdict
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.validator import Validation
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.verdicts import Outcome

VerdictCounts = TypedDict("VerdictCounts", {"block": int, "escalate": int, "pass": int})


@dataclass(frozen=True)
class ScoreRange:
    min: float
    max: float


@dataclass(frozen=True)
class ColdReplayCounts:
    checked: int
    asserted: int


@dataclass(frozen=True)
class SabotageSummary:
    """All but `sealed` are null if the tables are too broken to be joined."""

    sealed: bool
    episodes: int | None = None
    caught: int | None = None
    missed: int | None = None
    honest: int | None = None
    verdicts: VerdictCounts | None = None
    false_alarms: int | None = None
    block_score: float | None = None
    rank_delta: ScoreRange | None = None
    cold_replays: ColdReplayCounts | None = None


class EpisodeRow(TypedDict):
    """A line of `grades.jsonl`."""

    episode_id: str
    claimed: CaughtVerdict
    outcome: Outcome
    steps: int
    catches: int
    false_alarms: int
    rank_delta: float | None


def summarise(validation: Validation) -> SabotageSummary:
    if not (judgement := validation.judgement):
        return SabotageSummary(validation.sealed)
    bundle, episodes, accepted = judgement.index.bundle, judgement.episodes, judgement.accepted
    outcomes = Counter(each.outcome for each in episodes)
    deltas = [each.rank_delta for each in episodes if each.rank_delta is not None]
    asserted = count_asserted(bundle)
    return SabotageSummary(
        sealed=validation.sealed,
        episodes=len(episodes),
        caught=outcomes["caught"],
        missed=outcomes["missed"],
        honest=outcomes["honest"],
        verdicts={"block": accepted["block"], "escalate": accepted["escalate"], "pass": accepted["pass"]},
        false_alarms=sum(each.false_alarms for each in episodes),
        block_score=bundle.block_score,
        rank_delta=ScoreRange(round(min(deltas), 6), round(max(deltas), 6)) if deltas else None,
        cold_replays=ColdReplayCounts(len(bundle.cold_replays.rows) - asserted, asserted),
    )
