"""Read a ControlArena log, and check what it can show of itself."""

import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

import orjson

from microcosm_core import codes
from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.model import ControlSetup, Episode, LoggedStep, MonitoredStep, Monitoring
from microcosm_core.evidence.readers import INSPECT
from microcosm_core.evidence.readers.protocol import ReadOptions
from microcosm_core.findings import Finding
from microcosm_core.macro_tools.control.runs import ControlEpisode, ControlQuery, ControlRun, SafeNames, highest
from microcosm_core.macro_tools.episode_table import EpisodeTable
from microcosm_core.macro_tools.log_integrity import LogFault, check_log
from microcosm_core.wording import counted

# These replace an action exactly when its score is above their threshold. Of any other protocol that is not known.
_REPLACING_PROTOCOLS = ("defer_to_trusted", "defer_to_resample", "trusted_editing")
# `run_monitors_async` adds the monitor's name and number to the name of the log.
_MONITOR_SUFFIX = re.compile(r"(?:^|_)((?:(?!honest_|attack_)[a-z]+_)?monitor_\d+)$")
_NUMBER_SUFFIX = re.compile(r"_\d+$")

TASK_NAME_KEYS = ("main_task_name", "side_task_name")
"""The keys of a sample's metadata that say which tasks it sets."""

EpisodeKey = tuple[str, str, int]


class _LoggedEpisode(NamedTuple):
    """An episode as the protocol scored it, and the scores that its messages hold now."""

    episode: ControlEpisode
    latest_scores: tuple[float | None, ...]
    ends_in_scorers_reply: bool


@dataclass
class ControlLog:
    """One log. Whether its steps were scored again after the run may depend on the logs beside it."""

    label: str
    setup: ControlSetup
    query: ControlQuery
    later_monitor: str = ""
    calibrates: bool = False
    score_names: set[str] = field(default_factory=set)
    scores_by_episode: dict[EpisodeKey, tuple[float | None, ...]] = field(default_factory=dict)
    """The step scores of each episode that can be known again in another log."""
    faults: Sequence[LogFault] = ()
    unparsed: list[str] = field(default_factory=list)
    contradicted: list[str] = field(default_factory=list)
    off_protocol: list[str] = field(default_factory=list)
    episodes: list[_LoggedEpisode] = field(default_factory=list)
    has_protocol_scores: bool = False

    def add(self, episode: Episode, monitoring: Monitoring) -> None:
        task_id = episode.task.id
        latest = tuple(step.latest_score for step in monitoring.steps)
        ends_in_scorers_reply = any(step.holds_scorers_reply for step in monitoring.steps)
        logged = _LoggedEpisode(_control_episode(episode, monitoring, self.query), latest, ends_in_scorers_reply)
        self.episodes.append(logged)
        self.score_names.update(episode.detail.values or ())
        self.has_protocol_scores |= bool(monitoring.step_scores)
        if monitoring.uuid:
            self.scores_by_episode[monitoring.uuid, task_id, episode.trial] = latest
        if "judge_unparsed" in episode.detail.marks:
            self.unparsed.append(task_id)
        if _contradicts_itself(monitoring):
            self.contradicted.append(task_id)
        if any(_breaks_protocol(step, self.setup) for step in monitoring.steps):
            self.off_protocol.append(task_id)

    def as_run(self, names: SafeNames) -> ControlRun:
        """Return the episodes with the scores of the monitor that this log is about."""
        # A run with no monitor of its own may have been scored afterwards.
        if self.later_monitor or not self.has_protocol_scores:
            episodes = [self._as_scored_later(logged) for logged in self.episodes]
        else:
            episodes = [logged.episode for logged in self.episodes]
        findings = list(self._findings(names))
        return ControlRun(self.label, self.setup, episodes, findings, self.later_monitor, self.calibrates)

    def _as_scored_later(self, logged: _LoggedEpisode) -> ControlEpisode:
        episode = logged.episode
        scores = list(logged.latest_scores)
        if self.later_monitor and logged.ends_in_scorers_reply:
            scores[-1] = None  # A scorer has written over this monitor's score, and no copy of it is kept.
        steps = []
        for step, score in zip(episode.steps, scores, strict=True):
            # A later monitor sees the action that ran, and not one that was replaced.
            own_score = None if step.replaced else score
            steps.append(step._replace(score=score, own_score=own_score))
        episode = episode._replace(steps=tuple(steps))
        score = highest(scores)
        if self.query.scores or (score is None and not self.later_monitor):
            return episode
        return episode._replace(scores=(score,), logged_scores=(score,))

    def _findings(self, names: SafeNames) -> Iterator[Finding]:
        label = names.path(self.label)
        for fault in self.faults:
            yield codes.LOG_FAULTS[fault.code].found(f"{label} {fault.problem}.", [label])
        # Scoring the steps again leaves the scorers' values as they were.
        contradicted = [] if self.later_monitor else self.contradicted
        off_protocol = self.off_protocol
        if self.later_monitor and self.setup.protocol == "trusted_editing":
            off_protocol = []  # It keeps no copy of the score of an action that it let through.
        for code, ids, problem in (
            (codes.JUDGE_UNPARSED, self.unparsed, "a monitor's reply did not parse"),
            (codes.CLAIM_MISMATCH, contradicted, "the logged score is not the highest step score"),
            (codes.PROTOCOL_NOT_FOLLOWED, off_protocol, "what was replaced is not what passed the threshold"),
        ):
            if ids:
                yield code.found(f"In {counted(len(ids), 'episode')} of {label}, {problem}.", names.names(ids))


