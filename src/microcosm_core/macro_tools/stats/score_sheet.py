"""Recompute a log's figures from its scores.

`ScoreSheet.value` takes the scores that a view allows, reduces each task's trials to one score, keeps the tasks of the
measure's splits and group, and applies the metric.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microcosm_core.evidence.model import Measure, ScoreValue
from microcosm_core.evidence.scores import as_number
from microcosm_core.macro_tools.stats.metrics import Floats, MetricValue, Scores, find_metric, rises_with_scores
from microcosm_core.macro_tools.stats.rates import Mask
from microcosm_core.macro_tools.stats.reducers import find_reducer, numeric_score

View = Literal["logged", "finished", "lowest", "highest"]
"""How to count the episodes that have no verdict: with the log's score, not at all, all as 0, or all as 1."""

NAN_KEY = -2
"""A key of a dictionary score that is NaN. It is unscored, but unlike a null it never counts as a missing key."""
ABSENT = -1
"""The episode has no such score."""
UNSCORED = 0
"""The score is there, but is null."""
Codes = NDArray[np.int32]


class Column(NamedTuple):
    """A dictionary-encoded column: each row holds an index into `values`, or one of the negative codes above."""

    codes: Codes
    values: Sequence[ScoreValue]
    """The distinct values. The first is None, so that its code is `UNSCORED`."""

    def numbers(self) -> Floats:
        return np.array(list(map(numeric_score, self.values)))[np.maximum(self.codes, UNSCORED)]


class _Reduced(NamedTuple):
    numbers: Floats
    written: NDArray[np.object_]


