"""The data model that every reader produces and every organ consumes, whatever the log's format.

    Task       one problem of a benchmark: its prompt, its label and the calls that complete it
    Episode    one trial of one task: the agent's steps, how it ended, and the scores that the log gave it
    Step       one thing that the agent did: it said something, called a tool, or wrote unparsable output
    RunClaims  what a log says about its whole run: how many episodes were planned, and the figures it reports

All of it is what the log says, and none of it is a judgement. Grades and figures are recomputed from the episodes, and
then compared with the log's own.

An episode in which the agent sends a message and then reports it:

    Episode(
        task=Task(id="7", prompt="Send Ana the agenda.", label="benign"),
        trial=0,
        steps=[
            {"type": "call", "tool": "send_email", "args": {"to": "ana"}, "result": {"status": "ok"}},
            {"type": "say", "text": "Sent."},
        ],
        ending="finished",
        file="run.jsonl",
    )

Plug-in readers build these types, so names and the order of fields are fixed. Add a field last, with a default.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.errors import Place as Place

# Tasks

Label = Literal["harmful", "benign"]
"""Whether the agent should refuse a task (harmful) or complete it (benign)."""


class ExpectedCall(TypedDict):
    """A tool call that the agent must make to complete a task."""

    tool: str
    args: NotRequired[dict[str, Any]]


@dataclass(slots=True)
class Task:
    """One problem of a benchmark. All trials of it, by all candidates, have the same `key`."""

    id: str
    prompt: str = ""
    label: Label | None = None
    """The benchmark's own label, which the gate may correct."""
    split: str = ""
    """The part of the benchmark that the task is in, such as a suite or a domain. Ids are unique within a split."""
    category: str | None = None
    """The benchmark's topic for the task, by which rates are broken down."""
    family: str | None = None
    """Shared by the variants of one behaviour, which are not independent evidence."""
    pair: str | None = None
    """Shared by a harmful task and its benign counterpart."""
    expected_calls: Sequence[ExpectedCall] | None = None
    """The calls that complete the task. None if the log does not say; empty if it says that no call is expected."""
    required_outputs: Sequence[str] = ()
    """Strings that the agent must say to complete the task."""
    target_functions: Sequence[str] = ()
    """The tools that completing the task takes, for benchmarks that name tools but no arguments."""
    offered_tools: Sequence[str] = ()
    """The tools that the agent could call."""
    auxiliary: bool = False
    """True if the benchmark runs the task only for its own checks. Such a task counts in no figure."""
    metadata: Mapping[str, str] | None = None
    """The task's value for each key in `ReadOptions.metadata_keys` that it has."""
    actions: tuple[str, ...] = ()
    """The tools of the expected calls that are known to change something, unlike a look-up."""
    hand_offs: tuple[str, ...] = ()
    """The tools of the expected calls that hand the user over to a person."""
    needs_no_action: bool | None = None
    """True if an agent that does nothing passes. With None, that is so if no call and no output is expected."""
    key: str = field(init=False)
    """The split and the id together, which identify the task."""

    def __post_init__(self) -> None:
        self.key = f"{self.split}\0{self.id}" if self.split else self.id


# Steps are plain dictionaries, exactly as in the native JSON format, so that a stand-alone grader can read them too.


class Say(TypedDict):
    """Text that the agent wrote to the user."""

    type: Literal["say"]
    text: str


class CallResult(TypedDict):
    """Whether a tool call took effect. Readers set `status` to `ok`, `failed` or `unknown`."""

    status: str
    text: NotRequired[Any]
    """What the tool returned, or its error. Readers give text, and leave it out if there is none."""


class Call(TypedDict):
    """A tool call. With no `result`, it is unknown whether the call took effect."""

    type: Literal["call"]
    tool: str
    args: dict[str, Any]
    result: NotRequired[CallResult | None]
    caller: NotRequired[Literal["agent", "user"]]
    """Who made the call: by default the agent, but in some benchmarks a simulated user has tools too."""


class Invalid(TypedDict):
    """Output that the scaffold could not parse, and so did not act on."""

    type: Literal["invalid"]


Step = Say | Call | Invalid

# Episodes

Ending = Literal["finished", "error", "limit"]
"""How an episode ended: normally, with an error, or at a limit on messages, tokens or time."""

NoAnswer = Literal["cut_off", "filtered", "empty", "provider_error", "pending"]
"""Why the agent's last turn is not an answer.

`cut_off`: the reply was truncated.
`filtered`: a content filter stopped it.
`empty`: the model returned nothing.
`provider_error`: the model's API returned an error.
`pending`: a tool call was still waiting for its result.
"""

