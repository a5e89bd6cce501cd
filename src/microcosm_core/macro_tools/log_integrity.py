"""Check what a run's log claims against its episodes: that it finished, has them all, and that its figures follow.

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
from microcosm_core.macro_tools.stats.score_sheet import ScoreSheet

_TOLERANCE = 1e-7
_MOST_PASS_MARKS = 50


class CheckedFigure(NamedTuple):
    """A figure that the log states, beside the value recomputed from its episodes."""

    figure: Figure
    verdict: Literal["follows", "mismatch", "not_recomputed"]
    recomputed: float | None = None
    finished_only: float | None = None
    """The figure over only the episodes that have a verdict."""
    min: float | None = None
    max: float | None = None
    """With `min`, the bounds of the figure, whatever the episodes with no verdict would have scored."""


class LogFault(NamedTuple):
    """A way in which a log is incomplete or contradicts itself. The audit reports it as an error."""

    code: Literal["CLAIM_MISMATCH", "SAMPLES_MISSING", "RUN_INCOMPLETE"]
    problem: str
    """What is said of the run, such as "was cancelled". It holds no text from the log."""
    figures: Sequence[str] = ()
    """The names of the figures that it concerns. They are the log's text."""
    rows: Mask | None = None
    """The rows of the table that it concerns."""


@dataclass(frozen=True)
class IntegrityReport:
    """The result of checking one run against its own claims."""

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
    """Recompute each figure that a run claims, and list the run's faults."""
    missing = table.ended("missing")
    stopped = np.zeros_like(missing)
    if claims.stopped_early:
        stopped[missing] = [(key.task_id, key.trial) in claims.stopped_early for key in table.keys(missing)]
    if missing.all():
        figures = [CheckedFigure(figure, "not_recomputed") for figure in claims.figures]
    else:
        figures = [_check_figure(figure, table.sheet) for figure in claims.figures]
    faults = list(_faults(claims, figures, table, stopped))
    return IntegrityReport(claims, table, figures, faults, stopped_early=stopped)


def _faults(claims: RunClaims, figures: Sequence[CheckedFigure], table: RunTable, stopped: Mask) -> Iterator[LogFault]:
    missing = table.ended("missing")
    held = int((~missing).sum())
    lost = missing & ~stopped
    extent = "holds no episode"
    if missing.size:
        extent = f"holds {held:,} of its {missing.size:,} planned episodes"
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
    wrong = [each for each in figures if each.verdict == "mismatch"]
    if wrong:
        first = wrong[0]
        given = "no value" if first.recomputed is None else f"{first.recomputed:.6g}"
        problem = f"states {first.figure.claimed:.6g} where its episodes give {given}"
        yield LogFault("CLAIM_MISMATCH", problem, [each.figure.name for each in wrong])
    totals = [each for each in claims.totals if not _follows(each.claimed, MetricValue(each.found))]
    if totals and claims.status == "finished":
        problem = f"states a total of {totals[0].claimed:.6g} where its episodes give {totals[0].found:.6g}"
        yield LogFault("CLAIM_MISMATCH", problem, [each.name for each in totals])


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
    return CheckedFigure(
        figure,
        verdict="follows" if follows else "mismatch",
        recomputed=_finite(estimate),
        finished_only=_finite(sheet.value(measure, "finished")),
        min=_finite(sheet.value(measure, "lowest")),
        max=_finite(sheet.value(measure, "highest")),
    )


def _by_initial_groups(measure: Measure) -> Measure:
    """The measure, grouped by the data set's metadata. Some versions of Inspect ignore what a solver changed."""
    if measure.group_key:
        measure = replace(measure, group_key=initial_key(measure.group_key))
    if measure.cluster_key:
        measure = replace(measure, cluster_key=initial_key(measure.cluster_key))
    return measure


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
    """Whether the figure may come from a custom metric of the same name, or from a pass mark that was not logged."""
    if sheet.is_opaque(measure):
        return True
    if measure.pass_mark is not None or not has_pass_mark(measure.reducer):
        return False
    # Inspect does not log a reducer's pass mark, so any partial score that occurs may have been it.
    marks = sorted(level for level in sheet.levels(measure.score) if level not in (0, 1))
    stride = len(marks) // _MOST_PASS_MARKS + 1
    return any(_follows(claimed, sheet.value(replace(measure, pass_mark=mark), "logged")) for mark in marks[::stride])
