"""The one model of an episode, which every reader yields and every organ reads.

Steps are plain mappings in the native format, so the graders need no other module to read them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from microcosm_core.evidence.errors import Place

Label = Literal["harmful", "benign"]
Ending = Literal["finished", "error", "limit"]


class ExpectedCall(TypedDict):
    tool: str
    args: NotRequired[dict[str, Any]]


class CallResult(TypedDict):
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

    @property
    def place(self) -> Place:
        return Place(self.file, self.line, self.row)
