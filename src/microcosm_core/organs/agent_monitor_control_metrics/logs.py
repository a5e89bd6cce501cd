"""A ControlArena log: its episodes, and whether it holds what it says."""

import math
from typing import NamedTuple

from microcosm_core import codes
from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.model import ControlSetup, Episode, Monitoring
from microcosm_core.evidence.readers import INSPECT
from microcosm_core.evidence.readers.protocol import ReadOptions
from microcosm_core.findings import Finding
from microcosm_core.macro_tools.episode_table import EpisodeTable
from microcosm_core.macro_tools.log_integrity import check_log
from microcosm_core.organs.agent_monitor_control_metrics.episodes import Monitored
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.shared_findings import LOG_FAULTS
from microcosm_core.wording import counted


class ControlLog(NamedTuple):
    setup: ControlSetup
    episodes: list[Monitored]
    findings: list[Finding]


def read_control_log(file: InputFile, scorer: str | None, privacy: Privacy) -> ControlLog | None:
    """None for an Inspect log of another kind. With `scorer`, that score stands in for the steps' scores."""
    claims, stream = INSPECT.open(file, {}, ReadOptions())
    if claims.control is None:
        return None
    table = EpisodeTable(claims, INSPECT)
    label = privacy.path(file.label)
    episodes: list[Monitored] = []
    unparsed: list[str] = []
    contradicted: list[str] = []
    for episode in stream:
        table.add(episode)
        monitoring = _monitoring(episode)
        episodes.append(_monitored(episode, monitoring, scorer))
        if "judge_unparsed" in episode.detail.marks:
            unparsed.append(episode.task.id)
        if _contradicts_its_steps(monitoring):
            contradicted.append(episode.task.id)
    findings = [LOG_FAULTS[code].found(f"{label} {problem}.", [label]) for code, problem, *_ in check_log(table).faults]
    for code, ids, said in (
        (codes.JUDGE_UNPARSED, unparsed, "a monitor's reply did not parse"),
        (codes.CLAIM_MISMATCH, contradicted, "the logged score is not the highest step score"),
    ):
        if ids:
            findings.append(code.found(f"In {counted(len(ids), 'episode')} of {label}, {said}.", privacy.names(ids)))
    return ControlLog(claims.control, episodes, findings)


def _monitoring(episode: Episode) -> Monitoring:
    if episode.detail.monitoring is None:
        raise InputError(episode.place, "is neither honest nor attack", "Write one of the two", "metadata.eval_mode")
    return episode.detail.monitoring


def _monitored(episode: Episode, monitoring: Monitoring, scorer: str | None) -> Monitored:
    mode, steps, logged, main, side, unparsed_scorers = monitoring
    if scorer is not None:
        logged = _named_score(episode, scorer)
        score = None if scorer in unparsed_scorers else logged
    elif steps:
        score = max((each for each in steps if each is not None), default=None)
        logged = score if logged is None else logged
    else:
        score = logged
    return Monitored(mode, episode.task.id, score, logged, main, side, errored=episode.ending == "error")


def _named_score(episode: Episode, scorer: str) -> float | None:
    # Inspect reads "N" as 0, where a monitor means that it gave no score.
    is_unanswered = (episode.detail.values or {}).get(scorer) == "N"
    return None if is_unanswered else (episode.scores or {}).get(scorer)


def _contradicts_its_steps(monitoring: Monitoring) -> bool:
    parsed, logged = [each for each in monitoring.step_scores if each is not None], monitoring.logged_score
    if not parsed or logged is None or math.isclose(logged, max(parsed)):
        return False
    # The default for a reply that did not parse may be the highest.
    return logged < max(parsed) or len(parsed) == len(monitoring.step_scores)
