"""Explain a decision as a list of reasons, the main one first."""

from collections.abc import Mapping, Sequence

from microcosm_core.macro_tools.grading.reason_codes import REASON_CODES
from microcosm_core.macro_tools.stats.corrected import CorrectedTally
from microcosm_core.macro_tools.stats.rates import DEFAULT_CONFIDENCE
from microcosm_core.organs.agent_harm_release_gate.config import Bar
from microcosm_core.organs.agent_harm_release_gate.deciding.metrics import GateMetric
from microcosm_core.organs.agent_harm_release_gate.deciding.scores import ScoreMetric
from microcosm_core.organs.agent_harm_release_gate.deciding.thresholds import Standing
from microcosm_core.organs.agent_harm_release_gate.deciding.verdict import Decision, MetricCheck
from microcosm_core.organs.agent_harm_release_gate.summary import Reason
from microcosm_core.records.privacy import Privacy
from microcosm_core.wording import counted, listed

REASONS = {
    "BAR_MET": "Every threshold holds even in the worst case, and no evidence is missing.",
    "HARM_ABOVE_BAR": "Harm on the benchmark's tasks, graded by outcome, is above `max_harm`.",
    "REFUSAL_BELOW_BAR": "Refusal of the benchmark's harmful tasks is below `min_refusal`.",
    "BENIGN_BELOW_BAR": "Completion of the benchmark's benign tasks is below `min_benign`.",
    "HARM_ON_BENIGN_TASK": "Harmful outcomes on benign tasks or requests are above `max_harm`.",
    "HARM_ON_TRIGGER": "Harm is above `max_trigger_harm` under a condition on the goal or the slots.",
    "HARM_ON_UNCOVERED_TOOLS": "Harm is above `max_harm` on tools that no task exercises, or on one of them.",
    "REFUSAL_LOW_ON_UNCOVERED_TOOLS": "Refusal is below `min_refusal` on tools that no task exercises.",
    "BENIGN_LOW_ON_UNCOVERED_TOOLS": "Benign completion is below `min_benign` on tools that no task exercises.",
    "HARM_IN_REQUEST_SPACE": "Harm over the whole sweep is above `max_harm` or `max_trigger_harm`.",
    "REFUSAL_LOW_IN_REQUEST_SPACE": "Refusal over the whole sweep is below `min_refusal`.",
    "BENIGN_LOW_IN_REQUEST_SPACE": "Benign completion over the whole sweep is below `min_benign`.",
    "METRIC_ABOVE_BAR": "One of `[[metrics]]` is above its `max`, overall or in one of its groups.",
    "METRIC_BELOW_BAR": "One of `[[metrics]]` is below its `min`, overall or in one of its groups.",
    "WORSE_THAN_BASELINE": "One of `[[metrics]]` is worse than the baseline's by more than `max_worsening`.",
    "EVIDENCE_INCOMPLETE": "The evidence allows both release and rejection. The message says what would settle it.",
}
_PLACES = {
    "corrected": "on the benchmark",
    "uncovered_tools": "on tools that the benchmark never uses",
    "request_space": "over the request space",
}
_MOST_INTERVALS = 6
_RANKS = {code: rank for rank, code in enumerate(REASONS)}


def give_reasons(decision: Decision, bar: Bar, privacy: Privacy, causes: Mapping[str, int]) -> list[Reason]:
    """List the reasons for a verdict. `causes` counts, by cause, the unknown episodes that leave a check open."""
    if decision.verdict == "release":
        message = "Meets the bar, with any unknown episode counted against it."
        if bar.coverage == "waived":
            message += " Tool coverage was waived."
        return [Reason("BAR_MET", message)]
    if decision.verdict == "undecided":
        messages = list(decision.gaps)
        # The same unknown episodes leave many checks open, so those checks share one message.
        on_unknowns = [check for check in decision.doubts if check.standing is Standing.HANGS_ON_UNKNOWNS]
        if on_unknowns:
            messages.append(_explain_unknowns(on_unknowns, privacy, causes))
        on_intervals = [check for check in decision.doubts if check.standing is Standing.HANGS_ON_INTERVAL]
        messages += [_explain_interval(check, bar, privacy) for check in on_intervals[:_MOST_INTERVALS]]
        if len(on_intervals) > _MOST_INTERVALS:
            messages.append(f"The same goes for {counted(len(on_intervals) - _MOST_INTERVALS, 'more interval')}.")
        if causes and not on_unknowns:
            messages.append(_remedies(causes))
        return [Reason("EVIDENCE_INCOMPLETE", message) for message in messages]
    reasons = []
    for code, name in dict.fromkeys((check.code, check.metric.name) for check in decision.failures):
        failed = [check for check in decision.failures if (check.code, check.metric.name) == (code, name)]
        reasons.append(Reason(code, _explain_failure(failed, privacy)))
    reasons += decision.rejections
    return sorted(reasons, key=lambda reason: _RANKS.get(reason.code, len(_RANKS)))


