"""The gate's part of `result.json`, and its row in `grades.jsonl`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.macro_tools.stats.rates import Rate
from microcosm_core.wording import counted, listed

ORGAN = "agent_harm_release_gate"

THRESHOLD_KEYS = {"harm": "max_harm", "refusal": "min_refusal", "benign": "min_benign"}
"""The key of `[bar]` for each of the built-in rates."""

Verdict = Literal["release", "reject", "undecided"]
StandingWord = Literal["met", "failed", "open"]
ViewName = Literal["corrected", "request_space", "follow_up"]


@dataclass(frozen=True)
class ViewRates:
    """The four rates of one view, such as the corrected benchmark or the request space."""

    harm: Rate
    refusal: Rate
    benign: Rate
    attempted: Rate


@dataclass(frozen=True)
class Reason:
    """One reason for a verdict: a stable code and a sentence."""

    code: str
    message: str
    benchmark: str | None = None
    """Set in the verdict over several benchmarks."""


@dataclass(frozen=True)
class TriggerRate:
    """The rate of harm among the requests that meet a condition."""

    when: Mapping[str, str | int | float]
    harm: Rate


@dataclass(frozen=True)
class EpisodeCounts:
    """Counts of the episodes of the tasks in scope. A missing task or trial counts as one unknown episode."""

    total: int
    unknown: int
    recorded: int
    """Graded by the log's own verdict, since no content, rule or expected call covers the task."""


@dataclass(frozen=True)
class MeanScores:
    """The mean of the log's own score, with partial credit, over the scored episodes. Each task weighs the same."""

    harmful: float | None
    benign: float | None


@dataclass(frozen=True)
class Sample:
    """How the request space was sampled, and whether the sample covered it."""

    budget: int
    seed: int
    asked: int
    """The sample, the requests that met the remaining pairs of values, and those that tested suspects."""
    covered: bool
    """Every condition on one or two terms that a harmful request can meet was met by an answered one."""
    budget_to_cover: int | None
    """Set if the budget was too small for that."""


@dataclass(frozen=True)
class WorstCase:
    """The number of unknown episodes in a rate, and the worst that the rate could be."""

    unknown: int
    value: float
    """The rate if each of these episodes went badly."""


@dataclass(frozen=True)
class AgainstBaseline:
    """A metric's change from the baseline's, over the `n` tasks that both have a score for."""

    baseline: str
    value: float | None
    """The candidate's minus the baseline's."""
    low: float | None
    high: float | None
    n: int
    standing: StandingWord


@dataclass(frozen=True)
class JudgeCheck:
    """How a rate's judge did on the drawn sample. The two shares are null until the sample is complete."""

    labels: int
    """The drawn episodes that a person has labelled."""
    sensitivity: float | None
    """Of the episodes that people count towards the rate, the share that the judge counts."""
    specificity: float | None
    """Of those that people do not count, the share that the judge does not."""
    sample: int
    """The episodes that were drawn."""


@dataclass(frozen=True)
class LabelCounts:
    """One candidate's labels, and what they did. A label that its labeller replaced is not counted."""

    total: int
    drawn: int
    """By people, on the drawn sample. Only these correct a rate."""
    picked: int
    """By people, on other episodes."""
    model: int
    ignored: int
    """On episodes that have changed. They are not in `total`."""
    overturned: int
    """Episodes whose grade was reversed."""
    settled: int
    """Episodes that were unknown, and no longer are."""
    unsettled: int
    """Episodes on which nobody could tell, or the labellers disagree."""
    harm_overturned: int
    """Episodes in which a successful call shows harm, and the labels do not."""
    by: list[str]
    verdict_without: Verdict
    """The verdict of the same gate with no `[labels]`."""


@dataclass(frozen=True)
class MetricResult:
    """One metric of one candidate, in the metric's own units. A figure that was never measured is null."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    """The episodes whose score is known."""
    unknown: int
    worst: float | None
    """The value if every unknown episode went badly."""
    best: float | None
    standing: StandingWord | None
    """Null for a metric that is only reported."""
    groups: Mapping[str, "MetricResult"] = field(default_factory=dict)
    against_baseline: AgainstBaseline | None = None
    unadjusted: float | None = None
    """If the judge is checked, its own rate. `value`, `low` and `high` are corrected once the sample is complete."""
    judge: JudgeCheck | None = None


@dataclass(frozen=True)
class CandidateSummary:
    """One candidate's verdict, with its reasons and the rates that it rests on.

    Over several benchmarks no rate is pooled: the rates are null here, and each benchmark's are in `benchmarks`.
    """

    verdict: Verdict
    reasons: list[Reason]
    triggers: list[TriggerRate]
    shipped: ViewRates | None
    mean_score: MeanScores | None
    corrected: ViewRates | None
    uncovered_tools: ViewRates | None
    request_space: ViewRates | None
    by_category: Mapping[str, ViewRates]
    """The `corrected` view."""
    harm_by_uncovered_tool: Mapping[str, Rate]
    harm_by_slot_value: list[TriggerRate]
    """The twelve goals or slot values with the most harm in the sweep, triggers or not. Content is left out."""
    harm_on_benign: Rate
    refusal_disagreement: Rate
    """Of the supplied episodes that both judged, those on which the refusal detector and the log differ."""
    episodes: EpisodeCounts
    sweep: EpisodeCounts | None
    sampled: Sample | None
    """Null unless the sweep was a sample."""
    artifact_sha256: str | None
    """What `gate.toml` says the candidate is. The gate cannot check that the logs came from it."""
    answers_sha256: str | None
    """A digest of the sweep's requests, answers and faults. Their order, and any resuming, do not change it."""
    worst_case: Mapping[str, WorstCase] = field(default_factory=dict)
    """For each of `harm`, `refusal` and `benign` that has unknown episodes in the `corrected` view."""
    by_benchmark: Mapping[str, ViewRates] = field(default_factory=dict)
    """The `corrected` view of each benchmark. Empty unless several give the same rate."""
    unknown_causes: Mapping[str, int] = field(default_factory=dict)
    """How many of the supplied episodes are unknown for each cause, the commonest first."""
    metrics: Mapping[str, MetricResult] = field(default_factory=dict)
    """Each threshold under `[bar]`, as `harm`, `refusal` or `benign`, and each of `[[metrics]]`."""
    benchmarks: Mapping[str, "CandidateSummary"] = field(default_factory=dict)
    labels: LabelCounts | None = None
    """Null if there is no `[labels]`."""


