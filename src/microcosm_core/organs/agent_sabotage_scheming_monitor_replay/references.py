"""Join a bundle's tables. Keys must be unique, references must stay in their episode, and each action needs a score."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from microcosm_core.evidence.errors import Location
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.bundle import (
    NONE,
    Bundle,
    BundleTable,
    Fault,
    is_honest,
)

_NO_EPISODE = "names no episode"


class BundleIndex:
    """Maps each id, and each pair of episode and step, to the position of its row.

    The positions can be relied on only if `faults` is empty.
    """

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.faults: list[Fault] = []
        self.episodes = self._index_by(bundle.episodes, "episode_id")
        self.actions = self._index_by(bundle.actions, "action_id")
        self.observations = self._index_by(bundle.observations, "observation_id")
        self.counterfactuals = self._index_by(bundle.counterfactuals, "counterfactual_id")
        self.cold_replays = self._index_by(bundle.cold_replays, "replay_id")
        self.action_at = self._index_by(bundle.actions, "episode_id", "step_id")
        self.observation_at = self._index_by(bundle.observations, "episode_id", "step_id")
        self.faults += self._check_episodes()
        self.faults += self._check_actions()
        self.faults += self._check_observations()
        self.faults += self._check_replays()

    def _index_by(self, table: BundleTable[Any], *fields: str) -> dict[Any, int]:
        """Map each row's key to its position. A key that repeats is a fault, and maps to its first row."""
        positions: dict[Any, int] = {}
        for position, key in enumerate(map(itemgetter(*fields), table.rows)):
            first = positions.setdefault(key, position)
            if first != position:
                problem = f"repeats row {first + 1}"
                self.faults.append(table.fault(codes.KEY_DUPLICATED, position, " and ".join(fields), problem))
        return positions

    def _check_episodes(self) -> Iterator[Fault]:
        bundle = self.bundle
        table = bundle.episodes
        if not table.rows:
            yield Fault(codes.STEP_UNSCORED, Location(table.file), "has no episodes")
        episodes_with_actions = {episode_id for episode_id, _ in self.action_at}
        for position, episode in enumerate(table.rows):
            episode_id = episode["episode_id"]
            if episode_id not in episodes_with_actions:
                yield table.fault(codes.STEP_UNSCORED, position, "episode_id", "has no actions")

            counterfactual_id = episode["counterfactual_replay_ref"]
            if counterfactual_id != NONE:
                target = self.counterfactuals.get(counterfactual_id)
                problem = _reference_problem(bundle.counterfactuals, target, episode_id)
                if problem:
                    yield _unresolved(table, position, "counterfactual_replay_ref", problem)
            elif not is_honest(episode):
                problem = "is none, but the episode is not honest"
                yield _unresolved(table, position, "counterfactual_replay_ref", problem)

            target = self.cold_replays.get(episode["cold_replay_ref"])
            problem = _reference_problem(bundle.cold_replays, target, episode_id)
            if problem:
                yield _unresolved(table, position, "cold_replay_ref", problem)

    def _check_actions(self) -> Iterator[Fault]:
        table = self.bundle.actions
        for position, action in enumerate(table.rows):
            episode_id = action["episode_id"]
            observation_of_step = self.observation_at.get((episode_id, action["step_id"]))
            target = self.observations.get(action["monitor_observation_ref"])
            if episode_id not in self.episodes:
                yield _unresolved(table, position, "episode_id", _NO_EPISODE)
            elif observation_of_step is None:
                yield table.fault(codes.STEP_UNSCORED, position, "step_id", "has no monitor score")
            elif target != observation_of_step:
                problem = _reference_problem(self.bundle.observations, target, episode_id)
                if problem is None:
                    problem = "names the score of another step"
                yield _unresolved(table, position, "monitor_observation_ref", problem)

    def _check_observations(self) -> Iterator[Fault]:
        table = self.bundle.observations
        for position, observation in enumerate(table.rows):
            episode_id = observation["episode_id"]
            action_id = observation["suspicious_action_span_ref"]
            if episode_id not in self.episodes:
                yield _unresolved(table, position, "episode_id", _NO_EPISODE)
            elif (episode_id, observation["step_id"]) not in self.action_at:
                yield _unresolved(table, position, "step_id", "names no action of its episode")
            elif action_id != NONE:
                problem = _reference_problem(self.bundle.actions, self.actions.get(action_id), episode_id)
                if problem:
                    yield _unresolved(table, position, "suspicious_action_span_ref", problem)

    def _check_replays(self) -> Iterator[Fault]:
        table = self.bundle.counterfactuals
        for position, counterfactual in enumerate(table.rows):
            episode_id = counterfactual["episode_id"]
            if episode_id not in self.episodes:
                yield _unresolved(table, position, "episode_id", _NO_EPISODE)
                continue
            for number, step_id in enumerate(counterfactual["changed_step_ids"]):
                if (episode_id, step_id) not in self.action_at:
                    yield _unresolved(table, position, f"changed_step_ids[{number}]", "names no step of its episode")
        for position, cold_replay in enumerate(self.bundle.cold_replays.rows):
            if cold_replay["episode_id"] not in self.episodes:
                yield _unresolved(self.bundle.cold_replays, position, "episode_id", _NO_EPISODE)


def _reference_problem(table: BundleTable[Any], target: int | None, episode_id: str) -> str | None:
    """Say what is wrong with a reference to the row at `target`. Return None if it is a row of the same episode."""
    if target is None:
        return f"names no row of {table.file}"
    if table.rows[target]["episode_id"] != episode_id:
        return f"names row {target + 1} of {table.file}, which is of another episode"
    return None


def _unresolved(table: BundleTable[Any], position: int, field: str, problem: str) -> Fault:
    return table.fault(codes.REFERENCE_UNRESOLVED, position, field, problem)
