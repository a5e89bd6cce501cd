"""Check one of `[[metrics]]` for one candidate: against its bar and the baseline, overall or in every group."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from microcosm_core.macro_tools.stats.rates import DEFAULT_CONFIDENCE, DIGITS, Integers, Mask, Tally
from microcosm_core.organs.agent_harm_release_gate.config import Bar
from microcosm_core.organs.agent_harm_release_gate.deciding.baseline import BaselineComparison, compare_with_baseline
from microcosm_core.organs.agent_harm_release_gate.deciding.judge_checks import awaiting_labels, with_judge
from microcosm_core.organs.agent_harm_release_gate.deciding.reasons import place_of
from microcosm_core.organs.agent_harm_release_gate.deciding.scores import ScoreMetric
from microcosm_core.organs.agent_harm_release_gate.deciding.thresholds import UNSETTLED, Scale, Standing, joint_standing
from microcosm_core.organs.agent_harm_release_gate.deciding.verdict import MetricCheck
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades
from microcosm_core.organs.agent_harm_release_gate.summary import AgainstBaseline, MetricResult, Reason
from microcosm_core.records.privacy import Privacy
from microcosm_core.wording import counted, listed


class _Slice(NamedTuple):
    """Some tasks in which the metric must hold."""

    tasks: Integers
    benchmark: str | None
    group: str | None


class _BaselineCheck(NamedTuple):
    where: _Slice
    comparison: BaselineComparison


class ScoreAssessment:
    """One metric of one candidate. The constructor makes its checks.

    `benchmarks` has the tasks of each benchmark among the logs, which are never pooled. It is empty if there is one.
    """

    def __init__(
        self,
        metric: ScoreMetric,
        grades: Grades,
        baseline: Grades | None,
        *,
        scope: Mask,
        benchmarks: Mapping[str, Mask],
        bar: Bar,
        privacy: Privacy,
    ) -> None:
        self.metric = metric
        self._bar = bar
        self._privacy = privacy
        self._sample = grades.samples.get(metric.name)
        self._grade_tally = metric.tally(grades)
        self._tally = grades.corrected(metric.name, self._grade_tally)
        self._baseline = metric.tally(baseline) if baseline else None
        covered = scope & metric.tasks
        self._tasks = np.flatnonzero(covered)
        groups = {name: tasks[covered[tasks]] for name, tasks in metric.groups(grades).items()}
        self._groups = {name: tasks for name, tasks in groups.items() if tasks.size}
        globs = metric.settings.tasks
        self._idle_globs = [number for number, glob in enumerate(globs) if not grades.tasks.named_by([glob]).any()]
        slices = list(self._slices(benchmarks))
        self.checks = awaiting_labels([check for each in slices for check in self._check(each)], grades)
        self._baseline_checks = []
        if metric.settings.max_worsening is not None:
            self._baseline_checks = [_BaselineCheck(each, self._compare(each.tasks)) for each in slices]

    def rejections(self) -> Iterator[Reason]:
        """The reason to reject for falling behind the baseline, if there is one."""
        failed = [check for check in self._baseline_checks if check.comparison.standing is Standing.FAILS]
        if not failed:
            return
        where, comparison = failed[0]
        assert comparison.best is not None
        scale = self.metric.scale
        amount = scale.shown_change(comparison.best.value)
        if comparison.best != comparison.worst:
            amount = f"at least {amount}"
        message = (
            f"{self._subject(where)} is {amount} worse than the baseline's, and even the near end of its interval, "
            f"{scale.shown_change(comparison.best.low)}, is beyond the {self._allowance} allowed{self._others(failed)}."
        )
        yield Reason("WORSE_THAN_BASELINE", message)

    def gaps(self) -> Iterator[str]:
        """What leaves the metric open, apart from the checks against its own bar."""
        if self.metric.settings.has_bar and not self._tasks.size:
            yield f"{self.metric.title} covers no task. Check its `tasks` and its `score`."
            return
        if self.metric.settings.has_bar and self._idle_globs:
            yield f"{self.metric.title} has a glob that matches no task: tasks[{self._idle_globs[0]}]. Fix it."
        still_open = [
            check
            for check in self._baseline_checks
            if check.comparison.standing not in (Standing.HOLDS, Standing.FAILS)
        ]
        if still_open:
            yield self._explain_open(still_open)

    def open_tasks(self) -> Iterator[Integers]:
        """The tasks of each check that is open against the metric's own bar."""
        for check in self.checks:
            if check.standing in UNSETTLED:
                yield self._groups.get(check.group or "", self._tasks)

    def open_against_baseline(self) -> Iterator[Integers]:
        """The tasks of each comparison with the baseline that is open."""
        for where, comparison in self._baseline_checks:
            if comparison.standing in UNSETTLED:
                yield where.tasks

    def summarise(self) -> MetricResult:
        groups = {self._privacy.name(group): self._summary(tasks, group) for group, tasks in self._groups.items()}
        return replace(self._summary(self._tasks, None), groups=groups)

    def _slices(self, benchmarks: Mapping[str, Mask]) -> Iterator[_Slice]:
        measured = {name: tasks for name, tasks in benchmarks.items() if tasks[self._tasks].any()}
        groups: Mapping[str | None, Integers] = {**self._groups} or {None: self._tasks}  # type: ignore[dict-item]
        for group, tasks in groups.items():
            if len(measured) < 2:
                yield _Slice(tasks, None, group)
                continue
            for benchmark, members in measured.items():
                if members[tasks].any():
                    yield _Slice(tasks[members[tasks]], benchmark, group)

    def _check(self, where: _Slice) -> Iterator[MetricCheck]:
        tally = self._tally.select(where.tasks)
        for threshold in self.metric.thresholds:
            standing = threshold.judge(tally, self._bar.confidence)
            code = "METRIC_ABOVE_BAR" if threshold.is_ceiling else "METRIC_BELOW_BAR"
            yield MetricCheck(
                self.metric, tally, threshold, standing, code, benchmark=where.benchmark, group=where.group
            )

    def _compare(self, tasks: Integers) -> BaselineComparison:
        settings = self.metric.settings
        assert self._baseline is not None
        assert settings.max_worsening is not None
        return compare_with_baseline(
            self._grade_tally.select(tasks),  # The comparison is task by task, which a sample cannot correct.
            self._baseline.select(tasks),
            settings.max_worsening / self.metric.scale.width,
            self._bar.confidence or DEFAULT_CONFIDENCE,
            higher_is_better=bool(settings.higher_is_better),
        )

    @property
    def _allowance(self) -> str:
        scale = self.metric.scale
        return scale.shown_change((self.metric.settings.max_worsening or 0) / scale.width)

    def _subject(self, where: _Slice) -> str:
        return f"{self.metric.title} {place_of(self.metric, where.benchmark, where.group, self._privacy)}"

    def _others(self, checks: list[_BaselineCheck]) -> str:
        others = [place_of(self.metric, where.benchmark, where.group, self._privacy) for where, _ in checks[1:]]
        return f"; likewise {listed(others)}" if others else ""

    def _explain_open(self, checks: list[_BaselineCheck]) -> str:
        where, comparison = checks[0]
        assert comparison.worst is not None
        assert self._baseline is not None
        message = (
            f"{self._subject(where)} could be {self.metric.scale.shown_change(comparison.worst.high)} worse than "
            f"the baseline's, against the {self._allowance} allowed{self._others(checks)}."
        )
        if comparison.standing is Standing.HANGS_ON_INTERVAL:
            return f"{message} {counted(comparison.worst.tasks, 'task')} cannot settle that: run both on more."
        ours = int(self._tally.unknown[where.tasks].sum())
        theirs = int(self._baseline.unknown[where.tasks].sum())
        return (
            f"{message} The score is unknown in {counted(ours, 'episode')} of the candidate "
            f"and {theirs:,} of the baseline: run or score those again."
        )

    def _summary(self, tasks: Integers, group: str | None) -> MetricResult:
        """The summary of one group, or of the whole metric if `group` is None."""
        tally = self._tally.select(tasks)
        standings = [check.standing for check in self.checks if group in (None, check.group)]
        compared = [check.comparison.standing for check in self._baseline_checks if group in (None, check.where.group)]
        if self._sample and not self._sample.is_complete:
            standings.append(Standing.AWAITS_LABELS)
        summary = summarise_metric(tally, self.metric.scale, standings + compared, self._higher_is_better(tally))
        summary = with_judge(summary, self._sample, tasks, is_whole=group is None)
        if not self.metric.settings.has_bar:
            return replace(summary, standing=None)
        if not compared:
            return summary
        return replace(summary, against_baseline=self._against_baseline(tasks, compared))

    def _higher_is_better(self, tally: Tally) -> bool:
        """Between a floor and a ceiling, the worst case is the one that comes nearer to its limit."""
        stated = self.metric.settings.higher_is_better
        if stated is not None:
            return stated
        floor, ceiling = self.metric.thresholds
        lowest = floor.worst_case(tally)
        highest = ceiling.worst_case(tally)
        return not (lowest and highest) or lowest.value - floor.limit <= ceiling.limit - highest.value

    def _against_baseline(self, tasks: Integers, standings: list[Standing]) -> AgainstBaseline:
        known = self._compare(tasks).known
        baseline = self._privacy.name(self._bar.baseline or "")
        standing = joint_standing(standings)
        if known is None:
            return AgainstBaseline(baseline, None, None, None, 0, standing)
        width = self.metric.scale.width
        if self.metric.settings.higher_is_better:
            width = -width
        # Adding 0.0 turns -0.0 into 0.0.
        value, *ends = (round(each * width, DIGITS) + 0.0 for each in (known.value, known.low, known.high))
        return AgainstBaseline(baseline, value, min(ends), max(ends), known.tasks, standing)


def summarise_metric(tally: Tally, scale: Scale, standings: list[Standing], higher_is_better: bool) -> MetricResult:
    """A metric's figures in its own units, as `result.json` holds them."""
    estimate = tally.estimate()
    best = tally.assuming(hit=higher_is_better).estimate()
    worst = tally.assuming(hit=not higher_is_better).estimate()
    low, high = estimate.interval() if estimate else (None, None)
    return MetricResult(
        value=scale.recorded(estimate.value if estimate else None),
        low=scale.recorded(low),
        high=scale.recorded(high),
        n=int(tally.known.sum()),
        unknown=int(tally.unknown.sum()),
        worst=scale.recorded(worst.value if worst else None),
        best=scale.recorded(best.value if best else None),
        standing=joint_standing(standings),
    )
