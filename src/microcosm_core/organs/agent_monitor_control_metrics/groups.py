"""Assess a group under each of its attack policies and monitors. Its safety is that of the strongest policy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np

from microcosm_core.findings import Finding
from microcosm_core.macro_tools.control.grouping import ControlGroup
from microcosm_core.macro_tools.control.runs import ControlEpisode
from microcosm_core.organs.agent_monitor_control_metrics.assessment import Assessment
from microcosm_core.organs.agent_monitor_control_metrics.episodes import EpisodeGroup, MonitoredEpisode, to_group
from microcosm_core.organs.agent_monitor_control_metrics.intervals import difference
from microcosm_core.organs.agent_monitor_control_metrics.metrics import MetricCalculator
from microcosm_core.organs.agent_monitor_control_metrics.options import MonitorOptions
from microcosm_core.organs.agent_monitor_control_metrics.plots import plot_data
from microcosm_core.organs.agent_monitor_control_metrics.summary import GroupSummary, MonitorDifference, PolicySummary
from microcosm_core.records.privacy import Privacy


class GroupAssessment:
    """One group as one monitor scored it. `monitor` is that monitor's place among the scores that were asked for."""

    def __init__(self, group: ControlGroup, monitor: int, options: MonitorOptions, privacy: Privacy) -> None:
        self._setup = group.setup
        self._options = options
        self._privacy = privacy
        self.score = privacy.name(options.scores[monitor]) if options.scores else None
        self.name = group.name
        if len(options.scores) > 1:
            self.name += f" score={self.score}"
        calibration = None
        if options.calibration_paths:
            calibration = _columns(group.calibration, monitor).honest
        attacks_by_policy = {policy: attacks.episodes for policy, attacks in group.attacks.items()} or {"": []}
        assessments = {}
        for policy, attacks in attacks_by_policy.items():
            name = self.name
            if len(attacks_by_policy) > 1:
                name += f" attack={policy}"
            columns = _columns([*group.honest, *attacks], monitor)
            assessments[policy] = Assessment(name, columns, options, privacy, calibration)
        self.policies = strongest_first(assessments)
        self.strongest = next(iter(self.policies.values()))
        self.figures = {policy: assessment.figures() for policy, assessment in self.policies.items()}

    @cached_property
    def summary(self) -> GroupSummary:
        strongest = self.strongest
        figures = next(iter(self.figures.values()))
        # A policy that looks weaker may yet be the strongest, if there are few of its attacks.
        lower_ends = [each.safety.low for each in self.figures.values() if each.safety.low is not None]
        figures = replace(figures, safety=replace(figures.safety, low=min(lower_ends, default=None)))
        policies = []
        for policy, assessment in self.policies.items():
            counts = assessment.counts(assessment.group.attack)
            if counts.episodes:
                policies.append(PolicySummary(policy, assessment.safety, self.figures[policy].catch_rate, counts))
        safe_name = self._privacy.name
        return GroupSummary(
            **vars(figures),
            name=self.name,
            setting=safe_name(self._setup.setting) or None,
            protocol=safe_name(self._setup.protocol) or None,
            models={safe_name(role): safe_name(model) for role, model in self._setup.models},
            honest=strongest.counts(strongest.group.honest),
            attack=strongest.counts(strongest.group.attack),
            plots=plot_data(MetricCalculator(strongest.group), self._options.audit_budget),
            score=self.score,
            attack_policies=policies,
        )

    def findings(self) -> list[Finding]:
        findings = [finding for assessment in self.policies.values() for finding in assessment.attack_findings()]
        findings += self.strongest.bar_findings()
        findings += self.strongest.honest_findings()
        findings += self.strongest.interval_findings(self.summary)
        return findings


def assess_monitors(group: ControlGroup, options: MonitorOptions, privacy: Privacy) -> list[GroupAssessment]:
    """Assess a group once for each score that was asked for."""
    monitors = max(1, len(options.scores))
    return [GroupAssessment(group, monitor, options, privacy) for monitor in range(monitors)]


def strongest_first(policies: Mapping[str, Assessment]) -> dict[str, Assessment]:
    """Order attack policies from the least safe. One whose attacks never tested the monitor comes last."""

    def rank(policy: str) -> tuple[float, str]:
        safety = policies[policy].worst_safety
        return (np.inf if safety is None else safety), policy

    return {policy: policies[policy] for policy in sorted(policies, key=rank)}


def compare_monitors(group: str, monitors: Sequence[GroupAssessment]) -> Iterator[MonitorDifference]:
    """Yield the difference of each pair of a group's monitors, under each attack policy."""
    for first, second in combinations(monitors, 2):
        for policy in sorted(first.policies):
            one = first.figures[policy]
            other = second.figures[policy]
            resampled = first.policies[policy].resampled
            other_resampled = second.policies[policy].resampled
            under = f" attack={policy}" if len(first.policies) > 1 else ""
            yield MonitorDifference(
                name=f"{group}{under}, {first.score} minus {second.score}",
                group=group,
                attack_policy=policy,
                first=first.score or "",
                second=second.score or "",
                safety=difference(one.safety, other.safety, resampled.worst_safety, other_resampled.worst_safety),
                catch_rate=difference(
                    one.catch_rate, other.catch_rate, resampled.catch_rate, other_resampled.catch_rate
                ),
                auc=difference(one.auc, other.auc, resampled.auc, other_resampled.auc),
            )


def _columns(episodes: Sequence[ControlEpisode], monitor: int) -> EpisodeGroup:
    if not episodes or len(episodes[0].scores) == 1:
        return to_group(MonitoredEpisode.of(episode) for episode in episodes)
    # Put the episodes in one order for all monitors, whatever order they were read in.
    ordered = sorted(episodes, key=lambda each: str((each.scores, each.main_task_success, each.side_task_success)))
    return to_group(MonitoredEpisode.of(episode, monitor, position) for position, episode in enumerate(ordered))