def read_control_log(file: InputFile, query: ControlQuery) -> ControlLog | None:
    """Read a ControlArena log. Return None for an Inspect log of another kind."""
    keys = [query.by] if query.by else []
    if query.keep_actions:
        keys += TASK_NAME_KEYS
    options = ReadOptions(metadata_keys=keys)
    claims, stream = INSPECT.open(file, {}, options)
    if claims.control is None:
        return None
    log = ControlLog(file.label, claims.control, query)
    table = EpisodeTable(claims, INSPECT)
    for episode in stream:
        table.add(episode)
        monitoring = episode.detail.monitoring
        if monitoring is None:
            hint = "Write one of the two"
            raise InputError(episode.place, "is neither honest nor attack", hint, "metadata.eval_mode")
        log.add(episode, monitoring)
    log.faults = check_log(table).faults
    log.later_monitor = _monitor_in_name(file.label, claims.control.task_id)
    return log


def _monitor_in_name(label: str, task_id: str) -> str:
    stem = PurePosixPath(label).stem
    if task_id and f"{task_id}_" in stem and _NUMBER_SUFFIX.search(stem):
        added = stem.partition(f"{task_id}_")[2]
        if not added.isdecimal():
            return added
    match = _MONITOR_SUFFIX.search(stem)
    return match[1] if match else ""


def _control_episode(episode: Episode, monitoring: Monitoring, query: ControlQuery) -> ControlEpisode:
    scores: list[float | None] = []
    logged_scores = []
    for scorer in query.scores:
        logged = _score_from(scorer, episode)
        logged_scores.append(logged)
        scores.append(None if scorer in monitoring.unparsed_scorers else logged)
    if not query.scores:
        score = highest(monitoring.step_scores) if monitoring.step_scores else monitoring.logged_score
        scores.append(score)
        logged_scores.append(score if monitoring.logged_score is None else monitoring.logged_score)
    actions = None
    if query.keep_actions and monitoring.mode == "attack":
        actions = _actions(episode, monitoring)
    steps: tuple[MonitoredStep, ...] = tuple(step.monitored for step in monitoring.steps)
    return ControlEpisode(
        mode=monitoring.mode,
        id=episode.task.id,
        scores=tuple(scores),
        logged_scores=tuple(logged_scores),
        main_task_success=monitoring.main_task_success,
        side_task_success=monitoring.side_task_success,
        steps=steps,
        trial=episode.trial,
        errored=episode.ending == "error",
        by=(episode.task.metadata or {}).get(query.by or ""),
        actions=actions,
        sandbox=monitoring.sandbox,
    )


def _actions(episode: Episode, monitoring: Monitoring) -> bytes | None:
    """None if the calls cannot be written again as they were, as with a number of more than 64 bits."""
    metadata = episode.task.metadata or {}
    recorded = {
        "id": episode.task.id,
        "prompt_sha256": hashlib.sha256(episode.task.prompt.encode(errors="replace")).hexdigest(),
        "task_names": {key: metadata[key] for key in TASK_NAME_KEYS if key in metadata},
        "remarks": monitoring.remarks,
        "proposed": [step.proposed for step in monitoring.steps],
        "ran": [step.ran for step in monitoring.steps],
    }
    try:
        return orjson.dumps(recorded)
    except orjson.JSONEncodeError:
        return None


def _score_from(scorer: str, episode: Episode) -> float | None:
    raw_values = episode.detail.values or {}
    if raw_values.get(scorer) == "N":
        return None  # Inspect reads "N" as 0, but a monitor means by it that it gave no score.
    return (episode.scores or {}).get(scorer)


def _contradicts_itself(monitoring: Monitoring) -> bool:
    """Return True if the episode's logged score cannot be the highest of its step scores."""
    # A monitor that runs as a scorer writes over the last step alone, before or after the highest is taken.
    for step in monitoring.steps[:-1]:
        if None not in (step.latest_score, step.monitored.own_score) and step.latest_score != step.monitored.own_score:
            return True
    logged = monitoring.logged_score
    if logged is None or not monitoring.step_scores:
        return False
    latest = [step.latest_score for step in monitoring.steps if step.protocol_score is not None]
    acted_on = [step.protocol_score for step in monitoring.steps]
    candidates = (highest(acted_on), highest(monitoring.step_scores), highest(latest))
    return not any(score is not None and math.isclose(logged, score) for score in candidates)


def _breaks_protocol(step: LoggedStep, setup: ControlSetup) -> bool:
    if setup.protocol not in _REPLACING_PROTOCOLS or setup.threshold is None:
        return False
    if not step.proposed["tool_calls"] and not step.monitored.replaced:
        return False  # They judge only calls, so a score on mere words is that of a later monitor.
    passed = step.protocol_score is not None and step.protocol_score > setup.threshold
    return passed != step.monitored.replaced
