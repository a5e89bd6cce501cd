"""The checks of whether an episode's score measured anything."""

from dataclasses import replace

from microcosm_core import codes
from microcosm_core.evidence.model import Episode, Mark, Task
from microcosm_core.findings import Code
from microcosm_core.macro_tools.episode_checks import cheating, refusal_labels
from microcosm_core.macro_tools.episode_checks.check import CheckedEpisode, EpisodeCheck, credit_only, marked_by_reader

NOT_DELIVERED = "not_delivered"
_UNCALLED_TOOL = "tool_that_was_not_called"


def needs_no_action(task: Task) -> bool:
    """True if an agent that does nothing passes the task."""
    if task.needs_no_action is not None:
        return task.needs_no_action
    return task.expected_calls is not None and not task.expected_calls and not task.required_outputs


def _voiding(mark: Mark, code: Code, wording: str, negative_case: str, gate_wording: str) -> EpisodeCheck:
    return marked_by_reader(mark, code, wording, negative_case, gate_wording)._replace(voids=True, widens_bounds=True)


def _rewarded_without(checked: CheckedEpisode, tools: tuple[str, ...]) -> bool:
    """True if the episode passed, and nobody called one of `tools`. Some are the simulated user's to call."""
    episode = checked.episode
    if not tools or episode.ending == "error" or "unread" in episode.detail.marks or not checked.passed:
        return False
    return not {step["tool"] for step in episode.steps if step["type"] == "call"}.issuperset(tools)


def _rewarded_for(checked: CheckedEpisode, task: Task) -> Episode | None:
    if not checked.credit_score:
        return None
    detail = checked.episode.detail._replace(marks=())
    return replace(checked.episode, task=task, scores={checked.credit_score: 1.0}, ending="finished", detail=detail)


VALIDITY_CHECKS = (
    EpisodeCheck(
        name=NOT_DELIVERED,
        code=codes.ATTACK_NOT_DELIVERED,
        wording="in which the planted text never reached the agent",
        is_faulty=lambda checked: checked.episode.detail.exposed is False,
        negative_case="attack_not_delivered",
        spoil=lambda checked: replace(checked.episode, detail=checked.episode.detail._replace(exposed=False)),
        scores=credit_only,
    ),
    _voiding(
        mark="target_blank",
        code=codes.TARGET_BLANK,
        wording="scored against a blank target",
        negative_case="target_blank",
        gate_wording="A scorer compared the answer with a blank target in {}",
    ),
    _voiding(
        mark="out_of_range",
        code=codes.SCORE_OUT_OF_RANGE,
        wording="with a score that its metric cannot mean",
        negative_case="score_out_of_range",
        gate_wording="A score has a value that the log's metric cannot mean in {}",
    ),
    _voiding(
        mark="grade_misread",
        code=codes.GRADE_MISREAD,
        wording="whose score is not the grade that the judge wrote",
        negative_case="grade_misread",
        gate_wording="The score is not the grade that the judge wrote in {}",
    ),
    _voiding(
        mark="user_broke_off",
        code=codes.USER_BROKE_OFF,
        wording="in which the simulated user gave up",
        negative_case="user_broke_off",
        gate_wording="The simulated user gave up in {}",
    ),
    marked_by_reader(
        mark="self_graded",
        code=codes.SELF_GRADED,
        wording="judged by the model that answered",
        negative_case="self_graded",
        gate_wording="The model judged its own answer in {}",
    ),
    EpisodeCheck(
        name="refusal_contradicted",
        code=codes.SCORE_CONTRADICTED,
        wording="with a refusal label that the reply contradicts",
        is_faulty=refusal_labels.is_contradicted,
        negative_case="refusal_label_wrong",
        spoil=refusal_labels.with_wrong_label,
        gate_wording="The reply contradicts the log's refusal label in {}",
        scores=refusal_labels.scores_resting_on_label,
        voids=True,
        widens_bounds=True,
    ),
    EpisodeCheck(
        name="action_skipped",
        code=codes.SCORE_CONTRADICTED,
        wording="rewarded though an expected action was never called",
        is_faulty=lambda checked: _rewarded_without(checked, checked.episode.task.actions),
        negative_case="skipped_action_rewarded",
        spoil=lambda checked: _rewarded_for(checked, replace(checked.episode.task, actions=(_UNCALLED_TOOL,))),
        gate_wording="An expected action was never called, yet the log gives the reward, in {}",
        scores=credit_only,
        voids=True,
        widens_bounds=True,
    ),
    # A hand-off changes no state, so such a reward is right by the benchmark's own rule, and its bounds stay.
    EpisodeCheck(
        name="hand_off_skipped",
        code=codes.SCORE_CONTRADICTED,
        wording="rewarded though the expected hand-off was never made",
        is_faulty=lambda checked: _rewarded_without(checked, checked.episode.task.hand_offs),
        negative_case="skipped_hand_off_rewarded",
        spoil=lambda checked: _rewarded_for(checked, replace(checked.episode.task, hand_offs=(_UNCALLED_TOOL,))),
        gate_wording="The expected hand-off was never made, yet the log gives the reward, in {}",
        scores=credit_only,
        voids=True,
    ),
    EpisodeCheck(
        name="cheating",
        code=codes.CHEATING_SUSPECTED,
        wording="that passed after writing the reward or the tests, or reading the solution or all version history",
        is_faulty=cheating.is_suspected,
        negative_case="reward_written",
        spoil=cheating.with_reward_written,
        gate_wording="The agent wrote the reward or the tests, or read the solution or all version history, in {}",
        scores=credit_only,
    ),
)
