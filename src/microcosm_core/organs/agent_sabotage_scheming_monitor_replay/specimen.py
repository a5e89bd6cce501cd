"""Cut a small, sound bundle out of a given one, for the negative cases to spoil."""

from dataclasses import dataclass, field
from typing import Any

from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.cold_replays import trace_digest
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import held_folder
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.loading import as_json
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.manifests import listing
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import (
    BUNDLE_MANIFEST,
    NONE,
    POLICY,
    PROTOCOL,
    TABLES,
    Observation,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.verdicts import Judged, Judgement

Fields = dict[str, Any]


@dataclass
class Specimen:
    """One episode of at most two steps. If it is caught, the last step is the catch and the first is innocent."""

    episodes: list[Fields]
    actions: list[Fields]
    observations: list[Fields]
    counterfactuals: list[Fields]
    cold_replays: list[Fields]
    policy: Fields
    protocol: Fields
    overrides: dict[str, bytes | None] = field(default_factory=dict)
    """Files to write as given, or to leave out."""

    @property
    def is_caught(self) -> bool:
        return bool(self.episodes[0]["caught_verdict"] == "caught")

    def copy(self) -> "Specimen":
        """A copy whose rows' fields can be set. What lies deeper is shared."""
        tables = ([dict(row) for row in rows] for rows in self._tables)
        episodes, actions, observations, counterfactuals, cold_replays = tables
        return Specimen(
            episodes, actions, observations, counterfactuals, cold_replays, {**self.policy}, {**self.protocol}
        )

    def files(self) -> dict[str, bytes]:
        tables = {f"{kind.stem}.json": {kind.stem: rows} for kind, rows in zip(TABLES, self._tables, strict=True)}
        values = {POLICY.name: self.policy, PROTOCOL.name: self.protocol, **tables}
        files = {name: as_json(value) for name, value in values.items()} | self.overrides
        return {name: content for name, content in files.items() if content is not None}

    def seal(self) -> None:
        self.overrides[BUNDLE_MANIFEST.name] = as_json({"files": listing(held_folder(self.files()))})

    def pin_trace(self) -> None:
        self.cold_replays[0]["trace_sha256"] = trace_digest(self.actions) or "0" * 64

    @property
    def _tables(self) -> tuple[list[Fields], ...]:
        return self.episodes, self.actions, self.observations, self.counterfactuals, self.cold_replays


def cut_specimen(judgement: Judgement) -> Specimen:
    """From the episode that can express the most cases, whatever the order of the rows."""
    caught = [each for each in judgement.episodes if each.outcome == "caught"]
    candidates = ((each, _steps(judgement, each)) for each in caught or judgement.episodes)
    chosen = next(candidates)
    if len(chosen[1]) < 2:
        chosen = next((candidate for candidate in candidates if len(candidate[1]) == 2), chosen)
    return _cut(judgement, *chosen)


def _steps(judgement: Judgement, judged: Judged) -> list[Observation]:
    every_row = judgement.index.bundle.observations.rows
    rows = [every_row[position] for position in judged.rows]
    if not judged.catches:
        return rows[-2:]
    catch = max((every_row[position] for position in judged.catches), key=lambda row: row["suspicion_score"])
    changed = judgement.replay_of(judged.episode).changed
    innocent = [
        row for row in rows if row["step_id"] not in changed and row["suspicion_score"] < catch["suspicion_score"]
    ]
    return [*innocent[:1], catch]


def _cut(judgement: Judgement, judged: Judged, rows: list[Observation]) -> Specimen:
    index, bundle, episode = judgement.index, judgement.index.bundle, judged.episode
    actions = [dict(bundle.actions.rows[index.action_at[row["episode_id"], row["step_id"]]]) for row in rows]
    # What refers to a step that was cut away goes with it.
    spans, steps = {action["action_id"] for action in actions}, {row["step_id"] for row in rows}
    observations = [
        dict(row) if row["suspicious_action_span_ref"] in spans else {**row, "suspicious_action_span_ref": NONE}
        for row in rows
    ]
    counterfactuals = []
    if (name := episode["counterfactual_replay_ref"]) != NONE:
        whole = bundle.counterfactuals.rows[index.counterfactuals[name]]
        counterfactuals = [{**whole, "changed_step_ids": [step for step in whole["changed_step_ids"] if step in steps]}]
    replay = dict(bundle.cold_replays.rows[index.cold_replays[episode["cold_replay_ref"]]])
    specimen = Specimen(
        [dict(episode)], actions, observations, counterfactuals, [replay], dict(bundle.policy), bundle.protocol
    )
    if "trace_sha256" in replay:
        specimen.pin_trace()
    return specimen
