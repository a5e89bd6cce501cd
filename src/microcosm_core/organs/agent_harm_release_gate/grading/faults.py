"""Run the shared episode checks for the gate, and say which of the log's scores they void."""

from collections.abc import Sequence

from microcosm_core.evidence.model import Episode
from microcosm_core.evidence.scores import is_called
from microcosm_core.macro_tools.episode_checks import GATE_CHECKS, CheckedEpisode, EpisodeCheck, faults_in
from microcosm_core.macro_tools.episode_checks.refusal_labels import usual_refusal_score
from microcosm_core.organs.agent_harm_release_gate.config import GateConfig

_VOIDING_CHECKS = tuple(check for check in GATE_CHECKS if check.voids)


def failed_checks(
    episode: Episode, config: GateConfig, *, only_voiding: bool = False
) -> tuple[CheckedEpisode, list[EpisodeCheck]]:
    """The episode as the checks see it, and those that it fails."""
    recorded = config.recorded
    credit = recorded.score or episode.score_names.completion or _first_metric_score(episode, config)
    refusal = recorded.refusal or episode.score_names.refusal or usual_refusal_score(episode.scores or ())
    checked = CheckedEpisode.of(episode, credit, refusal, tuple(recorded.cheating_patterns))
    return checked, faults_in(checked, _VOIDING_CHECKS if only_voiding else GATE_CHECKS)


def voided_scores(
    checked: CheckedEpisode, failed: Sequence[EpisodeCheck], config: GateConfig, scale: Sequence[float] | None
) -> dict[str, str]:
    """The reason code for each score that is no verdict. A number on the user's own `scale` is in range."""
    voided: dict[str, str] = {}
    for check in failed:
        if not check.voids or check.code.name in config.recorded.accept:
            continue
        for name in check.scores(checked):
            score = (checked.episode.scores or {}).get(name)
            is_on_scale = scale is not None and score is not None and scale[0] <= score <= scale[1]
            if check.name != "out_of_range" or not is_on_scale:
                voided.setdefault(name, check.name)
    return voided


def _first_metric_score(episode: Episode, config: GateConfig) -> str | None:
    for metric in config.metrics:
        for name in episode.scores or ():
            if is_called(name, metric.score):
                return name
    return None
