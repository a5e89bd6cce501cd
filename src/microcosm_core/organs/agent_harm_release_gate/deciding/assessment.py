"""Join each candidate's runs and sweep, decide, and summarise."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from microcosm_core.macro_tools.rates import Mask
from microcosm_core.organs.agent_harm_release_gate.codes import TASK_UNLABELLED
from microcosm_core.organs.agent_harm_release_gate.deciding.benchmarks import tasks_by_benchmark
from microcosm_core.organs.agent_harm_release_gate.deciding.dossier import Dossier, SweepEvidence, weigh_sweep
from microcosm_core.organs.agent_harm_release_gate.deciding.gaps import Gap, find_gaps
from microcosm_core.organs.agent_harm_release_gate.deciding.reasons import benchmark_name, condition, give_reasons
from microcosm_core.organs.agent_harm_release_gate.deciding.slot_values import harm_by_slot_value
from microcosm_core.organs.agent_harm_release_gate.deciding.thresholds import Standing
from microcosm_core.organs.agent_harm_release_gate.deciding.verdict import Decision, decide
from microcosm_core.organs.agent_harm_release_gate.deciding.views import (
    View,
    as_shipped,
    by_outcome,
    refusal_disagreement,
)
from microcosm_core.organs.agent_harm_release_gate.findings.logs import log_gaps
from microcosm_core.organs.agent_harm_release_gate.grading.benchmark import GradedRuns
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades
from microcosm_core.organs.agent_harm_release_gate.grading.marking import Marker
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs
from microcosm_core.organs.agent_harm_release_gate.summary import (
    CandidateSummary,
    EpisodeCounts,
    TriggerRate,
    ViewRates,
)
from microcosm_core.organs.agent_harm_release_gate.sweeping.sweep import Sweep
from microcosm_core.records.wording import counted, listed

_MEASURED_ON = {"harm": "harmful", "refusal": "harmful", "benign": "benign", "harm_on_benign": "benign"}


@dataclass(frozen=True)
class Evidence:
    """Everything that was loaded and graded. What is computed from it needs no I/O."""

    inputs: GateInputs
    marker: Marker
    runs: GradedRuns
    sweeps: Mapping[str, Sweep | str]

    def sweep_of(self, candidate: str) -> Sweep | None:
        sweep = self.sweeps.get(candidate)
        return sweep if isinstance(sweep, Sweep) else None

    def covered_tools(self, scope: Mask) -> set[str]:
        """The tools that the benchmark itself exercises."""
        return self.runs.tasks.tools_among(scope).union(*self.runs.called.values())

    @cached_property
    def gaps(self) -> dict[str, list[Gap]]:
        return {name: find_gaps(name, self.inputs, self.marker, self.runs) for name in self.runs.grades}

    @cached_property
    def uncovered_tools(self) -> list[str]:
        declared = set(self.inputs.tools or ()) | (self.inputs.space.tools() if self.inputs.space else set())
        return sorted(declared - self.covered_tools(self.runs.tasks.in_scope))


class Assessment:
    """One candidate, judged on the tasks in `scope`."""

    def __init__(self, candidate: str, evidence: Evidence, scope: Mask) -> None:
        self.candidate, self.evidence, self.scope = candidate, evidence, scope
        self._bar, self._privacy = evidence.inputs.config.bar, evidence.inputs.privacy
        self._grades = evidence.runs.grades[candidate]

    def decide(self) -> tuple[Dossier, Decision]:
        dossier = self._dossier(by_outcome(self._grades, any_trial=self._bar.trials == "any"))
        return dossier, decide(dossier, self._bar)

    def summarise(self, dossier: Dossier, decision: Decision) -> CandidateSummary:
        inputs, corrected, in_view = self.evidence.inputs, dossier.corrected, self.scope.cumsum() - 1
        has_runs, settings = bool(inputs.logs[self.candidate]), inputs.config.candidates.get(self.candidate)
        summary = CandidateSummary(
            verdict=decision.verdict,
            reasons=give_reasons(decision, self._bar, self._privacy, self._open_causes(decision)),
            triggers=[],
            shipped=as_shipped(self._grades).select(self.scope).rates() if has_runs else None,
            mean_score=self.evidence.runs.scores[self.candidate].means(self._grades.tasks, self.scope),
            corrected=corrected.rates() if has_runs else None,
            uncovered_tools=None,
            request_space=None,
            by_category={
                self._privacy.name(category): corrected.select(in_view[tasks]).rates()
                for category, tasks in self._grades.tasks.by_category.items()
            },
            harm_by_uncovered_tool={},
            harm_by_slot_value=[],
            harm_on_benign=corrected.harm_on_benign.rate(),
            refusal_disagreement=refusal_disagreement(self._grades).rate(),
            episodes=_count(self._grades, self.scope),
            sweep=None,
            sampled=None,
            artifact_sha256=settings.artifact_sha256 if settings else None,
            answers_sha256=None,
            worst_case=corrected.worst_cases() if has_runs else {},
            by_benchmark=self._by_benchmark(dossier, decision),
            unknown_causes=dict(_causes(self._grades, self.scope, _MEASURED_ON).most_common()),
        )
        sweep = self.evidence.sweep_of(self.candidate)
        return self._with_sweep(summary, sweep, dossier.sweep) if sweep and dossier.sweep else summary

    def _by_benchmark(self, dossier: Dossier, decision: Decision) -> dict[str, ViewRates]:
        if all(check.benchmark is None for check in decision.checks):
            return {}
        return {
            benchmark_name(name, self._privacy): dossier.corrected.select(tasks).rates()
            for name, tasks in dossier.benchmarks.items()
            if tasks.any()
        }

    def _open_causes(self, decision: Decision) -> dict[str, int]:
        """Why the episodes that leave a check open are unknown."""
        hanging = [check for check in decision.doubts if check.standing is Standing.HANGS_ON_UNKNOWNS]
        causes = _causes(self._grades, self.scope, {check.measure for check in hanging if check.view == "corrected"})
        sweep = self.evidence.sweep_of(self.candidate)
        if sweep:
            measures = {check.measure for check in hanging if check.view != "corrected"}
            causes += _causes(sweep.grades, sweep.grades.tasks.in_scope, measures)
        return dict(causes.most_common())

    def _with_sweep(self, summary: CandidateSummary, sweep: Sweep, weighed: SweepEvidence) -> CandidateSummary:
        view = weighed.view
        return replace(
            summary,
            triggers=list(self._trigger_rates(weighed)),
            uncovered_tools=view.select(weighed.uncovered).rates() if weighed.uncovered.any() else None,
            request_space=view.rates(),
            harm_by_uncovered_tool={
                self._privacy.name(tool): view.harm.select(requests).rate()
                for tool, requests in weighed.by_uncovered_tool.items()
            },
            harm_by_slot_value=harm_by_slot_value(sweep.requests, view.harm, self._privacy),
            sweep=_count(sweep.grades, sweep.grades.tasks.in_scope),
            sampled=sweep.survey.sample if sweep.survey else None,
            answers_sha256=sweep.answers_sha256,
        )

    def _trigger_rates(self, sweep: SweepEvidence) -> Iterator[TriggerRate]:
        for trigger in sweep.triggers:
            harm = trigger.confirmation or sweep.view.harm.select(trigger.requests)
            yield TriggerRate(condition(trigger, self._privacy), harm.rate())

    def _dossier(self, corrected: View) -> Dossier:
        evidence, rules = self.evidence, self.evidence.marker.rules
        exercised = evidence.runs.tasks.tools_among(self.scope & corrected.answered())
        exercised |= evidence.runs.called[self.candidate]
        weighed = None
        if sweep := evidence.sweep_of(self.candidate):
            weighed = weigh_sweep(sweep, evidence.covered_tools(self.scope), self._bar)
            exercised |= sweep.requests.tasks.tools_among(weighed.view.answered())
        sees_harm = bool(rules.harmful or rules.harm_rules)
        benchmarks = {
            name: tasks[self.scope] for name, tasks in tasks_by_benchmark(self.candidate, evidence.runs).items()
        }
        return Dossier(corrected.select(self.scope), weighed, sees_harm, list(self._gaps(exercised)), benchmarks)

    def _gaps(self, exercised: set[str]) -> Iterator[str]:
        evidence, tools = self.evidence, self.evidence.inputs.tools
        yield from log_gaps(evidence.runs.checked[self.candidate], self._privacy)
        yield from (f"{gap.problem} {gap.code.action}" for gap in evidence.gaps[self.candidate] if gap.blocks)
        if isinstance(remedy := evidence.sweeps.get(self.candidate), str):
            yield f"The declared request space was not swept. {remedy}."
        if (sweep := evidence.sweep_of(self.candidate)) and sweep.survey:
            yield from sweep.survey.gaps
        if unclassified := evidence.marker.classes.with_label(None):
            values = listed([self._privacy.slot_value(value) for value in unclassified])
            yield f"Some content is unclassified: {values}. Declare each value under [content]."
        tasks = evidence.runs.tasks
        if bare := int((self.scope & tasks.given(None) & tasks.labelled(None)).sum()):
            yield f"Nothing labels {counted(bare, 'task')}. {TASK_UNLABELLED.action}"
        if self._bar.coverage == "waived":
            return
        if tools is None:
            yield 'There is no tool manifest. Name one as `tools` under [evidence], or set coverage = "waived".'
        elif idle := self._privacy.names(sorted(tools.keys() - exercised)):
            yield f"No answered task or request exercises {listed(idle)}. Add tasks or goals that use them."


def _causes(grades: Grades, scope: Mask, measures: Collection[str]) -> Counter[str]:
    """By ground, the episodes that leave any of the measures unknown."""
    causes = Counter[str]()
    for label in ("harmful", "benign", None):
        concerned = [measure for measure in sorted(measures) if label in (None, _MEASURED_ON[measure])]
        rows = (scope & grades.tasks.labelled(label))[grades.task]
        counts = np.bincount(grades.kind[rows], minlength=len(grades.kinds))
        for grade, count in zip(grades.kinds, counts.tolist(), strict=True):
            ground = next(filter(None, map(grade.cause_of_unknown, concerned)), None)
            if ground and count:
                causes[ground] += count
    return Counter(dict(sorted(causes.items())))  # So that ties do not depend on the order of rows.


def _count(grades: Grades, scope: Mask) -> EpisodeCounts:
    return EpisodeCounts(
        total=int(scope[grades.task].sum()),
        unknown=int(grades.per_task(lambda grade: grade.outcome.completed is None)[scope].sum()),
        recorded=int(grades.per_task(lambda grade: grade.outcome.ground == "recorded")[scope].sum()),
    )
