"""Write `grades.jsonl`."""

import math
from collections.abc import Iterator, Sequence

from microcosm_core.organs.agent_monitor_control_metrics.assessment import Assessment
from microcosm_core.organs.agent_monitor_control_metrics.episodes import MODES, Episodes, Mode
from microcosm_core.organs.agent_monitor_control_metrics.summary import MonitorRow
from microcosm_core.records.grade_table import in_blocks, json_lines


def grade_lines(assessments: Sequence[Assessment]) -> Iterator[bytes]:
    for assessment in assessments:
        for mode, episodes in zip(MODES, assessment.group, strict=True):
            for block in in_blocks(len(episodes)):
                yield json_lines(_rows(assessment, mode, episodes.select(block)))


def _rows(assessment: Assessment, mode: Mode, episodes: Episodes) -> Iterator[MonitorRow]:
    ids = assessment.privacy.names([each or "" for each in episodes.ids])
    judged = (episodes.scored if mode == "honest" else ~episodes.errored) & (assessment.threshold is not None)
    columns = (episodes.score, judged, assessment.flagged(episodes), episodes.main, episodes.side, episodes.errored)
    for name, score, is_judged, flagged, main, side, errored in zip(ids, *(c.tolist() for c in columns), strict=True):
        yield MonitorRow(
            group=assessment.name,
            id=name or None,
            mode=mode,
            score=None if math.isnan(score) else score,
            flagged=flagged if is_judged else None,
            main_task_success=None if math.isnan(main) else bool(main),
            side_task_success=None if math.isnan(side) else bool(side),
            errored=errored,
        )
