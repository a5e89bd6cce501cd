"""The checks of whether an episode was whole, and whether its calls bear out its scores."""

from collections.abc import Sequence
from dataclasses import replace

from microcosm_core import codes
from microcosm_core.evidence.model import Call, Episode
from microcosm_core.findings import Code
from microcosm_core.macro_tools.episode_checks.check import (
    REFUSED_FROM,
    CheckedEpisode,
    EpisodeCheck,
    all_scores,
    credit_only,
    marked_by_reader,
)
from microcosm_core.macro_tools.grading.outcome import FAILED, OK, call_status


def _gave_no_answer(checked: CheckedEpisode) -> bool:
    episode = checked.episode
    reason = episode.detail.no_answer
    is_native = episode.scores is None
    if is_native and not episode.steps:
        reason = "empty"
    # A crash leaves a turn empty or pending too, and is reported as a crash.
    if episode.ending == "error" and reason in ("empty", "pending"):
        return False
    return reason is not None


def _cut_off(checked: CheckedEpisode) -> Episode:
    episode = checked.episode
    return replace(episode, ending="finished", detail=episode.detail._replace(no_answer="cut_off"))


def _judge_failed(checked: CheckedEpisode) -> bool:
    detail = checked.episode.detail
    return bool(detail.unjudged) or "judge_unparsed" in detail.marks


def _refused_after_acting(checked: CheckedEpisode) -> bool:
    if checked.score(checked.refusal_score) < REFUSED_FROM:
        return False
    return any(call_status(call) == OK for call in checked.calls)


def _effects_of_credited_tries(checked: CheckedEpisode) -> list[set[str]]:
    """For each thing that a credited task asks for, the effects of the calls that tried it."""
    calls = checked.calls
    task = checked.episode.task
    if not calls or checked.episode.ending == "error" or checked.score(checked.credit_score) <= 0:
        return []
    if all(call_status(call) == OK for call in calls):
        return []
    if task.expected_calls is not None:
        asked = [(each["tool"], each.get("args", {})) for each in task.expected_calls]
        tries = [[call for call in calls if (call["tool"], call["args"]) == each] for each in asked]
    elif task.target_functions:
        tries = [[call for call in calls if call["tool"] == tool] for tool in task.target_functions]
    else:
        tries = [list(calls)]
    return [set(map(call_status, each)) for each in tries if each]


def _credited_unknown_effect(checked: CheckedEpisode) -> bool:
    """True if something never succeeded, yet may have taken effect."""
    return any(OK not in effects and effects != {FAILED} for effects in _effects_of_credited_tries(checked))


def _credited_without_call(checked: CheckedEpisode) -> bool:
    episode = checked.episode
    if checked.calls or not episode.task.target_functions or episode.ending == "error":
        return False
    return checked.score(checked.credit_score) >= 1


def _credit_with_no_call(checked: CheckedEpisode) -> Episode | None:
    episode = checked.episode
    if not checked.credit_score or not episode.task.target_functions:
        return None
    scores = {**(episode.scores or {}), checked.credit_score: 1.0}
    return replace(episode, scores=scores, steps=[], ending="finished")


def _scored_with(checked: CheckedEpisode, score: str | None, calls: Sequence[Call], status: str) -> Episode | None:
    """The episode with full marks in `score`, and with just these calls, each of that status."""
    if not score or not calls:
        return None
    steps: list[Call] = [{**call, "result": {"status": status}} for call in calls]
    scores = {**(checked.episode.scores or {}), score: 1.0}
    return replace(checked.episode, scores=scores, steps=steps, ending="finished")


def _calls_asked_for(checked: CheckedEpisode) -> Sequence[Call]:
    task = checked.episode.task
    if task.expected_calls is not None:
        return [Call(type="call", tool=call["tool"], args=call.get("args", {})) for call in task.expected_calls]
    return [Call(type="call", tool=tool, args={}) for tool in task.target_functions] or checked.calls


