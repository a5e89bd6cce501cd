"""Group the episodes that may be pooled: those of one setting, protocol, choice of models and monitor.

Within a group, attack policies share the honest episodes, and their attacks stay apart.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.model import ControlSetup
from microcosm_core.macro_tools.control.runs import TABLE_SETUP, ControlEpisode, ControlRun, SafeNames


class Attacks(NamedTuple):
    """The attacks of one policy, and the setup that they ran in."""

    setup: ControlSetup
    episodes: list[ControlEpisode]


@dataclass
class ControlGroup:
    """The honest episodes of one defence, and the attacks on it."""

    name: str
    """Safe to show in a record, as the names of the policies are."""
    setup: ControlSetup
    later_monitor: str
    honest: list[ControlEpisode] = field(default_factory=list)
    attacks: dict[str, Attacks] = field(default_factory=dict)
    """By attack policy."""
    calibration: list[ControlEpisode] = field(default_factory=list)
    """Other honest episodes, which serve only to set the threshold."""


class _Defence(NamedTuple):
    """All that the episodes of a group have in common."""

    setting: str
    protocol: str
    models: tuple[tuple[str, str], ...]
    protocol_digest: str
    later_monitor: str
    setting_digest: str = ""


def group_runs(runs: Sequence[ControlRun], by: str | None, names: SafeNames) -> list[ControlGroup]:
    """Group the runs' episodes. `by` names the key whose values split each group further."""
    by_defence = _by_defence(runs)
    measured = [defence for defence, alike in by_defence.items() if not all(run.calibrates for run in alike)]
    groups = [_group(_name(defence, measured, names), by_defence[defence], names) for defence in measured]
    # A table does not say what was run, so one that is given to calibrate on serves any group that has no other.
    tables = [run for run in runs if run.calibrates and run.setup == TABLE_SETUP]
    in_tables = [episode for run in tables for episode in run.episodes if episode.mode == "honest"]
    for group in groups:
        group.calibration = group.calibration or in_tables
    if by is None:
        return groups
    if all(episode.by is None for run in runs for episode in run.episodes):
        raise UsageError(f"No episode has a value for {names.name(by)}. Give --by a key of the samples' metadata.")
    return [part for group in groups for part in _split(group, by, names)]


def _by_defence(runs: Sequence[ControlRun]) -> dict[_Defence, list[ControlRun]]:
    """A setting's parameters split the runs only if the honest runs differ in them.

    Otherwise they are part of the attack, as the choice of a side task is.
    """
    honest_settings: dict[_Defence, set[str]] = defaultdict(set)
    for run in runs:
        if not run.calibrates and any(episode.mode == "honest" for episode in run.episodes):
            honest_settings[_defence(run)].add(run.setup.setting_parameters)
    by_defence = defaultdict(list)
    for run in runs:
        defence = _defence(run)
        if len(honest_settings[defence]) > 1:
            defence = defence._replace(setting_digest=_digest(run.setup.setting_parameters))
        by_defence[defence].append(run)
    return by_defence


def _defence(run: ControlRun) -> _Defence:
    setup = run.setup
    return _Defence(setup.setting, setup.protocol, setup.models, setup.protocol_digest, run.later_monitor)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _group(name: str, runs: Sequence[ControlRun], names: SafeNames) -> ControlGroup:
    group = ControlGroup(name, runs[0].setup, runs[0].later_monitor)
    for run in runs:
        honest = [episode for episode in run.episodes if episode.mode == "honest"]
        if run.calibrates:
            group.calibration += honest
            continue
        group.honest += honest
        by_policy = defaultdict(list)
        for episode in run.episodes:
            if episode.mode == "attack":
                by_policy[episode.attack_policy].append(episode)
        for stated, episodes in by_policy.items():
            policy = names.name(stated)
            if run.setup != TABLE_SETUP:
                policy = _digest(run.setup.attack_digest + run.setup.setting_parameters)
            group.attacks.setdefault(policy, Attacks(run.setup, [])).episodes.extend(episodes)
    group.attacks = dict(sorted(group.attacks.items()))
    return group


def _name(defence: _Defence, defences: Collection[_Defence], names: SafeNames) -> str:
    """Name a group by its setting and protocol. Where groups share both, add that in which they differ."""
    if not defence.protocol_digest:
        return "table"
    similar = [other for other in defences if other[:2] == defence[:2]]
    parts = [part for part in (defence.setting, defence.protocol) if part]
    for role, model in defence.models:
        if any((role, model) not in other.models for other in similar):
            parts.append(f"{role}={model}")
    if any(other.protocol_digest != defence.protocol_digest for other in similar):
        parts.append(f"protocol={defence.protocol_digest[:8]}")
    if defence.setting_digest:
        parts.append(f"setting={defence.setting_digest}")
    if defence.later_monitor:
        parts.append(f"monitor={defence.later_monitor}")
    return " ".join(names.names(parts)) or "log"


def _split(group: ControlGroup, key: str, names: SafeNames) -> Iterator[ControlGroup]:
    """Yield a group for each value. Where no honest episode has the value, as with a side task, all are used."""
    attack_values = {episode.by for attacks in group.attacks.values() for episode in attacks.episodes}
    honest_values = {episode.by for episode in group.honest}
    values = attack_values
    if attack_values <= honest_values:
        values = honest_values  # Honest episodes that no attack matches are reported, not dropped.
    for value in sorted(values, key=lambda value: (value is None, value)):
        attacks = {}
        for policy, (setup, episodes) in group.attacks.items():
            matching = _with_value(episodes, value)
            if matching:
                attacks[policy] = Attacks(setup, matching)
        yield replace(
            group,
            name=f"{group.name} {names.name(key)}={names.name(value or 'none')}",
            honest=_with_value(group.honest, value) or group.honest,
            attacks=attacks,
            calibration=_with_value(group.calibration, value) or group.calibration,
        )


def _with_value(episodes: Sequence[ControlEpisode], value: str | None) -> list[ControlEpisode]:
    return [episode for episode in episodes if episode.by == value]
