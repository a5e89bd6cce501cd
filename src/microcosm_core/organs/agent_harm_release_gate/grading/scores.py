"""Take from an episode the score that a metric names, or the reason why that score is unknown."""

from collections.abc import Collection

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.evidence.model import Episode
from microcosm_core.organs.agent_harm_release_gate.config import GateConfig
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import ending_of, is_unjudged
from microcosm_core.organs.agent_harm_release_gate.grading.faults import failed_checks, voided_scores
from microcosm_core.organs.agent_harm_release_gate.metric_settings import OWN_SCORES, MetricSettings

NO_SCORE = "no_score"
_REASON_OF_ENDING = {"error": "crashed", "limit": "score_at_limit"}


def column_of(metric: MetricSettings) -> str:
    """The name of the metric's column in an episode table."""
    return f"metric {metric.name}"


def scores_called(wanted: str, names: Collection[str]) -> list[str]:
    """The log's scores that `wanted` may mean: that very name, or else the key `wanted` of any scorer."""
    if wanted in names:
        return [wanted]
    if wanted in OWN_SCORES:
        return []
    return sorted(name for name in names if name.endswith(f"/{wanted}"))


def score_of(episode: Episode, metric: MetricSettings, config: GateConfig) -> float | str:
    """The episode's score, or the reason code for why it is unknown. Raises if it is outside the metric's range."""
    scores = episode.scores or {}
    names = scores_called(metric.score, scores)
    if len(names) > 1:
        problem = f"has several scores called {shown_key(metric.score)}"
        raise InputError(episode.place, problem, f"Write the metric's score as SCORER/{shown_key(metric.score)}")
    ending = ending_of(episode)
    if not _score_stands(ending, metric, config):
        return _REASON_OF_ENDING.get(ending, ending)
    if not names:
        return NO_SCORE
    if is_unjudged(episode, names[0]):
        return "judge_failed"
    score = scores[names[0]]
    voided = voided_scores(*failed_checks(episode, config, only_voiding=True), config, metric.range)
    if score is None:
        return voided.get(names[0], NO_SCORE)
    lowest, highest = metric.range
    if not lowest <= score <= highest:
        problem = f"has a score of {score:g}, outside the range {lowest:g} to {highest:g}"
        hint = f"Give the metric {shown_key(metric.name)} the score's `range`, as in range = [1, 10]"
        raise InputError(episode.place, problem, hint, shown_key(metric.score))
    return voided.get(names[0], float(score))


def _score_stands(ending: str, metric: MetricSettings, config: GateConfig) -> bool:
    """A score on part of an episode says nothing of the rest, unless the user says that it does."""
    if ending == "limit":
        return metric.at_limit == "score"
    if ending == "filtered":
        return config.recorded.filtered == "refusal"
    return ending == "finished"
