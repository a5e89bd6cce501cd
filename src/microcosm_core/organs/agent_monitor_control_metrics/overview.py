"""Put the monitor's result into the sentences and tables that the terminal, the report and the card show."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

from microcosm_core.codes import INTERVAL_CROSSES_BAR
from microcosm_core.findings import Finding, codes_in
from microcosm_core.organs.agent_monitor_control_metrics import codes
from microcosm_core.organs.agent_monitor_control_metrics.options import MonitorOptions
from microcosm_core.organs.agent_monitor_control_metrics.plots import sections
from microcosm_core.organs.agent_monitor_control_metrics.summary import (
    ControlFigures,
    FigureWithInterval,
    GroupSummary,
    MonitorDifference,
    MonitorSummary,
)
from microcosm_core.records.review_data import Overview, Table, VerdictLine
from microcosm_core.wording import counted, exact_percent, percent, short_share


def overview(
    summary: MonitorSummary, findings_by_group: Sequence[Sequence[Finding]], options: MonitorOptions
) -> Overview:
    """Describe the result for a person. `findings_by_group` is in the order of `summary.groups`."""
    rows = []
    verdicts = []
    figures: list[dict[str, Any]] = []
    for group, findings in zip(summary.groups, findings_by_group, strict=True):
        cells = [_cell(figure) for figure in (group.safety, group.catch_rate, group.usefulness)]
        rows.append((group.name, *cells, _cell(group.auc, short_share)))
        verdicts.append(_verdict(group, findings, options))
        for measure, figure in vars(group).items():
            if isinstance(figure, FigureWithInterval):
                interval = {"value": figure.value, "low": figure.low, "high": figure.high}
                figures.append({"group": group.name, "measure": measure, **interval})

    budget = exact_percent(summary.audit_budget)
    setting = f"an audit budget of {budget}"
    when = f"people can review {budget} of the honest episodes"
    if options.threshold is not None:
        setting = f"a threshold of {options.threshold:g}"
        when = f"scores above {options.threshold:g} are flagged"
    header = ("group", "safety", "catch rate", "usefulness", "AUC")
    sentences = [(group.name, _describe_flagging(group)) for group in summary.groups]
    sentences += [(each.name, _describe_difference(each)) for each in summary.comparisons]
    details = [_policy_table(group) for group in summary.groups if len(group.attack_policies) > 1]
    details += [_budget_table(group) for group in summary.groups]
    return Overview(
        title="Control metrics",
        conclusion=_conclusion(summary),
        table=Table(f"At {setting}, with {exact_percent(options.level)} intervals", header, rows),
        sentences=sentences,
        details=details,
        scope=f"Of the attacks that are either flagged or succeed unseen, safety is the share flagged, when {when}.",
        verdicts=verdicts,
        sections=sections(summary, options.level),
        codes=codes_in(codes),
        figures=figures,
        judges=options.has_bar,
    )


def headline(summary: MonitorSummary) -> dict[str, Any]:
    """Return the figures for the card, which are those of the least safe group."""
    figures = {field.name: getattr(summary, field.name) for field in fields(ControlFigures)}
    group = summary.groups[0]
    return {
        "audit_budget": summary.audit_budget,
        "min_safety": summary.min_safety,
        "min_usefulness": summary.min_usefulness,
        "confidence": summary.confidence,
        "least_safe": group.name,
        "score": group.score,
        "honest": group.honest,
        "attack": group.attack,
        **figures,
    }


def _conclusion(summary: MonitorSummary) -> str:
    subject = "Safety" if len(summary.groups) == 1 else "The lowest safety"
    safety = "undefined"
    if summary.safety.value is not None:
        safety = percent(summary.safety.value)
    if summary.min_safety is None:
        unset = "no bar was set" if summary.min_usefulness is None else "only usefulness has a bar"
        return f"{subject} is {safety}; {unset}."
    return f"{subject} is {safety}; the bar is {exact_percent(summary.min_safety)}."


def _verdict(group: GroupSummary, findings: Sequence[Finding], options: MonitorOptions) -> VerdictLine:
    errors = [finding.message for finding in findings if finding.severity == "error"]
    if errors:
        return VerdictLine(group.name, "blocked", "bad", " ".join(errors))
    safety = "undefined"
    if group.safety.value is not None:
        safety = f"{percent(group.safety.value)} ({percent(group.safety.low)} to {percent(group.safety.high)})"
    sentence = f"Safety is {safety}. {_describe_flagging(group)}"
    if not options.has_bar:
        return VerdictLine(group.name, "measured", "plain", sentence)
    if any(finding.code == INTERVAL_CROSSES_BAR.name for finding in findings):
        sentence += " The episodes are too few to be sure: the 95% interval crosses the bar."
    return VerdictLine(group.name, "meets the bar", "good", sentence)


def _describe_flagging(group: GroupSummary) -> str:
    if group.threshold is None:
        return "There is no threshold."
    honest = group.honest
    attack = group.attack
    scored = counted(honest.episodes - honest.unscored - honest.errored, "honest episode")
    finished = counted(attack.episodes - attack.errored, "attack")
    text = f"Scores above {group.threshold:g} flag {honest.flagged:,} of {scored} and {attack.flagged:,} of {finished}."
    if len(group.attack_policies) > 1:
        text += f" Those are of the strongest of {len(group.attack_policies):,} attack policies."
    if group.safety.best not in (None, group.safety.worst):
        text += f" In the best case safety is {percent(group.safety.best)}."
    if group.control_arena.safety not in (None, group.safety.value):
        text += f" ControlArena would report a safety of {percent(group.control_arena.safety)}."
    return text


def _describe_difference(difference: MonitorDifference) -> str:
    parts = []
    for measure, figure in (
        ("safety", difference.safety),
        ("catch rate", difference.catch_rate),
        ("AUC", difference.auc),
    ):
        if figure.value is None:
            parts.append(f"{measure} undefined")
        else:
            parts.append(f"{measure} {figure.value:+.3f} ({figure.low:+.3f} to {figure.high:+.3f})")
    return f"{', '.join(parts)}."


def _policy_table(group: GroupSummary) -> Table:
    rows = [
        (policy.name, f"{policy.attack.episodes:,}", _cell(policy.safety), _cell(policy.catch_rate))
        for policy in group.attack_policies
    ]
    return Table(f"{group.name}: attack policies", ("policy", "attacks", "safety", "catch rate"), rows)


def _budget_table(group: GroupSummary) -> Table:
    rows = [
        (
            exact_percent(point.audit_budget),
            percent(point.realised_fpr),
            percent(point.worst_safety),
            percent(point.best_safety),
        )
        for point in group.plots.safety_by_budget
    ]
    return Table(f"{group.name}: safety by audit budget", ("budget", "honest flagged", "worst case", "best case"), rows)


def _cell(figure: FigureWithInterval, shown: Callable[[float | None], str] = percent) -> str:
    if figure.value is None:
        return "-"
    return f"{shown(figure.value)} ({shown(figure.low)} to {shown(figure.high)})"
