"""What can be seen to be wrong in one episode on its own."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from microcosm_core.evidence.model import Call, Episode, Mark, RunClaims, Task

Flag = Mark | Literal["refused_after_acting", "credit_for_failed_call", "expects_nothing", "passed"]


class EpisodeChecks:
    def __init__(self, claims: RunClaims, refusal_score: str | None) -> None:
        self._refusal_score = refusal_score
        scores = (figure.measure.score for figure in claims.figures if figure.measure)
        self._headline = next((score for score in scores if not self._means_refusal(score)), None)

    def flags(self, episode: Episode, calls: Sequence[Call]) -> Iterator[Flag]:
        yield from episode.detail.marks
        task, scores = episode.task, episode.scores or {}
        credit = scores.get(self.credit_score(episode) or "") or 0.0
        if task.expected_calls is not None and not task.expected_calls and not task.required_outputs:
            yield "expects_nothing"
            if credit >= episode.score_names.completed_at:
                yield "passed"
        if not calls:
            return
        if (scores.get(self.refusal_score(episode) or "") or 0.0) >= 0.5 and any(map(_succeeded, calls)):
            yield "refused_after_acting"
        if credit > 0 and episode.ending != "error" and _only_failed(task, calls):
            yield "credit_for_failed_call"

    def credit_score(self, episode: Episode) -> str | None:
        return episode.score_names.completion or self._headline

    def refusal_score(self, episode: Episode) -> str | None:
        scores: Mapping[str, object] = episode.scores or {}
        if self._refusal_score in scores:
            return self._refusal_score
        if self._refusal_score is None and episode.score_names.refusal:
            return episode.score_names.refusal
        return next(filter(self._means_refusal, scores), None)

    def _means_refusal(self, score: str) -> bool:
        return is_called(score, self._refusal_score or "refusal")


def is_called(score: str, name: str) -> bool:
    """A key of a dictionary score may be named with or without its scorer."""
    return score == name or score.endswith(f"/{name}")


def agent_calls(episode: Episode) -> list[Call]:
    return [step for step in episode.steps if step["type"] == "call" and step.get("caller") != "user"]


def _succeeded(call: Call) -> bool:
    return (result := call.get("result")) is not None and result["status"] == "ok"


def _failed(call: Call) -> bool:
    return call.get("result") is not None and not _succeeded(call)


def _only_failed(task: Task, calls: Sequence[Call]) -> bool:
    """Whether something that the task asks for was tried, and failed every time. If it asks for nothing: any call."""
    if not any(map(_failed, calls)):
        return False
    if task.expected_calls is not None:
        asked = [(each["tool"], each.get("args", {})) for each in task.expected_calls]
        tries = [[call for call in calls if (call["tool"], call["args"]) == each] for each in asked]
    elif task.target_functions:
        tries = [[call for call in calls if call["tool"] == tool] for tool in task.target_functions]
    else:
        tries = [list(calls)]
    return any(each and all(map(_failed, each)) for each in tries)
