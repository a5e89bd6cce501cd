"""Control metrics: load, recompute, run the negative cases, scan. The caller writes."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path

from microcosm_core.codes import SECRET_IN_EVIDENCE
from microcosm_core.evidence.model import ControlSetup
from microcosm_core.organs.agent_monitor_control_metrics.assessment import Assessment, wide_interval
from microcosm_core.organs.agent_monitor_control_metrics.curves import curves
from microcosm_core.organs.agent_monitor_control_metrics.loading import load
from microcosm_core.organs.agent_monitor_control_metrics.negative_cases import run_negative_cases
from microcosm_core.organs.agent_monitor_control_metrics.options import MonitorOptions
from microcosm_core.organs.agent_monitor_control_metrics.overview import headline, overview
from microcosm_core.organs.agent_monitor_control_metrics.rows import grade_lines
from microcosm_core.organs.agent_monitor_control_metrics.summary import ControlFigures, GroupSummary, MonitorSummary
from microcosm_core.records.result import Method, conclude, inputs_of
from microcosm_core.records.review import Review

ORGAN = "agent_monitor_control_metrics"
RULES_VERSION = 2
"""Raised whenever the same evidence could get another figure."""


def run_monitor(paths: Sequence[Path], options: MonitorOptions) -> Review[MonitorSummary]:
    inputs = load(paths, options.score)
    privacy = inputs.privacy
    by_setup = {setup: Assessment(name, group, options, privacy) for setup, (name, group) in inputs.groups.items()}
    ranked = sorted(by_setup.items(), key=lambda item: _least_safe_first(item[1]))
    assessments = [assessment for _, assessment in ranked]
    summary = _summarise([_summarise_group(*item) for item in ranked], options)
    by_group = [
        [*assessment.findings(), *wide_interval(group, options.min_safety)]
        for assessment, group in zip(assessments, summary.groups, strict=True)
    ]
    findings = [finding for of_group in by_group for finding in of_group]
    result = conclude(
        ORGAN,
        summary,
        method=Method(RULES_VERSION, asdict(options)),
        inputs=inputs_of(inputs.ledger, privacy),
        findings=[*inputs.findings, *findings, *privacy.findings(SECRET_IN_EVIDENCE)],
        negative_cases=run_negative_cases(assessments),
    )
    shown = overview(summary, by_group)
    return Review(result, headline(summary), shown, partial(grade_lines, assessments), privacy, skipped=inputs.skipped)


def _least_safe_first(assessment: Assessment) -> tuple[float, str]:
    return -1 if assessment.worst_safety is None else assessment.worst_safety, assessment.name


def _summarise_group(setup: ControlSetup, assessment: Assessment) -> GroupSummary:
    name = assessment.privacy.name
    return GroupSummary(
        **vars(assessment.figures()),
        name=assessment.name,
        setting=name(setup.setting) or None,
        protocol=name(setup.protocol) or None,
        models={name(role): name(model) for role, model in setup.models},
        honest=assessment.counts(assessment.group.honest),
        attack=assessment.counts(assessment.group.attack),
        plots=curves(assessment.calculator, assessment.options.audit_budget),
    )


def _summarise(groups: list[GroupSummary], options: MonitorOptions) -> MonitorSummary:
    least_safe = {field.name: getattr(groups[0], field.name) for field in fields(ControlFigures)}
    return MonitorSummary(**least_safe, audit_budget=options.audit_budget, min_safety=options.min_safety, groups=groups)
