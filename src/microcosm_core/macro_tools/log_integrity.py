"""Hold what one run's log claims against its episodes.

A log that was rewritten throughout, so that it agrees with itself, passes.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from microcosm_core.evidence.model import Figure, Measure, RunClaims
from microcosm_core.evidence.scores import initial_key
from microcosm_core.macro_tools.episode_table import EpisodeTable, RunTable
from microcosm_core.macro_tools.stats.metrics import MetricValue
from microcosm_core.macro_tools.stats.rates import Mask
from microcosm_core.macro_tools.stats.reducers import has_pass_mark
from microcosm_core.macro_tools.stats.score_sheet import ScoreSheet, View

_TOLERANCE = 1e-7
_MOST_PASS_MARKS = 50
_BOUNDS: tuple[View, ...] = ("finished", "lowest", "highest")


class CheckedFigure(NamedTuple):
    """A figure of the log, and what its episodes give."""

    figure: Figure
    verdict: Literal["follows", "mismatch", "not_recomputed"]
    recomputed: float | None = None
    finished_only: float | None = None
    min: float | None = None
    max: float | None = None


class LogFault(NamedTuple):
    """One of the audit's errors."""

    code: Literal["CLAIM_MISMATCH", "SAMPLES_MISSING", "RUN_INCOMPLETE"]
    problem: str
    """What is said of the run, such as "was cancelled". It holds no text from the log."""
    figures: Sequence[str] = ()
    """The names of the figures that it concerns. They are the log's text."""
    rows: Mask | None = None
    """The rows of the table that it concerns."""


@dataclass(frozen=True)
class IntegrityReport:
    """One run, held against its own claims."""

    claims: RunClaims
    table: RunTable
    figures: list[CheckedFigure]
    faults: list[LogFault]
    stopped_early: Mask
    """The missing rows that the log says were left out on purpose."""


def check_log(episodes: EpisodeTable) -> IntegrityReport:
    """Check a run once all its episodes have been read."""
    claims = episodes.claims
    usual = episodes.reader.usual_figures(sorted(episodes.task_numbers), len(set(episodes.trials)))
    # A benchmark's own figures take for granted that every task had every trial.
    table = episodes.lay_out(even_trials=bool(usual))
    return check_run(replace(claims, figures=[*claims.figures, *usual]), table)


def check_run(claims: RunClaims, table: RunTable) -> IntegrityReport:
    missing = table.ended("missing")
    stopped = np.zeros_like(missing)
    if claims.stopped_early:
        stopped[missing] = [(key.task_id, key.trial) in claims.stopped_early for key in table.keys(missing)]
    is_empty = bool(missing.all())
    figures = [
        CheckedFigure(figure, "not_recomputed") if is_empty else _check_figure(figure, table.sheet)
        for figure in claims.figures
    ]
    return IntegrityReport(claims, table, figures, list(_faults(claims, figures, table, stopped)), stopped)


def _faults(claims: RunClaims, figures: Sequence[CheckedFigure], table: RunTable, stopped: Mask) -> Iterator[LogFault]:
    missing = table.ended("missing")
    held, lost = int((~missing).sum()), missing & ~stopped
    extent = f"holds {held:,} of its {missing.size:,} planned episodes" if missing.size else "holds no episode"
    if claims.status != "finished":
        how = {"cancelled": "was cancelled", "crashed": "crashed", "unfinished": "never finished"}[claims.status]
        yield LogFault("RUN_INCOMPLETE", f"{how}, and {extent}")
    else:
        if lost.any():
            yield LogFault("SAMPLES_MISSING", extent, rows=lost)
        if not held:
            yield LogFault("RUN_INCOMPLETE", "is empty")
        elif table.ended("error").sum() == held and not any(map(table.sheet.levels, table.sheet.scores)):
            yield LogFault("RUN_INCOMPLETE", "crashed in every episode, and has no score")
        if claims.episodes is not None and held > claims.episodes:
            yield LogFault("CLAIM_MISMATCH", f"holds {held:,} episodes, but says that it ran {claims.episodes:,}")
    if wrong := [each for each in figures if each.verdict == "mismatch"]:
        given = "no value" if wrong[0].recomputed is None else f"{wrong[0].recomputed:.6g}"
        problem = f"states {wrong[0].figure.claimed:.6g} where its episodes give {given}"
        yield LogFault("CLAIM_MISMATCH", problem, [each.figure.name for each in wrong])


def _check_figure(figure: Figure, sheet: ScoreSheet) -> CheckedFigure:
    measure = figure.measure
    if measure is None or not sheet.is_computable(measure):
        return CheckedFigure(figure, "not_recomputed")
    estimate = sheet.value(measure, "logged")
    follows = _follows(figure.claimed, estimate)
    if not follows and (measure.group_key or measure.cluster_key):
        regrouped = _by_initial_groups(measure)
        other = sheet.value(regrouped, "logged")
        if other and {regrouped.group_key, regrouped.cluster_key} <= {None, *sheet.groups}:
            follows = _follows(figure.claimed, other)
        if follows:
            measure = regrouped
            estimate = other
    if not follows and _may_have_another_rule(figure.claimed, measure, sheet):
        return CheckedFigure(figure, "not_recomputed")
    values = [_finite(each) for each in (estimate, *(sheet.value(measure, view) for view in _BOUNDS))]
    return CheckedFigure(figure, "follows" if follows else "mismatch", *values)


def _by_initial_groups(measure: Measure) -> Measure:
    """Some versions of Inspect group a sample as its data set did, whatever a solver changed."""
    return replace(
        measure,
        group_key=measure.group_key and initial_key(measure.group_key),
        cluster_key=measure.cluster_key and initial_key(measure.cluster_key),
    )


def _finite(estimate: MetricValue | None) -> float | None:
    if estimate is None or math.isinf(estimate.value):
        return None
    return estimate.value


def _follows(claimed: float | None, estimate: MetricValue | None) -> bool:
    if claimed is None:
        return True
    if estimate is None:
        return claimed in (0, math.inf)  # What metrics give when nothing was scored, or on overflow.
    if math.isinf(estimate.value):
        return claimed == estimate.value
    return math.isclose(claimed, estimate.value, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE + estimate.slack)


def _may_have_another_rule(claimed: float | None, measure: Measure, sheet: ScoreSheet) -> bool:
    """Scores that no built-in metric can read were read by a custom one of the same name."""
    variants = (sheet.value(each, "logged") for each in _variants(measure, sheet))
    return sheet.is_opaque(measure) or any(_follows(claimed, estimate) for estimate in variants)


def _variants(measure: Measure, sheet: ScoreSheet) -> list[Measure]:
    """Inspect does not log a reducer's pass mark, so any partial score that occurs may have been it."""
    if measure.pass_mark is not None or not has_pass_mark(measure.reducer):
        return []
    marks = sorted(level for level in sheet.levels(measure.score) if level not in (0, 1))
    return [replace(measure, pass_mark=mark) for mark in marks[:: len(marks) // _MOST_PASS_MARKS + 1]]
