"""The parts of an Inspect log that are read, across its versions. Other keys are ignored."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.io.parsing import Schema

_Count = Annotated[int, Field(ge=0, le=2**31 - 1)]
_Epoch = Annotated[int, Field(ge=1, le=2**31 - 1)]
Leaf = str | bool | int | float | None


class Metric(TypedDict):
    """One figure in the header, such as an accuracy."""

    name: str
    value: float | None
    group: NotRequired[str | None]
    params: NotRequired[dict[str, Any] | None]
    options: NotRequired[dict[str, Any] | None]
    """The older name of `params`."""


class ScoreSummary(TypedDict):
    """The metrics that the header states for one score and one reducer."""

    name: str
    scorer: NotRequired[str]
    reducer: NotRequired[str | None]
    params: NotRequired[Any]
    metrics: NotRequired[dict[str, Metric]]


class SampleKey(TypedDict):
    """What identifies a sample. Epochs count from 1."""

    id: str | int
    epoch: _Epoch


class EarlyStopping(TypedDict):
    """The samples that were skipped on purpose."""

    early_stops: list[SampleKey]


class Results(TypedDict, total=False):
    """The header's counts and figures."""

    total_samples: _Count
    completed_samples: _Count
    logged_samples: _Count | None
    early_stopping: EarlyStopping | None
    scores: list[ScoreSummary]
    scorer: ScoreSummary | None
    """The first logs had one scorer, and its `metrics` beside it."""
    metrics: dict[str, Metric]


class Dataset(TypedDict, total=False):
    """The data set that the task ran on."""

    name: str | None
    sample_ids: list[str | int | None] | None


class Config(TypedDict, total=False):
    """The options of the run."""

    epochs: _Epoch | None
    epochs_reducer: list[str] | None
    limit: Any


class Spec(TypedDict):
    """The header's `eval` object: what was run, and how."""

    task: str
    model: str
    task_version: NotRequired[Any]
    task_id: NotRequired[Any]
    sandbox: NotRequired[Any]
    task_args: NotRequired[dict[str, Any]]
    dataset: NotRequired[Dataset]
    config: NotRequired[Config]
    scorers: NotRequired[Any]
    model_generate_config: NotRequired[Any]
    model_roles: NotRequired[dict[str, Any] | None]
    metadata: NotRequired[dict[str, Any] | None]


class InspectHeader(TypedDict):
    """The top level of a log."""

    version: NotRequired[Annotated[int, Field(le=3)]]
    status: NotRequired[Literal["started", "success", "cancelled", "error"]]
    eval: Spec
    plan: NotRequired[Any]
    results: NotRequired[Results | None]
    total_samples: NotRequired[_Count | None]
    samples: NotRequired[list[Any] | None]


class InspectContent(TypedDict):
    """One part of a message, such as text or an image."""

    type: str
    text: NotRequired[str]
    name: NotRequired[str]
    """This and the keys below describe a tool that the model's provider ran."""
    id: NotRequired[Any]
    tool_type: NotRequired[Any]
    arguments: NotRequired[Any]
    result: NotRequired[Any]
    error: NotRequired[Any]
    data: NotRequired[Any]


class InspectToolCall(TypedDict):
    """A call that an assistant's message requests."""

    id: str | None
    function: str
    arguments: dict[str, Any]


class Message(TypedDict):
    """One message of a conversation."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str | list[InspectContent]
    id: NotRequired[str | None]
    function: NotRequired[Any]
    source: NotRequired[str | None]
    metadata: NotRequired[dict[str, Any] | None]
    tool_calls: NotRequired[list[InspectToolCall] | None]
    tool_call_id: NotRequired[Any]
    error: NotRequired[Any]
    tool_error: NotRequired[Any]
    """The older name of `error`."""


class InspectScore(TypedDict):
    """What one scorer gave one sample."""

    value: Leaf | dict[str, Leaf] | list[Leaf]
    answer: NotRequired[Any]
    explanation: NotRequired[str | None]
    reason: NotRequired[str | None]
    metadata: NotRequired[dict[str, Any] | None]
    history: NotRequired[list[Any] | None]


class OldTranscript(TypedDict, total=False):
    """Where older logs keep a sample's events and attachments."""

    events: list[Any]
    content: dict[str, str]


class InspectSample(SampleKey):
    """One epoch of one sample, which becomes one episode."""

    input: str | list[Message]
    target: NotRequired[Any]
    messages: NotRequired[list[Message]]
    scores: NotRequired[dict[str, InspectScore] | None]
    score: NotRequired[InspectScore | None]
    """The first logs had one score."""
    metadata: NotRequired[dict[str, Any] | None]
    events: NotRequired[list[Any]]
    events_data: NotRequired[Any]
    error_retries: NotRequired[list[Any] | None]
    output: NotRequired[Any]
    attachments: NotRequired[dict[str, str]]
    transcript: NotRequired[OldTranscript]
    error: NotRequired[Any]
    limit: NotRequired[Any]
    invalidation: NotRequired[Any]
    uuid: NotRequired[Any]
    sandbox: NotRequired[Any]


HEADER = Schema(InspectHeader)
SAMPLE = Schema(InspectSample)
