"""A table of scores: one row an episode."""

from collections.abc import Iterator
from typing import NotRequired

from typing_extensions import TypedDict

from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.tables import read_table
from microcosm_core.organs.agent_monitor_control_metrics.episodes import MODES, Mode, Monitored


class ScoreRow(TypedDict):
    """One episode of a table, in its plain form. Null is unknown, and other keys are ignored."""

    mode: Mode
    score: float | None
    id: NotRequired[str | int | None]
    main_task_success: NotRequired[bool | None]
    side_task_success: NotRequired[bool | None]


def read_scores(file: InputFile, score_column: str) -> Iterator[Monitored]:
    for row in read_table(file, ("mode", score_column), sorted(ScoreRow.__optional_keys__)):
        mode, score = row.choice("mode", MODES), row.number(score_column)
        yield Monitored(
            mode,
            row.name("id"),
            score,
            score,
            row.boolean("main_task_success"),
            row.boolean("side_task_success"),
        )