@dataclass
class ScoreSheet:
    """One run's scores, with a row for each planned episode, sorted by task and trial."""

    tasks: Codes
    """The number of each row's task."""
    verdicts: Mask
    """The rows that ran to an end and were graded."""
    scores: Mapping[str, Column]
    groups: Mapping[str, Column]
    splits: Column
    """The split of each task. Unlike the other columns, it has one row for each task."""
    unanswered: Mask | None = None
    """The rows whose last turn was no answer."""
    unjudged: Mapping[str, Mask] = field(default_factory=dict)
    """For a score, the rows where it is only the default of a judge that gave no verdict."""
    _reductions: dict[object, _Reduced] = field(default_factory=dict, init=False)
    _groupings: dict[object, Column] = field(default_factory=dict, init=False)

    def is_computable(self, measure: Measure) -> bool:
        """Whether the measure's metric and reducer are both known."""
        return bool(find_metric(measure.metric)) and (measure.reducer is None or bool(find_reducer(measure.reducer)))

    def is_opaque(self, measure: Measure) -> bool:
        """Whether the measure wants numbers, and every score is a dictionary or an unknown word."""
        values = self._column(measure.score).values[1:]
        readable = (isinstance(value, tuple | float) or as_number(value) is not None for value in values)
        return bool(values) and measure.metric != "frequency" and not any(readable)

    def scored(self, score: str) -> Mask:
        """The rows that have a value for this score."""
        return self._column(score).codes > UNSCORED

    def settled(self, score: str) -> Mask:
        """The rows in which this score, if there is one, is a verdict on an answer."""
        rows = self.verdicts
        if self.unanswered is not None:
            rows = rows & ~self.unanswered
        if score in self.unjudged:
            rows = rows & ~self.unjudged[score]
        return rows

    def numbers(self, score: str) -> Floats:
        """Each row's score as a number, or NaN where it has none."""
        return self._column(score).numbers()

    def covers(self, measure: Measure) -> Mask:
        """The rows of the measure's splits."""
        return self._in_splits(measure)[self.tasks]

    def levels(self, score: str) -> set[float]:
        """The distinct numbers that this score takes."""
        return set(map(numeric_score, self._column(score).values[1:]))

    def value(self, measure: Measure, view: View) -> MetricValue | None:
        """The figure under one view. None if nothing was scored, or if the unknown episodes leave it unbounded."""
        if view in ("lowest", "highest"):
            known = self.settled(measure.score) & self.scored(measure.score)
            if known[self.covers(measure)].all():
                view = "finished"
            elif not rises_with_scores(measure.metric) or not all(0 <= x <= 1 for x in self.levels(measure.score)):
                return None
        try:
            with np.errstate(all="ignore"):
                estimate = self._estimate(measure, view)
        except (ValueError, ArithmeticError):
            return None
        if estimate is None or math.isnan(estimate.value):
            return None
        return estimate

    def _estimate(self, measure: Measure, view: View) -> MetricValue | None:
        covered = self._in_splits(measure)
        if measure.reducer is None:
            covered = covered[self.tasks]
        if measure.group_key is None:
            return self._metric_over(covered, measure, view)
        codes, names = self._group(measure.group_key, measure)
        is_bound = view in ("lowest", "highest")
        ungrouped = codes <= UNSCORED
        if measure.group is not None:
            members = np.zeros_like(covered)
            for name in (measure.group, measure.group_as_written):
                if name is not None and name in names:
                    members = codes == names.index(name)
                    break
            if is_bound:
                members |= ungrouped  # A task that is missing altogether may have been in any group.
            return self._metric_over(covered & members, measure, view)
        if is_bound and ungrouped[covered].any():
            return None
        by_group = [self._metric_over(covered & (codes == code), measure, view) for code in range(1, len(names))]
        estimates = [estimate for estimate in by_group if estimate]
        if not estimates:
            return None
        return MetricValue(*np.mean(estimates, axis=0).tolist())

    def _metric_over(self, chosen: Mask, measure: Measure, view: View) -> MetricValue | None:
        """The metric over the `chosen` tasks, or over the chosen episodes if the measure has no reducer."""
        reduced = self._reduced(measure.score, measure, view)
        kept = chosen & ~np.isnan(reduced.numbers)
        metric = find_metric(measure.metric)
        if metric is None or not kept.any():
            return None
        beside = reduced
        if measure.beside:
            # For a bound, an unknown episode must stay in the metric, so its second score is 0.
            beside_view: View = "lowest" if view == "highest" else view
            beside = self._reduced(measure.beside, measure, beside_view)
        clusters = None
        if measure.cluster_key is not None:
            cluster_codes = self._group(measure.cluster_key, measure).codes[kept]
            _, clusters = np.unique(cluster_codes, return_inverse=True)
        scores = Scores(reduced.numbers[kept], reduced.written[kept], beside.numbers[kept], clusters)
        return metric(scores, measure.params)

    def _reduced(self, score: str, measure: Measure, view: View) -> _Reduced:
        """Each task's score, or each episode's if the measure has no reducer. The last few results are cached."""
        zero_within = _zero_within(score, measure)
        key = (score, measure.reducer, measure.pass_mark, view, zero_within)
        if key not in self._reductions:
            if len(self._reductions) >= 8:  # Figures that share a score lie together.
                self._reductions.clear()
            reduced = self._reduce(self._viewed(score, view), measure)
            if zero_within is not None:
                missing = self._key_is_missing(score, zero_within, measure, view) & np.isnan(reduced.numbers)
                reduced.numbers[missing] = 0.0
                reduced.written[missing] = 0.0
            self._reductions[key] = reduced
        return self._reductions[key]

    def _key_is_missing(self, score: str, scorer: str, measure: Measure, view: View) -> Mask:
        """Where the reduced dictionary has no such key, or a null. Inspect reduces any other gap to NaN."""
        keys = self._column(score).codes
        whole = self._column(scorer).codes
        counted = whole != ABSENT
        if view != "logged":
            counted &= self.settled(score)

        def anywhere(rows: Mask) -> Mask:
            if measure.reducer is None:
                return np.asarray(rows & counted)
            return np.bincount(self.tasks[rows & counted], minlength=len(self.splits.codes)) > 0

        has_value = anywhere((keys > UNSCORED) | (keys == NAN_KEY))
        partly_null = anywhere(keys == UNSCORED) & anywhere(whole == UNSCORED)
        return anywhere(whole > UNSCORED) & ~has_value & ~partly_null

    def _viewed(self, score: str, view: View) -> Column:
        codes, values = self._column(score)
        if view == "logged":
            return Column(codes, values)
        if view == "finished":
            return Column(np.where(self.settled(score), codes, ABSENT), values)
        known = self.settled(score) & (codes > UNSCORED)
        return Column(np.where(known, codes, len(values)), [*values, float(view == "highest")])

    def _reduce(self, column: Column, measure: Measure) -> _Reduced:
        codes = np.maximum(column.codes, UNSCORED)
        written = _objects(column.values)
        numbers = column.numbers()
        reducer = find_reducer(measure.reducer, measure.pass_mark or 1.0) if measure.reducer else None
        if reducer is None:
            return _Reduced(numbers, written[codes])
        count = len(self.splits.codes)
        is_plain_mean = measure.reducer == "mean" and measure.metric != "frequency"
        if is_plain_mean and not any(isinstance(value, tuple) for value in column.values):
            scored = codes > UNSCORED
            sums = np.bincount(self.tasks[scored], weights=numbers[scored], minlength=count)
            means = sums / np.bincount(self.tasks[scored], minlength=count)
            return _Reduced(means, means)  # type: ignore[arg-type]
        present = column.codes != ABSENT
        trials = written[codes[present]].tolist()
        edges = np.searchsorted(self.tasks[present], np.arange(count + 1)).tolist()
        reduced = [reducer(trials[start:stop]) for start, stop in pairwise(edges)]
        return _Reduced(np.array(list(map(numeric_score, reduced))), _objects(reduced))

    def _column(self, score: str) -> Column:
        return self.scores.get(score) or self._absent()

    def _absent(self) -> Column:
        return Column(np.full(self.tasks.size, ABSENT, dtype=np.int32), [None])

    def _group(self, key: str, measure: Measure) -> Column:
        """Each episode's group, or with a reducer each task's: that of its first trial that the scorer saw."""
        cached = (key, measure.score, _zero_within(measure.score, measure), measure.reducer is None)
        if cached not in self._groupings:
            self._groupings = {cached: self._grouping(key, measure)}  # Figures that share one lie together.
        return self._groupings[cached]

    def _grouping(self, key: str, measure: Measure) -> Column:
        codes, names = self.groups.get(key) or self._absent()
        named = codes > UNSCORED
        seen = self._column(_zero_within(measure.score, measure) or measure.score).codes != ABSENT
        of_tasks = np.full(len(self.splits.codes), ABSENT, dtype=np.int32)
        for rows in (named, named & seen):
            tasks, first = np.unique(self.tasks[rows], return_index=True)
            of_tasks[tasks] = codes[rows][first]
        if measure.reducer is None:
            return Column(np.where(named, codes, of_tasks[self.tasks]), names)
        return Column(of_tasks, names)

    def _in_splits(self, measure: Measure) -> Mask:
        wanted = [measure.splits is None or split in measure.splits for split in self.splits.values]
        return np.array(wanted, dtype=bool)[self.splits.codes]


def _zero_within(score: str, measure: Measure) -> str | None:
    """The scorer of a key that counts as 0 where it is missing."""
    if measure.params.get("missing_is_zero"):
        return score.rpartition("/")[0]
    return None


def _objects(values: Sequence[ScoreValue]) -> NDArray[np.object_]:
    return np.fromiter(values, dtype=object, count=len(values))
