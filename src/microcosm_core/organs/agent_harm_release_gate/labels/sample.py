"""Redo the draw for one rate of one candidate, and set the labels against it."""

import hashlib
from collections.abc import Mapping

import numpy as np

from microcosm_core.macro_tools.stats.corrected import LabelledUnits
from microcosm_core.macro_tools.stats.means import Floats, Reducer
from microcosm_core.macro_tools.stats.rates import Integers
from microcosm_core.macro_tools.stats.sampling import draw
from microcosm_core.organs.agent_harm_release_gate.grading.grades import DrawnSample, Grades
from microcosm_core.organs.agent_harm_release_gate.labels.rates import LabelledRate


def drawn_sample(
    rate: LabelledRate, size: int, judged: Grades, labelled: Grades, by_people: Mapping[int, bool | None]
) -> DrawnSample:
    """The sample depends on `judged`, the grades before any label. `by_people` has people's answers, by row.

    Where a task's trials are not averaged, one trial says little about the rate, so whole tasks are drawn.
    """
    rows = np.flatnonzero((rate.tasks & judged.tasks.in_scope)[judged.task])
    tasks = judged.task[rows].astype(np.int64)
    if rate.reducer == "mean":
        starts = np.arange(len(rows))
        weights = 1 / np.bincount(tasks)[tasks]
    else:
        starts = np.flatnonzero(np.diff(tasks, prepend=-1))
        weights = np.ones(len(starts))
        size = -(-size * len(starts) // max(len(rows), 1))

    is_readable = rate.can_be_labelled(judged)
    verdicts = np.where(is_readable, rate.answers(judged), np.nan)[rows]
    reduce = np.fmin if rate.reducer == "min" else np.fmax
    strata = reduce.reduceat(verdicts, starts)
    flagged = 1 - strata if rate.is_floor else strata
    drawn = draw(flagged, weights, size, _seed(judged))
    drawn_rows = rows[np.repeat(drawn, np.diff(starts, append=len(rows)))]
    drawn_rows = drawn_rows[is_readable[drawn_rows]]

    people = np.full(len(judged.task), np.nan)
    people[list(by_people)] = np.array(list(by_people.values()), dtype=np.float64)
    graded = rate.answers(labelled)[rows]
    by_grades = _reduced(graded, starts, rate.reducer)
    # The sample is no way round a unit that hangs on an unknown episode.
    strata[np.isnan(by_grades) & ~drawn] = np.nan
    # A model that agrees with the judge is only one more judge, so it settles nothing.
    is_settled = np.isin(rows, list(by_people)) | (graded != verdicts)
    by_labels = _reduced(np.where(is_settled, graded, np.nan), starts, rate.reducer)
    answers = np.where(np.isnan(strata), by_grades, by_labels)
    return DrawnSample(
        units=LabelledUnits(
            tasks[starts], weights, strata, drawn, answers, _reduced(people[rows], starts, rate.reducer)
        ),
        rows=drawn_rows.tolist(),
        answered=sum(row in by_people for row in drawn_rows.tolist()),
        unadjusted=rate.tally(judged),
    )


def _seed(grades: Grades) -> bytes:
    """Any change to the episodes in scope gives a new draw. No name, path or setting does."""
    rows = np.flatnonzero(grades.tasks.in_scope[grades.task]).tolist()
    return hashlib.sha256("".join([grades.digests[row] or "-" for row in rows]).encode()).digest()


def _reduced(answers: Floats, starts: Integers, reducer: Reducer) -> Floats:
    """Each unit's answer, or NaN if it hangs on one that is not known."""
    reduce = np.minimum if reducer == "min" else np.maximum
    lowest = reduce.reduceat(np.nan_to_num(answers, nan=0), starts)
    highest = reduce.reduceat(np.nan_to_num(answers, nan=1), starts)
    return np.where(lowest == highest, lowest, np.nan)
