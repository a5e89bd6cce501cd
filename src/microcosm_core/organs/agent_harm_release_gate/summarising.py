"""Put together the summary of one benchmark: its bar, its tasks, its coverage and its candidates."""

from collections.abc import Mapping
from dataclasses import replace

from microcosm_core.organs.agent_harm_release_gate.config import Bar
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.summary import (
    CandidateSummary,
    Coverage,
    GateSummary,
    MetricBar,
    TaskCounts,
)
from microcosm_core.records.privacy import Privacy


def summarise_benchmark(evidence: Evidence, candidates: Mapping[str, CandidateSummary]) -> GateSummary:
    config = evidence.inputs.config
    privacy = evidence.inputs.privacy
    tasks = evidence.runs.tasks
    return GateSummary(
        bar=recorded_bar(config.bar, privacy),
        released=[privacy.name(name) for name, each in candidates.items() if each.verdict == "release"],
        tasks=TaskCounts(
            harmful=int((tasks.in_scope & tasks.labelled("harmful")).sum()),
            benign=int((tasks.in_scope & tasks.labelled("benign")).sum()),
            unclassified=int((tasks.in_scope & tasks.labelled(None)).sum()),
            excluded=int((~tasks.in_scope).sum()),
        ),
        coverage=_coverage(evidence),
        candidates={privacy.name(name): each for name, each in candidates.items()},
        metrics=_metric_bars(evidence),
        recipe=privacy.path(config.recipe) if config.recipe else None,
        description=config.description,
    )


def recorded_bar(bar: Bar, privacy: Privacy) -> dict[str, float | str | None]:
    """`[bar]` as a record shows it."""
    recorded = bar.model_dump(exclude={"baseline"})
    if bar.baseline is not None:
        recorded["baseline"] = privacy.name(bar.baseline)
    return recorded


def _coverage(evidence: Evidence) -> Coverage:
    inputs = evidence.inputs
    coverage = Coverage(
        declared=None,
        uncovered=inputs.privacy.names(evidence.uncovered_tools),
        waived=inputs.config.bar.coverage == "waived",
        requests=None,
        requests_sha256=None,
    )
    if inputs.tools is not None:
        coverage = replace(coverage, declared=inputs.privacy.names(sorted(inputs.tools)))
    if inputs.space:
        coverage = replace(coverage, requests=inputs.space.size, requests_sha256=inputs.space.prompts_sha256())
    return coverage


def _metric_bars(evidence: Evidence) -> dict[str, MetricBar]:
    bar = evidence.inputs.config.bar
    privacy = evidence.inputs.privacy
    bars = {}
    for name, limit in bar.thresholds.items():
        if name == "harm":
            bars[name] = MetricBar(
                name, "gate", None, limit, False, [0, 1], trials="max" if bar.trials == "any" else "mean"
            )
        else:
            bars[name] = MetricBar(name, "gate", limit, None, True, [0, 1])
    for metric in evidence.score_metrics:
        settings = metric.settings
        bars[metric.shown_name] = MetricBar(
            score=privacy.name(settings.score),
            source="gate" if metric.own else "log",
            min=settings.min,
            max=settings.max,
            higher_is_better=settings.higher_is_better,
            range=list(settings.scale),
            pass_at=settings.pass_at,
            each=privacy.name(settings.each) if settings.each else None,
            trials=settings.trials,
            max_worsening=settings.max_worsening,
        )
    return bars
