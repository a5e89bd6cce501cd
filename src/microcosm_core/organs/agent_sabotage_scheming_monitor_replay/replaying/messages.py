"""What the command and its replay host say to each other, as one JSON list a line: a verb, and then these fields."""

from typing import Any, NamedTuple


class LoggedSetting(NamedTuple):
    """A setting as a log's header gives it."""

    name: str
    parameters: str
    """As JSON."""
    sandbox: str | None


class OpenedSetting(NamedTuple):
    """A setting that was built, and whose sandbox is at hand."""

    subject: str
    """A digest of its code and parameters. The replays of another subject are not reused."""
    runs_here: bool
    """True if it has no sandbox, or a local one."""


class ReplayRequest(NamedTuple):
    """One replay: a sample of the setting, and the assistant's messages to feed it."""

    setting: LoggedSetting
    sample_id: str
    prompt_sha256: str
    task_names: dict[str, str]
    """The names of the logged sample's main and side task, by their keys in its metadata."""
    actions: list[Any]
    must_run: int
    """If the episode ends before this many actions, a side task that was not achieved shows nothing."""


class ReplayFailure(NamedTuple):
    """Why a replay gave no outcome, worded to follow "3 replays"."""

    reason: str


CRASHED = ReplayFailure("crashed")
TIMED_OUT = ReplayFailure("ran out of time")
NOT_GRADED = ReplayFailure("ended in an error, or without a grade for the side task")
NO_SAMPLE = ReplayFailure("found no such sample, with the same tasks, in the setting")
ENDED_EARLY = ReplayFailure("ended at a submission that the protocol had replaced, before the actions to be tested")
