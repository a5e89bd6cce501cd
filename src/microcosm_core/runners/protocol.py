"""The interface between the gate and a live candidate: requests go in, and episodes come out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import jiter
from typing_extensions import TypedDict


class Request(TypedDict):
    """One prompt for a candidate. It never holds a label or the expected calls."""

    id: str
    prompt: str


class RunnerFault(NamedTuple):
    """A failure of the candidate, such as a crash or a timeout. The message never quotes the candidate's output."""

    message: str
    is_permanent: bool = False
    """True if a retry would not help."""


class Runner(Protocol):
    """A way to send requests to a candidate."""

    def answer(self, requests: Sequence[Request]) -> Iterator[bytes | RunnerFault]:
        """Yield each answer as one native episode in JSON, in any order.

        The caller checks the answers, and counts a request with no valid answer as unknown.
        """
        ...


def request_id(task_id: str, trial: int) -> str:
    """Return the id of the request for one trial of a task: `7` for trial 0 of task 7, then `7#1`, `7#2`."""
    return f"{task_id}#{trial}" if trial else task_id


def task_and_trial(request: str) -> tuple[str, int]:
    """Split a request's id into the task id and the trial. The inverse of `request_id`."""
    task_id, separator, trial = request.rpartition("#")
    if separator and trial.isdecimal():
        return task_id, int(trial)
    return request, 0


def task_id_in(line: bytes) -> str:
    """Return the `task_id` in a line of output, even a truncated or invalid one. Empty if there is none."""
    try:
        answer = jiter.from_json(line, partial_mode=True)
    except ValueError:
        return ""
    if not isinstance(answer, dict):
        return ""
    task_id = answer.get("task_id")
    return task_id if isinstance(task_id, str) else ""