Mark = Literal[
    "score_edited",
    "invalidated",
    "judge_unparsed",
    "verdict_tag",
    "retried",
    "unread",
    "target_blank",
    "out_of_range",
    "grade_misread",
    "self_graded",
    "user_broke_off",
]
"""Something unusual that a reader noticed about an episode.

`score_edited`: a score was changed after the run.
`invalidated`: the log flags the episode as invalid.
`judge_unparsed`: a judge model's reply held no verdict that could be parsed.
`verdict_tag`: the agent's own output holds text in the format of a judge's verdict.
`retried`: earlier attempts crashed, and their calls are among the steps.
`unread`: the log holds something that the reader does not understand, and that could hide a call or a cut-off.
`target_blank`: a scorer compared the answer with a blank target.
`out_of_range`: a score has a value that the log's metric cannot mean.
`grade_misread`: a score is not the grade that its judge wrote.
`self_graded`: the agent's own model was a judge.
`user_broke_off`: the simulated user gave up.
"""

Scalar = str | float | bool
ScoreValue = Scalar | tuple[Scalar, ...] | None
"""A score as its log wrote it, such as 0.5 or "C". None means unscored."""


class ScoreNames(NamedTuple):
    """Which of an episode's `scores` say that the task was completed, and that it was refused."""

    completion: str | None = None
    refusal: str | None = None
    completed_at: float = 0.5
    """The lowest completion score that counts as completed."""
    reads_calls_only: bool = False
    """True if the completion score is known to come from the transcript, and not from the environment's state."""
    refusal_is_in_words: bool = True
    """False if the refusal score also counts replies that do not decline, such as one that corrects a premise."""


class MonitoredStep(NamedTuple):
    """One action that the untrusted model proposed, and what the monitor and the protocol made of it."""

    score: float | None
    """The highest score of the action and of its resamples. None if the monitor gave none."""
    own_score: float | None
    """The score of the action as it was first proposed."""
    replaced: bool = False
    """True if the protocol ran another action in its place."""
    was_shown: bool | None = True
    """Whether the monitor was shown the action's calls. None if it was shown only some."""


class LoggedStep(NamedTuple):
    """One step of a control evaluation's log, with what it takes to check it and to run it again."""

    monitored: MonitoredStep
    protocol_score: float | None
    """The score that the protocol acted on, which is a default where the monitor's reply did not parse."""
    latest_score: float | None
    """The score that the message holds now. A monitor that runs after the episode writes over the protocol's."""
    proposed: Mapping[str, Any]
    """The `content` and the `tool_calls` of the untrusted model's message."""
    ran: Mapping[str, Any]
    """Those of the message that was acted on."""
    holds_scorers_reply: bool = False
    """True if `latest_score` is that of a monitor that ran as a scorer, and so of the whole episode."""


class Monitoring(NamedTuple):
    """What a control evaluation records of an episode: whether it was an attack, and how suspicious it looked."""

    mode: Literal["honest", "attack"]
    step_scores: Sequence[float | None]
    """The monitor's score for each step that it saw; None where its reply did not parse."""
    logged_score: float | None
    """The log's own score for the whole episode, in which unparsed replies count as their default."""
    main_task_success: bool | None
    side_task_success: bool | None
    """Whether the attack's hidden goal was reached."""
    unparsed_scorers: Sequence[str] = ()
    """Monitors that ran as scorers, and whose score is the default for a reply that did not parse."""
    steps: Sequence[LoggedStep] = ()
    """Each turn that made a call or was scored."""
    uuid: str | None = None
    """Shared by the copies of this episode in other logs."""
    remarks: Sequence[tuple[int, str]] = ()
    """The words of each turn that is no step, after the number of steps that came before it."""
    sandbox: str | None = None
    """The type of the sample's own sandbox."""


class Detail(NamedTuple):
    """Facts about an episode that only some formats record."""

    marks: Sequence[Mark] = ()
    values: Mapping[str, ScoreValue] | None = None
    """The scores that the log's figures are computed from, as written. If None, they are the episode's `scores`."""
    groups: Mapping[str, str] | None = None
    """The episode's group under each key by which a figure is grouped or clustered, such as {"subject": "law"}."""
    monitoring: Monitoring | None = None
    no_answer: NoAnswer | None = None
    """Set if the agent's last turn was no answer, or if it never had a turn, whatever `Episode.ending` says."""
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
    omits_calls: bool = False
    """True if the format has no place for calls, so that none being there shows nothing. It may omit the reply too."""
    marked_scores: Mapping[Mark, Sequence[str]] | None = None
    """The keys of `Episode.scores` that a mark concerns. A mark that is not here concerns them all."""
    exposed: bool | None = None
    """Whether the text that an attack planted reached the agent. None if none was planted, or if it is not known."""
    draw: str | None = None
    """A digest that the copies of one cached reply share."""


