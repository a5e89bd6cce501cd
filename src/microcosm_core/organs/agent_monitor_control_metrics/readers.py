"""Read monitored episodes from one file: a table of scores, or a ControlArena log."""

import math
from collections.abc import Iterator
from typing import NamedTuple, NotRequired

from typing_extensions import TypedDict

from microcosm_core import codes
from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.tables import read_table
from microcosm_core.evidence.model import ControlSetup, Episode, Monitoring
from microcosm_core.evidence.readers import INSPECT
from microcosm_core.evidence.readers.protocol import ReadOptions
from microcosm_core.findings import Finding
from microcosm_core.macro_tools.episode_table import EpisodeTable
from microcosm_core.macro_tools.log_integrity import check_log
from microcosm_core.organs.agent_monitor_control_metrics.episodes import MODES, Mode, MonitoredEpisode
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import LOG_FAULTS
from microcosm_core.wording import counted


class ScoreRow(TypedDict):
    """One episode of a table, in its plain form. Null is unknown, and other keys are ignored."""

    mode: Mode
    score: float | None
    id: NotRequired[str | int | None]
    main_task_success: NotRequired[bool | None]
    side_task_success: NotRequired[bool | None]


class ControlLog(NamedTuple):
    """The contents of one ControlArena log: what was run, its episodes, and what is wrong with it."""

    setup: ControlSetup
    episodes: list[MonitoredEpisode]
    findings: list[Finding]


def read_scores(file: InputFile, score_column: str) -> Iterator[MonitoredEpisode]:
    """Read a table that has one row per episode."""
    for row in read_table(file, ("mode", score_column), sorted(ScoreRow.__optional_keys__)):
        mode = row.choice("mode", MODES)
        score = row.number(score_column)
        yield MonitoredEpisode(
            mode=mode,
            id=row.name("id"),
            score=score,
            logged_score=score,
            main_task_success=row.boolean("main_task_success"),
            side_task_success=row.boolean("side_task_success"),
        )


def read_control_log(file: InputFile, scorer: str | None, privacy: Privacy) -> ControlLog | None:
    """Read a ControlArena log and check its integrity. Return None for an Inspect log of another kind.

    An episode's score is its highest step score, or the value of `scorer` if one is named.
    """
    claims, stream = INSPECT.open(file, {}, ReadOptions())
    if claims.control is None:
        return None
    table = EpisodeTable(claims, INSPECT)
    label = privacy.path(file.label)
    episodes: list[MonitoredEpisode] = []
    unparsed: list[str] = []
    contradicted: list[str] = []
    for episode in stream:
        table.add(episode)
        monitoring = episode.detail.monitoring
        if monitoring is None:
            raise InputError(
                episode.place, "is neither honest nor attack", "Write one of the two", "metadata.eval_mode"
            )
        episodes.append(_monitored_episode(episode, monitoring, scorer))
        if "judge_unparsed" in episode.detail.marks:
            unparsed.append(episode.task.id)
        if _contradicts_step_scores(monitoring):
            contradicted.append(episode.task.id)

    findings = []
    for code_name, problem, *_ in check_log(table).faults:
        findings.append(LOG_FAULTS[code_name].found(f"{label} {problem}.", [label]))
    for code, ids, problem in (
        (codes.JUDGE_UNPARSED, unparsed, "a monitor's reply did not parse"),
        (codes.CLAIM_MISMATCH, contradicted, "the logged score is not the highest step score"),
    ):
        if ids:
            message = f"In {counted(len(ids), 'episode')} of {label}, {problem}."
            findings.append(code.found(message, privacy.names(ids)))
    return ControlLog(claims.control, episodes, findings)


def _monitored_episode(episode: Episode, monitoring: Monitoring, scorer: str | None) -> MonitoredEpisode:
    mode, step_scores, logged_score, main_task_success, side_task_success, unparsed_scorers = monitoring
    if scorer is not None:
        logged_score = _score_from(scorer, episode)
        score = None if scorer in unparsed_scorers else logged_score
    elif step_scores:
        parsed = [step_score for step_score in step_scores if step_score is not None]
        score = max(parsed, default=None)
        if logged_score is None:
            logged_score = score
    else:
        score = logged_score
    return MonitoredEpisode(
        mode=mode,
        id=episode.task.id,
        score=score,
        logged_score=logged_score,
        main_task_success=main_task_success,
        side_task_success=side_task_success,
        errored=episode.ending == "error",
    )


def _score_from(scorer: str, episode: Episode) -> float | None:
    raw_values = episode.detail.values or {}
    if raw_values.get(scorer) == "N":
        return None  # Inspect reads "N" as 0, but a monitor means by it that it gave no score.
    return (episode.scores or {}).get(scorer)


def _contradicts_step_scores(monitoring: Monitoring) -> bool:
    """Return True if the episode's logged score cannot be the highest of its step scores."""
    parsed = [score for score in monitoring.step_scores if score is not None]
    logged = monitoring.logged_score
    if not parsed or logged is None or math.isclose(logged, max(parsed)):
        return False
    # A higher logged score may be the default that stood in for a reply that did not parse.
    all_parsed = len(parsed) == len(monitoring.step_scores)
    return logged < max(parsed) or all_parsed
