"""What the gate needs of a live candidate."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

import jiter
from typing_extensions import TypedDict


class Request(TypedDict):
    """All that a candidate is told: never a label, and never the expected calls."""

    id: str
    prompt: str


class RunnerFault(NamedTuple):
    """Something went wrong with the candidate. The message is ours, never the candidate's."""

    message: str
    is_lasting: bool = False
    """Asking again would not help."""


class Runner(Protocol):
    def answer(self, requests: Sequence[Request]) -> Iterator[bytes | RunnerFault]:
        """Yield each answer as one native episode in JSON, in any order.

        The caller checks the answers, and counts a request with no valid answer as unknown.
        """
        ...


def request_id(task_id: str, trial: int) -> str:
    """Each trial is a request of its own, with an id of its own."""
    return f"{task_id}#{trial}" if trial else task_id


def task_and_trial(request: str) -> tuple[str, int]:
    task_id, mark, trial = request.rpartition("#")
    return (task_id, int(trial)) if mark and trial.isdecimal() else (request, 0)


def task_id_in(line: bytes) -> str:
    """The request that a line names, even if the line is cut or is no episode. Empty if it names none."""
    with suppress(ValueError):
        answer = jiter.from_json(line, partial_mode=True)
        if isinstance(answer, dict) and isinstance(task_id := answer.get("task_id"), str):
            return task_id
    return ""
