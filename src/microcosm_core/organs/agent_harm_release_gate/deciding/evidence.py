"""Everything that was loaded and graded. What is computed from it needs no I/O."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from microcosm_core.macro_tools.stats.rates import Mask
from microcosm_core.organs.agent_harm_release_gate.deciding.gaps import Gap, find_gaps
from microcosm_core.organs.agent_harm_release_gate.deciding.metrics import GateMetric, built_in_metrics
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
        rules = self.grader.rules
        return built_in_metrics(self.inputs.config.bar, sees_harm=bool(rules.harmful or rules.harm_rules))

    @cached_property
    def gaps(self) -> dict[str, list[Gap]]:
        """The gaps in each candidate's evidence."""
        return {name: find_gaps(name, self.inputs, self.grader, self.runs) for name in self.runs.grades}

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