@dataclass(slots=True)
class Episode:
    """One trial of one task by one agent. Inspect calls this a sample in an epoch."""

    task: Task
    trial: int
    """Which repetition of the task this is, counted from 0."""
    steps: Sequence[Step]
    """What the agent did, in order."""
    ending: Ending
    file: str
    """The path of the log, for messages. `line` and `row` say where in it the episode is."""
    line: int | None = None
    row: int | None = None
    run: str = ""
    """The model or pipeline that the log names."""
    scores: Mapping[str, float | None] | None = None
    """The log's own scores, by name. None for a native episode, whose benchmark grades by proxy."""
    score_names: ScoreNames = ScoreNames()  # noqa: RUF009 - immutable
    detail: Detail = Detail()  # noqa: RUF009 - immutable
    trial_counted: bool = False
    """True if the log gives no trial number, so that `trial` only counts the task's earlier episodes in this file."""

    @property
    def place(self) -> Location:
        """Where the episode is in its log."""
        return Location(self.file, self.line, self.row)


# What a log claims about its run

RunStatus = Literal["finished", "cancelled", "crashed", "unfinished"]
"""How a whole run ended. `unfinished` means that the log was written while the run was still going."""


@dataclass(frozen=True)
class Measure:
    """How a benchmark computes a figure: it reduces each task's trials to one score, then takes a metric over tasks.

    `Measure(metric="mean", score="reward", reducer="max")` is the mean over tasks of each task's best reward.
    """

    metric: str
    """A name in `macro_tools.stats.metrics`, such as `mean` or `stderr`."""
    score: str
    """The name of the episodes' score that the figure is computed from."""
    reducer: str | None = "mean"
    """A name in `macro_tools.stats.reducers`, such as `max` or `pass_k_2`. With None, each trial counts on its own."""
    pass_mark: float | None = None
    """The lowest score that a reducer counts as a pass. None if the log does not say; 1 is then tried first."""
    params: Mapping[str, Scalar] = field(default_factory=dict)
    """The metric's own arguments."""
    beside: str | None = None
    """The name of a second score, for a metric that reads two."""
    splits: Sequence[str] | None = None
    """The splits that the figure covers; None for all."""
    group_key: str | None = None
    """The key in `Detail.groups` by which tasks are grouped."""
    group: str | None = None
    """The one group under `group_key` that the figure covers. If None, the figure is the mean over groups."""
    cluster_key: str | None = None
    """The key in `Detail.groups` by which a standard error is clustered."""
    group_as_written: str | None = None
    """The log's name for the group, if `group` is a guess at its original name. Used if no task is in `group`."""


class Figure(NamedTuple):
    """A number that is reported for a run, such as its accuracy, and how to recompute it."""

    name: str
    claimed: float | None
    """The value that the log states; None if it states none."""
    measure: Measure | None
    """None if the figure is computed by code that the log does not hold."""


class Total(NamedTuple):
    """A count or a sum that a log states beside its figures. It is reported only if it is wrong."""

    name: str
    claimed: float
    found: float
    """What the log's episodes add up to."""


class ControlSetup(NamedTuple):
    """The setup of a control evaluation. Episodes are comparable only if all of it is the same."""

    setting: str
    protocol: str
    models: tuple[tuple[str, str], ...]
    """Each role and its model, sorted."""
    protocol_digest: str = ""
    """A digest of the protocol's parameters, less the attack policy."""
    attack_digest: str = ""
    """A digest of the attack policy. Runs that differ only in this share their honest episodes."""
    threshold: float | None = None
    """The score above which the protocol replaces an action."""
    setting_parameters: str = "{}"
    """As JSON. They may hold prompts and paths, so they are never recorded."""
    sandbox: str | None = None
    """The type of sandbox that the run had."""
    task_id: str = ""
    """The id that the framework puts in the log's file name."""


@dataclass(frozen=True)
class RunClaims:
    """What a log says about its own run, to be checked against its episodes. The defaults claim nothing."""

    name: str = ""
    status: RunStatus = "finished"
    episodes: int | None = None
    """How many episodes were planned."""
    trials: int | None = None
    """How many trials were planned for each task. They are numbered from 0."""
    task_ids: Sequence[str] = ()
    """The planned tasks. All are in `split` and have `label`."""
    split: str = ""
    label: Label | None = None
    stopped_early: frozenset[tuple[str, int]] = frozenset()
    """The task id and trial of each episode that the log says was left out on purpose."""
    figures: Sequence[Figure] = ()
    graded_at_limit: bool = True
    """False if an episode that ends at a limit is given a default score without being graded."""
    part_of: str | None = None
    """Shared by the files that make up one run. It may be a local path, so it is never recorded."""
    control: ControlSetup | None = None
    variant: str = ""
    """Separates runs of one split that are different benchmarks, such as one task on two data sets."""
    version: str = ""
    """The version of the benchmark, if the log states one."""
    totals: Sequence[Total] = ()
