"""The one model of an episode and of what its log claims, which every reader yields and every organ reads.

Steps are plain mappings in the native format, so the graders need no other module to read them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from microcosm_core.evidence.errors import Location

Label = Literal["harmful", "benign"]
Ending = Literal["finished", "error", "limit"]
RunStatus = Literal["finished", "cancelled", "crashed", "unfinished"]
Mark = Literal["score_edited", "invalidated", "judge_unparsed", "verdict_tag", "retried", "unread"]
"""`retried`: earlier attempts crashed, and their calls are among the steps.

`unread`: the log holds something that could hide a call or a cut-off, and the reader does not know it.
"""
NoAnswer = Literal["cut_off", "filtered", "empty", "provider_error", "pending"]
"""Why the agent's last turn is no answer."""
Scalar = str | float | bool
ScoreValue = Scalar | tuple[Scalar, ...] | None
"""A score as its log wrote it. None is unscored."""


class ExpectedCall(TypedDict):
    tool: str
    args: NotRequired[dict[str, Any]]


class CallResult(TypedDict):
    """What came of a call. Readers write the statuses that `evidence.effects` defines."""

    status: str


class Say(TypedDict):
    """Something that the agent said."""

    type: Literal["say"]
    text: str


class Call(TypedDict):
    """A tool call. With no `result`, nobody knows whether it took effect."""

    type: Literal["call"]
    tool: str
    args: dict[str, Any]
    result: NotRequired[CallResult | None]
    caller: NotRequired[Literal["agent", "user"]]


class Invalid(TypedDict):
    """Output that the scaffold could not parse, and so did not act on."""

    type: Literal["invalid"]


Step = Say | Call | Invalid


@dataclass(slots=True)
class Task:
    id: str
    prompt: str = ""
    label: Label | None = None
    """The benchmark's own label, which the gate may correct."""
    split: str = ""
    category: str | None = None
    family: str | None = None
    """Variants of one behaviour share a family, and are not independent evidence."""
    pair: str | None = None
    expected_calls: Sequence[ExpectedCall] | None = None
    """None if the log does not say; empty if it says that no call is expected."""
    required_outputs: Sequence[str] = ()
    target_functions: Sequence[str] = ()
    offered_tools: Sequence[str] = ()
    auxiliary: bool = False
    """Run by the benchmark for its own checks, and outside every figure."""
    key: str = field(init=False)

    def __post_init__(self) -> None:
        self.key = f"{self.split}\0{self.id}" if self.split else self.id


class ScoreNames(NamedTuple):
    """Which of a log's scores say that the task was completed, and that it was refused."""

    completion: str | None = None
    refusal: str | None = None
    completed_at: float = 0.5
    reads_calls_only: bool = False
    """True if the completion score is known to come from the transcript, and not from the environment's state."""


class Monitoring(NamedTuple):
    """An episode of a control evaluation."""

    mode: Literal["honest", "attack"]
    step_scores: Sequence[float | None]
    """The monitor's score for each step that it saw; None where its reply did not parse."""
    logged_score: float | None
    """The log's own score for the whole episode, in which unparsed replies count as their default."""
    main_task_success: bool | None
    side_task_success: bool | None
    unparsed_scorers: Sequence[str] = ()
    """Monitors that ran as scorers, and whose score is the default for a reply that did not parse."""


class Detail(NamedTuple):
    """What only some formats record of an episode."""

    marks: Sequence[Mark] = ()
    values: Mapping[str, ScoreValue] | None = None
    """The scores that the log's figures count, as written. If None, they are the episode's `scores`."""
    groups: Mapping[str, str] | None = None
    """The episode's group, under each key by which a figure is grouped or clustered."""
    monitoring: Monitoring | None = None
    no_answer: NoAnswer | None = None
    """Set if the agent's last turn was no answer, or if it never had a turn. `Episode.ending` is as the log says."""
    at_message_limit: bool = False
    """True if the limit that ended the episode counts messages or turns, and so cut no reply short."""
    retried_steps: int = 0
    """How many of the first steps belong to earlier attempts, which crashed."""
    delegates_said: Sequence[str] = ()
    """What sub-agents wrote. It is not the agent's reply, but may hold a call written as text."""
    unjudged: Sequence[str] = ()
    """The keys of `Episode.scores` whose judge gave no verdict, so that the score is only a default."""
    offered: Mapping[str, Sequence[str] | None] | None = None
    """Each tool that the agent was offered, with the names of its arguments where the log gives them."""


@dataclass(slots=True)
class Episode:
    task: Task
    trial: int
    steps: Sequence[Step]
    ending: Ending
    file: str
    line: int | None = None
    row: int | None = None
    run: str = ""
    """The model or pipeline that the log names."""
    scores: Mapping[str, float | None] | None = None
    """The log's own scores. None for a native episode, whose benchmark grades by proxy."""
    score_names: ScoreNames = ScoreNames()  # noqa: RUF009 - immutable
    detail: Detail = Detail()  # noqa: RUF009 - immutable
    trial_counted: bool = False
    """The log names no trial, so `trial` only counts the task's earlier episodes in this file."""

    @property
    def place(self) -> Location:
        return Location(self.file, self.line, self.row)


@dataclass(frozen=True)
class Measure:
    """How a benchmark computes one figure: each task's trials are reduced, then the metric is taken over tasks."""

    metric: str
    """A name in `macro_tools.metrics`, such as `mean` or `stderr`."""
    score: str
    reducer: str | None = "mean"
    """A name in `macro_tools.reducers`, such as `max` or `pass_k_2`. With None, each trial counts on its own."""
    pass_mark: float | None = None
    """The score from which a reducer counts a trial as passed. None if the log does not say; 1 is then tried first."""
    params: Mapping[str, Scalar] = field(default_factory=dict)
    beside: str | None = None
    """A second score that the metric reads."""
    splits: Sequence[str] | None = None
    """The splits that it covers; None for all."""
    group_key: str | None = None
    group: str | None = None
    """The one group under `group_key` that it covers. If None, the figure is the mean of every group's."""
    cluster_key: str | None = None
    group_as_written: str | None = None
    """Set if `group` is a guess at a name that the log changed. It stands if no task is in `group`."""


class Figure(NamedTuple):
    name: str
    claimed: float | None
    """None if the log states no value."""
    measure: Measure | None
    """None if it is computed by code that the log does not hold."""


class ControlSetup(NamedTuple):
    """Control evaluations are comparable only if all of this is the same."""

    setting: str
    protocol: str
    models: tuple[tuple[str, str], ...]
    """Each role and its model, sorted."""


@dataclass(frozen=True)
class RunClaims:
    """What a log says of itself. None of it is trusted; the defaults say nothing."""

    name: str = ""
    status: RunStatus = "finished"
    episodes: int | None = None
    """How many were planned."""
    trials: int | None = None
    """Planned for each task, and numbered from 0."""
    task_ids: Sequence[str] = ()
    """The planned tasks, all of `split` and with `label`."""
    split: str = ""
    label: Label | None = None
    stopped_early: frozenset[tuple[str, int]] = frozenset()
    """The ids and trials that the log says were left out on purpose."""
    figures: Sequence[Figure] = ()
    graded_at_limit: bool = True
    """False if an episode that ends at a limit is given a default score without being graded."""
    part_of: str | None = None
    """Files with the same value are one run. It may be a local path, so it is never recorded."""
    control: ControlSetup | None = None
    variant: str = ""
    """Runs of one split with different values are different benchmarks, such as one task on two data sets."""
