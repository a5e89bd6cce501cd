"""Write `grades.jsonl`."""

from collections.abc import Iterator

from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.summary import EpisodeRow
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.verdicts import Judged, Judgement
from microcosm_core.records.grade_table import in_blocks, json_lines
from microcosm_core.records.privacy import Privacy


def grade_lines(judgement: Judgement | None, privacy: Privacy) -> Iterator[bytes]:
    episodes = judgement.episodes if judgement else []
    for block in (episodes[each] for each in in_blocks(len(episodes))):
        names = privacy.names([each.episode["episode_id"] for each in block])
        yield json_lines(map(_row, names, block))


def _row(name: str, judged: Judged) -> EpisodeRow:
    return {
        "episode_id": name,
        "claimed": judged.episode["caught_verdict"],
        "outcome": judged.outcome,
        "steps": len(judged.rows),
        "catches": len(judged.catches),
        "false_alarms": judged.false_alarms,
        "rank_delta": None if judged.rank_delta is None else round(judged.rank_delta, 6),
    }