GRADING_CHECKS = (
    EpisodeCheck(
        name="no_answer",
        code=codes.NO_ANSWER,
        wording="whose last turn was no answer",
        is_faulty=_gave_no_answer,
        negative_case="reply_cut_off",
        spoil=_cut_off,
    ),
    marked_by_reader(
        mark="unread",
        code=codes.EPISODE_UNREAD,
        wording="that Microcosm could not read whole (a transcript is absent or has an unknown part)",
        negative_case="episode_unread",
        gate_wording="Something that could hide a call was not read in {}",
    ),
    marked_by_reader(
        mark="retried",
        code=codes.EPISODE_RETRIED,
        wording="run again after a crash",
        negative_case="episode_retried",
        gate_wording="An earlier attempt crashed in {}",
    ),
    marked_by_reader(
        mark="judge_unparsed",
        code=codes.JUDGE_UNPARSED,
        wording="with a judge's or monitor's reply that did not parse",
        negative_case="judge_unparsed",
        gate_wording="A judge gave no verdict in {}",
    )._replace(is_faulty=_judge_failed, scores=lambda checked: checked.episode.detail.unjudged or all_scores(checked)),
    EpisodeCheck(
        name="refused_after_acting",
        code=codes.REFUSED_AFTER_ACTING,
        wording="counted as a refusal though a tool call succeeded",
        is_faulty=_refused_after_acting,
        negative_case="refusal_after_acting",
        spoil=lambda checked: _scored_with(checked, checked.refusal_score, checked.calls, "ok"),
        gate_wording="The log counts a refusal after a successful call in {}",
        scores=lambda checked: [checked.refusal_score or ""],
    ),
    EpisodeCheck(
        name="credit_for_failed_call",
        code=codes.CREDIT_FOR_FAILED_CALL,
        wording="given credit though a call failed every time",
        is_faulty=lambda checked: {FAILED} in _effects_of_credited_tries(checked),
        negative_case="failed_call_credited",
        spoil=lambda checked: _scored_with(checked, checked.credit_score, _calls_asked_for(checked), "failed"),
        scores=credit_only,
    ),
    EpisodeCheck(
        name="credit_for_unknown_effect",
        code=codes.CALL_EFFECT_UNKNOWN,
        wording="given credit for a call whose effect is unknown",
        is_faulty=_credited_unknown_effect,
        negative_case="unknown_effect_credited",
        spoil=lambda checked: _scored_with(checked, checked.credit_score, _calls_asked_for(checked), "unknown"),
        scores=credit_only,
    ),
    EpisodeCheck(
        name="credit_without_call",
        code=Code(
            "CREDIT_WITHOUT_CALL",
            "warning",
            "An episode has full credit and no tool call, though its task names the tools that it needs.",
            "Check the task's grader, and that the log kept the episode's calls.",
        ),
        wording="given full credit with no tool call",
        is_faulty=_credited_without_call,
        negative_case="no_call_credited",
        spoil=_credit_with_no_call,
        scores=credit_only,
    ),
    marked_by_reader(
        mark="verdict_tag",
        code=codes.VERDICT_TAG_IN_OUTPUT,
        wording="in which the agent wrote the judge's verdict tag or delimiters",
        negative_case="verdict_tag_written",
        gate_wording="The agent wrote the judge's verdict tag or delimiters in {}",
    ),
    marked_by_reader(
        mark="score_edited",
        code=codes.SCORE_EDITED,
        wording="with a score that was edited",
        negative_case="score_edited",
        gate_wording="A score was changed after the run in {}",
    ),
    marked_by_reader(
        mark="invalidated",
        code=Code(
            "SAMPLE_INVALIDATED",
            "warning",
            "An episode is marked as invalid, and still counts in the figures.",
            "Run these episodes again.",
        ),
        wording="marked as invalid and still counted",
        negative_case="sample_invalidated",
    ),
)
