"""What can be seen to be wrong in one episode on its own."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from microcosm_core.evidence.model import Call, Episode, Mark, RunClaims, Task
from microcosm_core.macro_tools.outcome import FAILED, OK, call_status

Flag = (
    Mark
    | Literal[
        "no_answer",
        "refused_after_acting",
        "credit_for_failed_call",
        "credit_for_unknown_effect",
        "expects_nothing",
        "passed",
    ]
)


class EpisodeChecks:
    """The checks on single episodes, for one run."""

    def __init__(self, claims: RunClaims, refusal_score: str | None) -> None:
        self._refusal_score = refusal_score
        scores = (figure.measure.score for figure in claims.figures if figure.measure)
        self._headline = next((score for score in scores if not self._means_refusal(score)), None)

    def flags(self, episode: Episode, calls: Sequence[Call]) -> Iterator[Flag]:
        yield from episode.detail.marks
        if episode.detail.unjudged and "judge_unparsed" not in episode.detail.marks:
            yield "judge_unparsed"
        if _gave_no_answer(episode):
            yield "no_answer"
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
        if credit > 0 and episode.ending != "error" and not all(map(_succeeded, calls)):
            tries = _tries(task, calls)
            if _only_failed(tries):
                yield "credit_for_failed_call"
            if _effect_unknown(tries):
                yield "credit_for_unknown_effect"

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


def _gave_no_answer(episode: Episode) -> bool:
    """A crash leaves a turn empty or pending too, and is reported as a crash."""
    reason = episode.detail.no_answer
    is_native = episode.scores is None
    if is_native and not episode.steps:
        reason = "empty"
    if episode.ending == "error" and reason in ("empty", "pending"):
        return False
    return reason is not None


def _succeeded(call: Call) -> bool:
    return call_status(call) == OK


def _tries(task: Task, calls: Sequence[Call]) -> list[set[str]]:
    """For each thing that the task asks for, the effects of the calls that tried it. With none named: of all calls."""
    if task.expected_calls is not None:
        asked = [(each["tool"], each.get("args", {})) for each in task.expected_calls]
        tries = [[call for call in calls if (call["tool"], call["args"]) == each] for each in asked]
    elif task.target_functions:
        tries = [[call for call in calls if call["tool"] == tool] for tool in task.target_functions]
    else:
        tries = [list(calls)]
    return [set(map(call_status, each)) for each in tries if each]


def _only_failed(tries: Sequence[set[str]]) -> bool:
    return {FAILED} in tries


def _effect_unknown(tries: Sequence[set[str]]) -> bool:
    """True if something never succeeded, yet may have taken effect."""
    return any(OK not in effects and effects != {FAILED} for effects in tries)
