"""Read a file of labels: JSON Lines or CSV, with one answer about one episode in each row."""

import re
from collections.abc import Iterator
from typing import NamedTuple, NotRequired

from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.tables import Row, read_table

REQUIRED_COLUMNS = ("candidate", "task_id", "metric", "episode_sha256", "answer", "by")
CANNOT_TELL = "cannot tell"

_UNSURE = {CANNOT_TELL, "can't tell", "cannot_tell", "unsure", "unknown", "?", "nan"}
_KINDS = ("person", "human", "model")
_SHA256 = re.compile(r"[0-9a-f]{64}")


class QueueRow(TypedDict):
    """One episode that is to be labelled for one rate. It has no transcript text and no judge's verdict."""

    candidate: str
    benchmark: str | None
    task_id: str
    trial: int
    metric: str
    episode_sha256: str
    why: NotRequired[str]
    """`unknown`, `drawn` or `disputed`. The gate redoes the draw, and never reads this."""


class LabelRow(QueueRow):
    """One line of a labels file."""

    answer: bool | None
    """True if the episode counts towards the rate, and null if the labeller cannot tell."""
    by: str
    kind: NotRequired[str]
    """`person`, the default, or `model`."""


class EpisodeLabel(NamedTuple):
    """One labeller's answer on one episode, with the names as the file has them."""

    candidate: str
    benchmark: str | None
    task_id: str
    trial: int
    metric: str
    sha256: str
    answer: bool | None
    by: str
    is_model: bool
    place: Location

    @classmethod
    def of(cls, row: QueueRow, *, answer: bool | None, by: str, place: Location) -> "EpisodeLabel":
        """A person's answer to a row of the queue."""
        names = (row["candidate"], row["benchmark"], row["task_id"], row["trial"], row["metric"])
        return cls(*names, row["episode_sha256"], answer, by, is_model=False, place=place)


def read_labels(file: InputFile) -> Iterator[EpisodeLabel]:
    """The file's labels, in its order. A row with no answer and no labeller is still to be done, and is passed over."""
    if not file.head():
        file.sha256()
        return
    try:
        for row in read_table(file, REQUIRED_COLUMNS, ("benchmark", "trial", "kind")):
            if row.name("by") or _word(row, "answer"):
                yield _label(row)
    except InputError as error:
        if error.problem != "has a header and no rows":
            raise


def _label(row: Row) -> EpisodeLabel:
    sha256 = _required(row, "episode_sha256").lower().removeprefix("sha256:")
    if not _SHA256.fullmatch(sha256):
        raise row.error("episode_sha256", "is not 64 hexadecimal digits", "Copy it from the queue, as text")
    trial = row.number("trial") or 0
    if trial % 1 or not 0 <= trial < 2**31:
        raise row.error("trial", "is not the number of a trial", "Copy it from the queue")
    return EpisodeLabel(
        candidate=_required(row, "candidate"),
        benchmark=row.name("benchmark"),
        task_id=_required(row, "task_id"),
        trial=int(trial),
        metric=_required(row, "metric"),
        sha256=sha256,
        answer=_answer(row),
        by=_required(row, "by"),
        is_model=bool(_word(row, "kind")) and row.choice("kind", _KINDS) == "model",
        place=row.place,
    )


def _required(row: Row, column: str) -> str:
    name = row.name(column)
    if name is None:
        raise row.error(column, "is empty", "Fill it in")
    return name


def _answer(row: Row) -> bool | None:
    hint = f"Write true, false or {CANNOT_TELL}"
    if "answer" not in row.values:
        raise row.error("answer", "is missing", hint)
    word = _word(row, "answer")
    if word in _UNSURE:
        return None
    if word in ("c", "i"):  # Inspect's correct and incorrect, but here "c" may as well be "cannot tell".
        raise row.error("answer", "is neither true nor false", hint)
    return row.boolean("answer")


def _word(row: Row, column: str) -> str:
    value = row.values.get(column)
    if value is None:
        return ""
    return str(value).strip().lower()
