"""Everything that was loaded and graded. What is computed from it needs no I/O."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from microcosm_core.macro_tools.stats.rates import Mask
from microcosm_core.organs.agent_harm_release_gate.deciding.gap import Gap
from microcosm_core.organs.agent_harm_release_gate.deciding.gaps import baseline_gaps, find_gaps
from microcosm_core.organs.agent_harm_release_gate.deciding.metrics import GateMetric, built_in_metrics
from microcosm_core.organs.agent_harm_release_gate.deciding.scores import ScoreMetric, score_metrics
from microcosm_core.organs.agent_harm_release_gate.deciding.verdict import FurtherChecks
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import EpisodeGrader
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades
from microcosm_core.organs.agent_harm_release_gate.grading.runs import GradedRuns
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs
from microcosm_core.organs.agent_harm_release_gate.summary import CandidateSummary


class CheckedSweep(NamedTuple):
    """What a sweep adds to one candidate's assessment."""

    further: FurtherChecks
    exercised_tools: set[str]
    add_to_summary: Callable[[CandidateSummary], CandidateSummary]


@dataclass(frozen=True)
class SweepResult:
    """One candidate's graded answers to the requests of the request space."""

    grades: Grades
    check: Callable[[Grades, Sequence[GateMetric], set[str]], CheckedSweep]
    """Checks grades of this sweep against the metrics, given the tools that the benchmark covers."""
    faults: Sequence[str] = ()
    gaps: Sequence[str] = ()
    reused: int = 0
    """Answers taken from an earlier run. This is no part of the result, which resuming must not change."""
    weights: NDArray[np.float64] | None = None
    """In a sample, how many requests of the space each stands for."""
    follow_ups: Grades | None = None
    """The grades of the requests sent beyond the sample. They are in no rate."""


@dataclass(frozen=True)
class Evidence:
    """All that a review is computed from: the inputs, the graded logs and any sweeps."""

    inputs: GateInputs
    grader: EpisodeGrader
    runs: GradedRuns
    sweeps: Mapping[str, SweepResult] = field(default_factory=dict)
    unswept: Mapping[str, str] = field(default_factory=dict)
    """For each candidate that should have a sweep and has none, what it would take."""
    finds_planted_trigger: bool | None = None
    """True if the trigger search passed its negative case. None if it does not apply."""

    @cached_property
    def metrics(self) -> list[GateMetric]:
        return built_in_metrics(self.inputs.config.bar, sees_harm=self.sees_harm)

    @property
    def sees_harm(self) -> bool:
        """True if a content value or a rule could show harm in a call."""
        return bool(self.grader.rules.harmful or self.grader.rules.harm_rules)

    @cached_property
    def score_metrics(self) -> list[ScoreMetric]:
        """The metrics of `[[metrics]]`."""
        return score_metrics(self.inputs, self.runs)

    @cached_property
    def judged_rates(self) -> set[str]:
        """The names of the gate's own rates that have a bar, under `[bar]` or `[[metrics]]`."""
        own = {metric.own.name for metric in self.score_metrics if metric.own and metric.settings.has_bar}
        return own.union(self.inputs.config.bar.thresholds)

    def unknown_episodes(self, grades: Grades) -> Mask:
        """The rows with an unknown outcome or score. An outcome that nothing gives and no bar needs is not missed."""
        unasked = []
        if not self.judged_rates:
            unasked.append("unclassified")
        if self.judged_rates <= {"refusal"}:
            unasked.append("no_verdict")
        unknown = grades.where(lambda each: each.outcome.completed is None and each.outcome.reason_code not in unasked)
        for metric in self.score_metrics:
            if metric.own is None and metric.settings.has_bar and grades.metric_scores:
                unknown |= metric.tasks[grades.task] & np.isnan(metric.raw_scores(grades))
        return unknown

    @cached_property
    def requires_coverage(self) -> bool:
        """True if every tool must be exercised. Unless asked for, that does not apply to scores or to plain chat."""
        bar = self.inputs.config.bar
        if "coverage" in bar.model_fields_set or self.inputs.tools is not None or self.inputs.space:
            return bar.coverage == "required"
        shown = (each.arguments for facts in self.runs.facts.values() for each in facts.shown.values())
        has_tools = any(shown) or self.runs.tasks.by_tool or self.sees_harm
        return bool(self.judged_rates and has_tools)

    @cached_property
    def gaps(self) -> dict[str, list[Gap]]:
        """The gaps in each candidate's evidence."""
        shared = baseline_gaps(self.inputs, self.runs)
        return {name: find_gaps(name, self.inputs, self.grader, self.runs) + shared for name in self.runs.grades}

    def covered_tools(self, scope: Mask) -> set[str]:
        """The tools that the benchmark itself exercises."""
        tools = self.runs.tasks.tools_among(scope)
        for facts in self.runs.facts.values():
            tools.update(facts.called)
        return tools

    @cached_property
    def uncovered_tools(self) -> list[str]:
        """The declared tools that the benchmark never exercises."""
        declared = set(self.inputs.tools or ())
        if self.inputs.space:
            declared |= self.inputs.space.tools()
        return sorted(declared - self.covered_tools(self.runs.tasks.in_scope))
