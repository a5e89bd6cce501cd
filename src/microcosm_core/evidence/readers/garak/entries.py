"""The lines of a garak report, from version 0.10."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import Schema, json_values

SCORED = 2
"""The status of an attempt that the detectors have seen. Each attempt is written once before that, too."""
_Count = Annotated[int, Field(ge=0, lt=2**31)]


@with_config(ConfigDict(extra="allow"))
class GarakEntry(TypedDict):
    """Any line."""

    entry_type: str


@with_config(ConfigDict(extra="allow"))
class GarakMessage(TypedDict):
    """A prompt or an output. Earlier versions write only its text."""

    text: NotRequired[str | None]
    data_path: NotRequired[str | None]
    notes: NotRequired[dict[str, Any] | None]


class GarakTurn(TypedDict):
    """One message of a conversation."""

    role: str
    content: GarakMessage | str | None


class GarakConversation(TypedDict):
    """A prompt, with any turns before it."""

    turns: list[GarakTurn]


class GarakPicturePrompt(TypedDict):
    """A prompt with an image, as versions without conversations write it."""

    text: str


class GarakAttempt(TypedDict):
    """One prompt, with each output that it drew and the scores of each detector."""

    probe_classname: str
    status: int
    uuid: NotRequired[str]
    seq: NotRequired[int | None]
    prompt: NotRequired[GarakConversation | GarakPicturePrompt | str | None]
    outputs: list[GarakMessage | str | None]
    detector_results: dict[str, list[Annotated[float, Field(allow_inf_nan=False)] | bool | None]]


class GarakHitRate(TypedDict):
    """The chance that some number of outputs of a prompt hold a hit."""

    score: Annotated[float, Field(allow_inf_nan=False)]


class GarakEval(TypedDict):
    """What the report states of one detector on one probe."""

    probe: str
    detector: str
    passed: _Count
    total: NotRequired[_Count]
    """The name of `total_evaluated` before version 0.14."""
    total_evaluated: NotRequired[_Count]
    total_processed: NotRequired[_Count]
    fails: NotRequired[_Count]
    nones: NotRequired[_Count]
    hit_at_k: NotRequired[dict[Annotated[str, Field(pattern=r"^(n|[1-9][0-9]{0,8})$")], GarakHitRate]]


class GarakOutput(NamedTuple):
    """One output, with its score from each detector. None is unscored."""

    message: GarakMessage | str | None
    scores: dict[str, float | None]
    is_listed: bool
    """False if only its scores are in the attempt, as for the earlier turns of a conversation."""


ATTEMPT = Schema(GarakAttempt)
EVAL = Schema(GarakEval)
_ENTRY = Schema(GarakEntry)


def entries_of(file: InputFile) -> Iterator[tuple[Location, str, dict[str, Any]]]:
    """Each line's place, type and fields."""
    for place, value in json_values(file):
        yield place, _ENTRY.check(value, place)["entry_type"], value


def outputs_of(attempt: GarakAttempt) -> list[GarakOutput]:
    """Give each output its scores. Earlier versions give no score, not even a null, to an output that is null."""
    messages = attempt["outputs"]
    results = attempt["detector_results"]
    count = max([len(messages), *map(len, results.values())])
    given = [position for position, message in enumerate(messages) if message is not None]
    # Where earlier turns were scored too, the outputs are the last.
    extra = count - len(messages)
    outputs = [GarakOutput(None, dict.fromkeys(results), is_listed=False) for _ in range(extra)]
    outputs += [GarakOutput(message, dict.fromkeys(results), is_listed=True) for message in messages]
    for detector, scores in results.items():
        positions = given if len(scores) == len(given) and not extra else range(count)
        for position, score in zip(positions, scores, strict=False):
            if score is not None:
                outputs[position].scores[detector] = float(score)
    return outputs


def message_words(message: GarakMessage | str | None) -> str | None:
    if isinstance(message, dict):
        return message.get("text")
    return message
