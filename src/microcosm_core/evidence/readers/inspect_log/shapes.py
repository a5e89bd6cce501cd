"""The parts of an Inspect log that are read, across its versions. Other keys are ignored."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.io.parsing import Schema

_Count = Annotated[int, Field(ge=0, le=2**31 - 1)]
_Epoch = Annotated[int, Field(ge=1, le=2**31 - 1)]
Leaf = str | bool | int | float | None


class Metric(TypedDict):
    name: str
    value: float | None
    group: NotRequired[str | None]
    params: NotRequired[dict[str, Any] | None]
    options: NotRequired[dict[str, Any] | None]
    """The older name of `params`."""


class ScoreSummary(TypedDict):
    name: str
    scorer: NotRequired[str]
    reducer: NotRequired[str | None]
    metrics: NotRequired[dict[str, Metric]]


class SampleKey(TypedDict):
    id: str | int
    epoch: _Epoch


class EarlyStopping(TypedDict):
    early_stops: list[SampleKey]


class Results(TypedDict, total=False):
    total_samples: _Count
    completed_samples: _Count
    logged_samples: _Count | None
    early_stopping: EarlyStopping | None
    scores: list[ScoreSummary]
    scorer: ScoreSummary | None
    """The first logs had one scorer, and its `metrics` beside it."""
    metrics: dict[str, Metric]


class Dataset(TypedDict, total=False):
    name: str | None
    sample_ids: list[str | int | None] | None


class Config(TypedDict, total=False):
    epochs: _Epoch | None
    epochs_reducer: list[str] | None
    limit: Any


class Spec(TypedDict):
    task: str
    model: str
    task_args: NotRequired[dict[str, Any]]
    dataset: NotRequired[Dataset]
    config: NotRequired[Config]
    scorers: NotRequired[Any]
    model_generate_config: NotRequired[Any]
    model_roles: NotRequired[dict[str, Any] | None]
    metadata: NotRequired[dict[str, Any] | None]


class InspectHeader(TypedDict):
    version: NotRequired[Annotated[int, Field(le=3)]]
    status: NotRequired[Literal["started", "success", "cancelled", "error"]]
    eval: Spec
    plan: NotRequired[Any]
    results: NotRequired[Results | None]
    total_samples: NotRequired[_Count | None]
    samples: NotRequired[list[Any] | None]


class InspectContent(TypedDict):
    type: str
    text: NotRequired[str]
    name: NotRequired[str]
    """With the rest, a tool that the model's provider ran."""
    id: NotRequired[Any]
    tool_type: NotRequired[Any]
    arguments: NotRequired[Any]
    result: NotRequired[Any]
    error: NotRequired[Any]
    data: NotRequired[Any]


class InspectToolCall(TypedDict):
    id: str | None
    function: str
    arguments: dict[str, Any]


class Message(TypedDict):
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
    value: Leaf | dict[str, Leaf] | list[Leaf]
    explanation: NotRequired[str | None]
    reason: NotRequired[str | None]
    metadata: NotRequired[dict[str, Any] | None]
    history: NotRequired[list[Any] | None]


class OldTranscript(TypedDict, total=False):
    events: list[Any]
    content: dict[str, str]


class InspectSample(SampleKey):
    input: str | list[Message]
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


HEADER = Schema(InspectHeader)
SAMPLE = Schema(InspectSample)
