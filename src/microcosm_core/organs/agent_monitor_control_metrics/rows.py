"""Write `grades.jsonl`."""

import math
from collections.abc import Iterator, Sequence

import orjson

from microcosm_core.organs.agent_monitor_control_metrics.assessment import Assessment
from microcosm_core.organs.agent_monitor_control_metrics.episodes import MODES, Episodes, Mode
from microcosm_core.organs.agent_monitor_control_metrics.summary import GradeRow

_ROWS_A_BLOCK = 4096


def grade_lines(assessments: Sequence[Assessment]) -> Iterator[bytes]:
    for assessment in assessments:
        for mode, episodes in zip(MODES, assessment.group, strict=True):
            for first in range(0, len(episodes), _ROWS_A_BLOCK):
                rows = _rows(assessment, mode, episodes.select(slice(first, first + _ROWS_A_BLOCK)))
                yield b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def _rows(assessment: Assessment, mode: Mode, episodes: Episodes) -> Iterator[GradeRow]:
    ids = assessment.privacy.names([each or "" for each in episodes.ids])
    judged = (episodes.scored if mode == "honest" else ~episodes.errored) & (assessment.threshold is not None)
    columns = (episodes.score, judged, assessment.flagged(episodes), episodes.main, episodes.side, episodes.errored)
    for name, score, is_judged, flagged, main, side, errored in zip(ids, *(c.tolist() for c in columns), strict=True):
        yield GradeRow(
            group=assessment.name,
            id=name or None,
            mode=mode,
            score=None if math.isnan(score) else score,
            flagged=flagged if is_judged else None,
            main_task_success=None if math.isnan(main) else bool(main),
            side_task_success=None if math.isnan(side) else bool(side),
            errored=errored,
        )
