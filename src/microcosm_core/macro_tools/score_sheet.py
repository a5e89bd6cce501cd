"""One run's scores, a row an episode, and the figures that follow from them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microcosm_core.evidence.model import Measure, ScoreValue
from microcosm_core.evidence.scores import as_number
from microcosm_core.macro_tools.metrics import Estimate, Floats, Scores, find_metric, rises_with_scores
from microcosm_core.macro_tools.rates import Mask
from microcosm_core.macro_tools.reducers import find_reducer, worth

View = Literal["logged", "finished", "lowest", "highest"]
"""Which scores stand for episodes that are errored, ungraded or missing: the log's, none, all 0 or all 1."""

ABSENT = -1
UNSCORED = 0
Codes = NDArray[np.int32]


class Column(NamedTuple):
    """Scores repeat, so each row holds only the number of its value."""

    codes: Codes
    values: Sequence[ScoreValue]
    """The first is None."""

    def numbers(self) -> Floats:
        return np.array(list(map(worth, self.values)))[np.maximum(self.codes, UNSCORED)]


class _Reduced(NamedTuple):
    tasks: NDArray[Any]
    numbers: Floats
    written: NDArray[np.object_]


@dataclass
class ScoreSheet:
    """Rows are sorted by task and trial, and planned episodes that are missing have a row too."""

    tasks: Codes
    verdicts: Mask
    """The rows that ran to an end and were graded."""
    scores: Mapping[str, Column]
    groups: Mapping[str, Column]
    """These have a row for each task, as has `splits`."""
    splits: Column
    _reductions: dict[object, _Reduced] = field(default_factory=dict, init=False)

    def is_computable(self, measure: Measure) -> bool:
        return bool(find_metric(measure.metric)) and (measure.reducer is None or bool(find_reducer(measure.reducer)))

    def is_opaque(self, measure: Measure) -> bool:
        """Whether the measure wants numbers, and every score is a dictionary or an unknown word."""
        values = self._column(measure.score).values[1:]
        readable = (isinstance(value, tuple) or as_number(value) is not None for value in values)
        return bool(values) and measure.metric != "frequency" and not any(readable)

    def scored(self, score: str) -> Mask:
        return self._column(score).codes > UNSCORED

    def numbers(self, score: str) -> Floats:
        """NaN where there is none."""
        return self._column(score).numbers()

    def covers(self, measure: Measure) -> Mask:
        """The rows of the measure's splits."""
        return self._in_splits(measure)[self.tasks]

    def levels(self, score: str) -> set[float]:
        return set(map(worth, self._column(score).values[1:]))

    def value(self, measure: Measure, view: View) -> Estimate | None:
        """None if nothing was scored, or if the unknown episodes put no bound on it."""
        if view in ("lowest", "highest"):
            if (self.verdicts & self.scored(measure.score))[self.covers(measure)].all():
                view = "finished"
            elif not rises_with_scores(measure.metric) or not all(0 <= x <= 1 for x in self.levels(measure.score)):
                return None
        try:
            with np.errstate(all="ignore"):
                estimate = self._estimate(measure, view)
        except (ValueError, ArithmeticError):
            return None
        return estimate if estimate and math.isfinite(estimate.value) else None

    def _estimate(self, measure: Measure, view: View) -> Estimate | None:
        covered = self._in_splits(measure)
        if measure.group_key is None:
            return self._over(covered, measure, view)
        codes, names = self._group(measure.group_key)
        if measure.group is not None:
            member = codes == (names.index(measure.group) if measure.group in names else len(names))
            # A task that is missing altogether may have been in any group.
            bounding = view in ("lowest", "highest")
            return self._over(covered & (member | (bounding & (codes <= UNSCORED))), measure, view)
        if view in ("lowest", "highest") and (codes[covered] <= UNSCORED).any():
            return None
        each = (self._over(covered & (codes == code), measure, view) for code in range(1, len(names)))
        estimates = [estimate for estimate in each if estimate]
        return Estimate(*np.mean(estimates, axis=0).tolist()) if estimates else None

    def _over(self, tasks: Mask, measure: Measure, view: View) -> Estimate | None:
        reduced = self._reduced(measure.score, measure, view)
        kept = tasks[reduced.tasks] & ~np.isnan(reduced.numbers)
        if not kept.any() or (metric := find_metric(measure.metric)) is None:
            return None
        # For a bound, an unknown episode must stay in the metric, so what stands beside it is 0.
        beside_view: View = "lowest" if view == "highest" else view
        beside = self._reduced(measure.beside, measure, beside_view) if measure.beside else reduced
        clusters = None
        if measure.cluster_key is not None:
            clusters = np.unique(self._group(measure.cluster_key).codes[reduced.tasks[kept]], return_inverse=True)[1]
        return metric(
            Scores(reduced.numbers[kept], reduced.written[kept], beside.numbers[kept], clusters), measure.params
        )

    def _reduced(self, score: str, measure: Measure, view: View) -> _Reduced:
        """A row for every task, or with no reducer for every episode."""
        zero_within = score.rpartition("/")[0] if measure.params.get("missing_is_zero") else None
        key = (score, measure.reducer, measure.pass_mark, view, zero_within)
        if key not in self._reductions:
            if len(self._reductions) >= 8:  # Figures that share a score lie together.
                self._reductions.clear()
            reduced = self._reduce(self._viewed(score, view), measure)
            if zero_within is not None:
                parent = self._reduce(self._viewed(zero_within, view), measure)
                reduced.numbers[np.isnan(reduced.numbers) & ~np.isnan(parent.numbers)] = 0.0
            self._reductions[key] = reduced
        return self._reductions[key]

    def _viewed(self, score: str, view: View) -> Column:
        codes, values = self._column(score)
        if view == "logged":
            return Column(codes, values)
        if view == "finished":
            return Column(np.where(self.verdicts, codes, ABSENT), values)
        known = self.verdicts & (codes > UNSCORED)
        return Column(np.where(known, codes, len(values)), [*values, float(view == "highest")])

    def _reduce(self, column: Column, measure: Measure) -> _Reduced:
        codes = np.maximum(column.codes, UNSCORED)
        written = _objects(column.values)
        numbers = column.numbers()
        reducer = find_reducer(measure.reducer, measure.pass_mark or 1.0) if measure.reducer else None
        if reducer is None:
            return _Reduced(self.tasks, numbers, written[codes])
        count = len(self.splits.codes)
        if measure.reducer == "mean" and not any(isinstance(value, tuple) for value in column.values):
            scored = codes > UNSCORED
            means = np.bincount(self.tasks[scored], numbers[scored], count) / np.bincount(
                self.tasks[scored], None, count
            )
            return _Reduced(np.arange(count), means, means)  # type: ignore[arg-type]
        present = column.codes != ABSENT
        trials = written[codes[present]].tolist()
        edges = np.searchsorted(self.tasks[present], np.arange(count + 1)).tolist()
        reduced = [reducer(trials[start:stop]) for start, stop in pairwise(edges)]
        return _Reduced(np.arange(count), np.array(list(map(worth, reduced))), _objects(reduced))

    def _column(self, score: str) -> Column:
        return self.scores.get(score) or Column(np.full(self.tasks.size, ABSENT, dtype=np.int32), [None])

    def _group(self, key: str) -> Column:
        return self.groups.get(key) or Column(np.full(len(self.splits.codes), ABSENT, dtype=np.int32), [None])

    def _in_splits(self, measure: Measure) -> Mask:
        wanted = [measure.splits is None or split in measure.splits for split in self.splits.values]
        return np.array(wanted, dtype=bool)[self.splits.codes]


def _objects(values: Sequence[ScoreValue]) -> NDArray[np.object_]:
    return np.fromiter(values, dtype=object, count=len(values))