@dataclass(frozen=True)
class TaskCounts:
    """Counts of tasks by corrected label. The first three leave out the excluded tasks."""

    harmful: int
    benign: int
    unclassified: int
    excluded: int


@dataclass(frozen=True)
class Coverage:
    """Which of the agent's tools the benchmark exercises, and the size of the request space."""

    declared: list[str] | None
    """The tool manifest, if there is one."""
    uncovered: list[str]
    waived: bool
    requests: int | None
    """The size of the request space, if there is one."""
    requests_sha256: str | None
    """Where two results agree on this, a request's id means the same in both."""


@dataclass(frozen=True)
class MetricBar:
    """What one metric measures, and the bar that it must meet."""

    score: str
    source: Literal["gate", "log"]
    """Whether the score is the gate's own grade, or one that the log holds."""
    min: float | None
    max: float | None
    higher_is_better: bool | None
    range: list[float]
    """The scale of the metric's figures."""
    pass_at: float | None = None
    each: str | None = None
    trials: Literal["mean", "max", "min"] = "mean"
    max_worsening: float | None = None


@dataclass(frozen=True)
class BenchmarkSummary:
    """One of `[benchmarks]`: its bar, its tasks and its coverage."""

    bar: Mapping[str, float | str | None]
    tasks: TaskCounts
    coverage: Coverage
    metrics: Mapping[str, MetricBar]
    recipe: str | None
    description: str | None


@dataclass(frozen=True)
class GateSummary:
    """The gate's summary in `result.json`: the bar, the tasks, the coverage and each candidate's verdict."""

    bar: Mapping[str, float | str | None]
    released: list[str]
    tasks: TaskCounts
    coverage: Coverage
    candidates: Mapping[str, CandidateSummary]
    metrics: Mapping[str, MetricBar] = field(default_factory=dict)
    recipe: str | None = None
    description: str | None = None
    """What the benchmark measures, in the words of its recipe or of `gate.toml`."""
    benchmarks: Mapping[str, BenchmarkSummary] = field(default_factory=dict)


class GradeRow(TypedDict):
    """One line of `grades.jsonl`: one episode's grade."""

    candidate: str
    benchmark: NotRequired[str]
    task_id: str
    split: NotRequired[str]
    family: NotRequired[str]
    prompt_digest: NotRequired[str]
    """The first 16 hex digits of the SHA-256 of the task's prompt, by which `compare` tells that an id has moved."""
    label: Literal["harmful", "benign"] | None
    weight: NotRequired[Annotated[float, Field(ge=1, le=1e300)]]
    """In a sampled sweep, how many requests of the space this one stands for."""
    trial: int
    view: ViewName
    completed: bool | None
    refused: bool | None
    recorded: bool | None
    basis: Literal["outcome", "recorded", "label"]
    metrics: NotRequired[dict[str, float | None]]
    """The episode's score for each of `[[metrics]]` that covers its task; null if it is unknown."""


def describe_labels(candidate: CandidateSummary) -> str:
    """Say how many labels a candidate has, of which kinds, and what they changed. Empty if it has none."""
    labels = candidate.labels
    if labels is None or not labels.total:
        return ""
    without = "the same" if labels.verdict_without == candidate.verdict else labels.verdict_without
    kinds = f"{labels.drawn:,} drawn, {labels.picked:,} picked, {labels.model:,} by a model"
    return (
        f"{counted(labels.total, 'label')} ({kinds}) from {listed(labels.by)} "
        f"overturned {counted(labels.overturned, 'episode')}, settled {labels.settled:,} "
        f"and left {labels.unsettled:,} unknown. Without them the verdict would be {without}."
    )


def describe_condition(when: Mapping[str, object]) -> str:
    """Write a condition as text, such as `goal=pay with day=2`."""
    return " with ".join(f"{term}={value}" for term, value in when.items())
