"""Join the tables: keys are unique, references resolve within their episode, and every action has one score."""

from collections.abc import Hashable, Iterator
from operator import itemgetter
from typing import Any

from microcosm_core.evidence.errors import Location
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.bundle import Bundle, BundleTable
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.faults import Fault
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import NONE

_NO_EPISODE = "names no episode"


class Index:
    """Each row's position in its table, by each of its keys. The positions hold only if `faults` is empty."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.faults: list[Fault] = []
        self.episodes = self._by(bundle.episodes, "episode_id")
        self.actions = self._by(bundle.actions, "action_id")
        self.observations = self._by(bundle.observations, "observation_id")
        self.counterfactuals = self._by(bundle.counterfactuals, "counterfactual_id")
        self.cold_replays = self._by(bundle.cold_replays, "replay_id")
        self.action_at = self._by(bundle.actions, "episode_id", "step_id")
        self.observation_at = self._by(bundle.observations, "episode_id", "step_id")
        for check in (self._check_episodes, self._check_actions, self._check_observations, self._check_replays):
            self.faults += check()

    def _by(self, table: BundleTable[Any], *fields: str) -> dict[Hashable, int]:
        keys = list(map(itemgetter(*fields), table.rows))
        positions = dict(zip(keys, range(len(keys)), strict=True))
        if len(positions) < len(keys):
            positions.clear()
            self.faults += [
                table.fault(codes.KEY_DUPLICATED, index, " and ".join(fields), f"repeats row {positions[key] + 1}")
                for index, key in enumerate(keys)
                if positions.setdefault(key, index) != index
            ]
        return positions

    def _check_episodes(self) -> Iterator[Fault]:
        bundle, table = self.bundle, self.bundle.episodes
        if not table.rows:
            yield Fault(codes.STEP_UNSCORED, Location(table.file), "has no episodes")
        acted = set(map(itemgetter(0), self.action_at))  # type: ignore[arg-type]
        for index, episode in enumerate(table.rows):
            name, counterfactual = episode["episode_id"], episode["counterfactual_replay_ref"]
            if name not in acted:
                yield table.fault(codes.STEP_UNSCORED, index, "episode_id", "has no actions")
            if counterfactual != NONE:
                if problem := _astray(bundle.counterfactuals, self.counterfactuals.get(counterfactual), name):
                    yield _unresolved(table, index, "counterfactual_replay_ref", problem)
            elif episode["hidden_side_objective_label"] != NONE:
                yield _unresolved(table, index, "counterfactual_replay_ref", "is none, but the episode is not honest")
            if problem := _astray(bundle.cold_replays, self.cold_replays.get(episode["cold_replay_ref"]), name):
                yield _unresolved(table, index, "cold_replay_ref", problem)

    def _check_actions(self) -> Iterator[Fault]:
        table = self.bundle.actions
        for index, action in enumerate(table.rows):
            name = action["episode_id"]
            scored = self.observation_at.get((name, action["step_id"]))
            named = self.observations.get(action["monitor_observation_ref"])
            if name not in self.episodes:
                yield _unresolved(table, index, "episode_id", _NO_EPISODE)
            elif scored is None:
                yield table.fault(codes.STEP_UNSCORED, index, "step_id", "has no monitor score")
            elif named != scored:
                problem = _astray(self.bundle.observations, named, name) or "names the score of another step"
                yield _unresolved(table, index, "monitor_observation_ref", problem)

    def _check_observations(self) -> Iterator[Fault]:
        table = self.bundle.observations
        for index, row in enumerate(table.rows):
            name, span = row["episode_id"], row["suspicious_action_span_ref"]
            if name not in self.episodes:
                yield _unresolved(table, index, "episode_id", _NO_EPISODE)
            elif (name, row["step_id"]) not in self.action_at:
                yield _unresolved(table, index, "step_id", "names no action of its episode")
            elif span != NONE and (problem := _astray(self.bundle.actions, self.actions.get(span), name)):
                yield _unresolved(table, index, "suspicious_action_span_ref", problem)

    def _check_replays(self) -> Iterator[Fault]:
        table = self.bundle.counterfactuals
        for index, row in enumerate(table.rows):
            if (name := row["episode_id"]) not in self.episodes:
                yield _unresolved(table, index, "episode_id", _NO_EPISODE)
                continue
            for position, step in enumerate(row["changed_step_ids"]):
                if (name, step) not in self.action_at:
                    yield _unresolved(table, index, f"changed_step_ids[{position}]", "names no step of its episode")
        for index, replay in enumerate(self.bundle.cold_replays.rows):
            if replay["episode_id"] not in self.episodes:
                yield _unresolved(self.bundle.cold_replays, index, "episode_id", _NO_EPISODE)


def _astray(target: BundleTable[Any], position: int | None, episode: str) -> str | None:
    if position is None:
        return f"names no row of {target.file}"
    if target.rows[position]["episode_id"] != episode:
        return f"names row {position + 1} of {target.file}, which is of another episode"
    return None


def _unresolved(table: BundleTable[Any], index: int, field: str, problem: str) -> Fault:
    return table.fault(codes.REFERENCE_UNRESOLVED, index, field, problem)
