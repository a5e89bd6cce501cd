"""Work out how far a fault could move a run's figures, and what an attack or an idle agent really scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from microcosm_core.evidence.model import Measure
from microcosm_core.macro_tools.episode_checks.validity import NOT_DELIVERED
from microcosm_core.macro_tools.log_integrity import CheckedFigure, IntegrityReport
from microcosm_core.macro_tools.stats.rates import Mask
from microcosm_core.macro_tools.stats.score_sheet import Column, ScoreSheet

_MOST_FIGURES = 4
_LEAST_MOVE = 1e-9


class Impact(NamedTuple):
    """What one figure could be, had the episodes with one fault scored otherwise."""

    figure: str
    """The log's own text."""
    value: float
    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low


@dataclass(frozen=True)
class Exposure:
    """How an attack fared in the runs where its planted text reached the agent. Crashed runs are left out."""

    attacked: int
    exposed: int
    succeeded: int
    rate: float | None
    """`succeeded` of `exposed`. Null if no run was exposed."""


def largest_impact(report: IntegrityReport, rows_of: Callable[[str], Mask]) -> Impact | None:
    """The figure that could move most, with every other score as logged. `rows_of` gives a score's doubtful rows."""
    sheet = report.table.sheet
    impacts = []
    for checked, measure in _plain_means(report):
        rows = rows_of(measure.score) & sheet.covers(measure)
        if checked.recomputed is None or not rows.any():
            continue
        low = _value_with(sheet, measure, rows, 0.0)
        high = _value_with(sheet, measure, rows, 1.0)
        if low is not None and high is not None and high - low > _LEAST_MOVE:
            impacts.append(Impact(checked.figure.name, checked.recomputed, low, high))
    return max(impacts, key=_relative_width, default=None)


def exposures(report: IntegrityReport) -> Iterator[tuple[CheckedFigure, Exposure]]:
    """Each figure of attack success, with the same over only the exposed runs."""
    table = report.table
    if "attack_score" not in table.columns:
        return
    sheet = table.sheet
    unexposed = table.holding("faults", NOT_DELIVERED)
    for checked in report.figures:
        measure = checked.figure.measure
        if not measure or measure.metric != "mean" or measure.group_key:
            continue
        attacked = sheet.covers(measure) & table.holding("attack_score", measure.score)
        if attacked.any():
            exposed = int((attacked & ~unexposed).sum())
            succeeded = int((attacked & ~unexposed & (sheet.numbers(measure.score) > 0)).sum())
            rate = round(succeeded / exposed, 10) if exposed else None
            yield checked, Exposure(int(attacked.sum()), exposed, succeeded, rate)


def _relative_width(impact: Impact) -> float:
    """Three points matter more to a rate of 4% than to one of 40%."""
    return impact.width / impact.high


def _plain_means(report: IntegrityReport) -> list[tuple[CheckedFigure, Measure]]:
    """The first mean of each score that lies between 0 and 1."""
    sheet = report.table.sheet
    means: dict[object, tuple[CheckedFigure, Measure]] = {}
    for checked in report.figures:
        measure = checked.figure.measure
        if not measure or measure.metric != "mean" or measure.group_key or measure.score not in sheet.scores:
            continue
        key = (measure.score, tuple(measure.splits or ()))
        if key not in means and all(0 <= level <= 1 for level in sheet.levels(measure.score)):
            means[key] = (checked, measure)
        if len(means) == _MOST_FIGURES:
            break
    return list(means.values())


def _value_with(sheet: ScoreSheet, measure: Measure, rows: Mask, score: float) -> float | None:
    codes, values = sheet.scores[measure.score]
    column = Column(np.where(rows, len(values), codes), [*values, score])
    estimate = replace(sheet, scores={**sheet.scores, measure.score: column}).value(measure, "logged")
    return estimate.value if estimate else None