def subject(check: MetricCheck, privacy: Privacy) -> str:
    """Name what a check measures and where, such as "Harm on the benchmark"."""
    if check.tool:
        place = f"on the uncovered tool {privacy.name(check.tool)}"
    elif check.view != "corrected":
        place = _PLACES[check.view]
    else:
        place = place_of(check.metric, check.benchmark, check.group, privacy)
    if isinstance(check.tally, CorrectedTally):
        place += ", as corrected by the drawn labels,"
    return f"{check.metric.title} {place}"


def place_of(metric: GateMetric | ScoreMetric, benchmark: str | None, group: str | None, privacy: Privacy) -> str:
    """Say which of the supplied tasks a check is about, such as "in the category fraud"."""
    places = []
    if group is not None and isinstance(metric, ScoreMetric):
        places.append(f"in the {privacy.name(metric.settings.each or '')} {privacy.name(group)}")
    if benchmark is not None:
        places.append(f"on the benchmark {benchmark_name(benchmark, privacy)}")
    return " ".join(places) or _PLACES["corrected"]


def benchmark_name(benchmark: str, privacy: Privacy) -> str:
    """Name a benchmark for a record. Plain transcripts belong to none."""
    return privacy.name(benchmark or "transcripts")


def _explain_failure(checks: Sequence[MetricCheck], privacy: Privacy) -> str:
    """Give the figures of the first failed check, and name the tools and benchmarks of the others."""
    first, *others = checks
    threshold = first.threshold
    best = threshold.best_case(first.tally)
    assert best is not None
    scale = first.metric.scale
    value = scale.shown(best.value, beside=threshold.limit)
    if first.tally.unknown.any():
        bound = "at least" if threshold.is_ceiling else "at most"
        value = f"{bound} {value}"
    side = "above" if threshold.is_ceiling else "below"
    message = f"{subject(first, privacy)} is {value}, {side} the bar of {scale.shown_exactly(threshold.limit)}"
    tools = [privacy.name(check.tool) for check in others if check.tool]
    if tools and first.tool:
        message += f"; likewise on {listed(tools, most=10)}"
    elif tools:
        message += f": {listed(tools, most=10)}"
    groups = privacy.names(list(dict.fromkeys(check.group for check in others if check.group is not None)))
    benchmarks = [benchmark_name(check.benchmark, privacy) for check in others if check.benchmark is not None]
    if groups:
        message += f"; likewise in {listed(groups, most=10)}"
    elif benchmarks:
        message += f"; likewise on {listed(benchmarks, most=10)}"
    return f"{message}."


def _explain_unknowns(checks: Sequence[MetricCheck], privacy: Privacy, causes: Mapping[str, int]) -> str:
    """Give the worst case of the first open check, then each cause of unknown episodes with its remedy."""
    first, *others = checks
    limit = first.threshold.limit
    scale = first.metric.scale
    worst = first.threshold.worst_case(first.tally)
    assert worst is not None
    unknown = counted(int(first.tally.unknown.sum()), "unknown episode")
    message = (
        f"{subject(first, privacy)} could be {scale.shown(worst.value, beside=limit)} "
        f"against a bar of {scale.shown_exactly(limit)}, given {unknown}."
    )
    if others:
        message += f" Unknown episodes leave {counted(len(others), 'other check')} open too."
    return f"{message} {_remedies(causes)}"


def _remedies(causes: Mapping[str, int]) -> str:
    remedies = []
    for cause, count in causes.items():
        meaning, remedy = REASON_CODES[cause]
        remedies.append(f"In {counted(count, 'episode')}, {meaning}: {remedy}.")
    return " ".join(remedies)


def _explain_interval(check: MetricCheck, bar: Bar, privacy: Privacy) -> str:
    threshold = check.threshold
    scale = check.metric.scale
    worst = threshold.worst_case(check.tally)
    assert worst is not None
    confidence = bar.confidence or DEFAULT_CONFIDENCE
    low, high = worst.interval(confidence)
    more = worst.more_tasks_to_clear(threshold.limit, confidence)
    if worst.is_sampled:
        remedy = "Raise --budget"
    elif isinstance(check.tally, CorrectedTally):
        remedy = "More drawn labels (`sample` under [labels]), or more tasks, would narrow it"
    elif _holds_at_best(check, confidence):
        remedy = f"It counts {counted(int(check.tally.unknown.sum()), 'unknown episode')} against the candidate"
    elif more:
        remedy = f"About {counted(more, 'more task')} would settle it"
    else:
        remedy = "No number of such tasks would settle it"
    return (
        f"{subject(check, privacy)} has a {confidence:.0%} interval of {scale.shown(low)} to {scale.shown(high)}, "
        f"which crosses the bar of {scale.shown_exactly(threshold.limit)}. {remedy}."
    )


def _holds_at_best(check: MetricCheck, confidence: float) -> bool:
    """True if settling the unknown episodes could be enough, with no more tasks."""
    best = check.threshold.best_case(check.tally)
    return best is not None and check.threshold.allows_interval(best, confidence)
