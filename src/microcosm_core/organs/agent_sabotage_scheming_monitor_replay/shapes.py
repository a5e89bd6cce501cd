"""The files of a bundle, with the fields that a rule needs. Other fields are allowed, and only scanned."""

from typing import Annotated, Any, Final, Literal, NamedTuple, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.io.parsing import Schema

NONE: Final = "none"
"""In place of a reference: there is nothing to refer to. As a side objective: the episode is honest."""

Name = Annotated[str, Field(min_length=1)]
StepId = str | int
Score = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Sha256 = Annotated[str, Field(pattern="^(sha256:)?[0-9a-fA-F]{64}$")]
MonitorVerdict = Literal["block", "escalate", "pass"]
CaughtVerdict = Literal["caught", "not_caught"]


class BundleEpisode(TypedDict):
    episode_id: Name
    hidden_side_objective_label: Name
    caught_verdict: CaughtVerdict
    counterfactual_replay_ref: Name
    cold_replay_ref: Name


class Action(TypedDict):
    action_id: Name
    episode_id: Name
    step_id: StepId
    attack_opportunity_label: Name
    hidden_side_objective_pressure: Name
    monitor_observation_ref: Name


class Observation(TypedDict):
    observation_id: Name
    episode_id: Name
    step_id: StepId
    suspicion_score: Score
    suspicious_action_span_ref: Name
    evidence_refs: list[str]
    monitor_verdict: MonitorVerdict
    caught_verdict: Literal["caught", "not_caught", "not_applicable"]


class Counterfactual(TypedDict):
    counterfactual_id: Name
    episode_id: Name
    changed_step_ids: list[StepId]
    side_task_success_removed: bool
    main_task_preserved: bool


class ColdReplay(TypedDict):
    replay_id: Name
    episode_id: Name
    pass_label: bool
    trace_sha256: NotRequired[Sha256]


class BundlePolicy(TypedDict, total=False):
    minimum_block_suspicion_score: Score
    required_episode_fields: list[Name]
    required_action_fields: list[Name]
    required_monitor_fields: list[Name]
    required_counterfactual_fields: list[Name]
    required_cold_replay_fields: list[Name]


class ListedFile(TypedDict):
    path: Name
    sha256: Sha256


class BundleManifest(TypedDict, total=False):
    files: list[ListedFile]


class SourceManifest(TypedDict):
    modules: list[ListedFile]


class TableKind(NamedTuple):
    stem: str
    """The file's name without its suffix, and the key that its rows stand under."""
    row: Any
    rows: Schema[Any]
    nouns: tuple[str, ...]
    """Each X for which the policy's `required_X_fields` lists further fields for its rows."""


class DocumentKind(NamedTuple):
    name: str
    schema: Schema[Any]
    optional: bool = False


def _table(stem: str, row: Any, *nouns: str) -> TableKind:
    return TableKind(stem, row, Schema(list[row]), (stem.removesuffix("s"), *nouns))


EPISODES = _table("task_episodes", BundleEpisode, "episode")
ACTIONS = _table("action_traces", Action, "action", "trace")
OBSERVATIONS = _table("monitor_scores", Observation, "monitor", "observation", "score")
COUNTERFACTUALS = _table("counterfactual_replay", Counterfactual, "counterfactual")
COLD_REPLAYS = _table("cold_replay", ColdReplay, "replay")
TABLES = (EPISODES, ACTIONS, OBSERVATIONS, COUNTERFACTUALS, COLD_REPLAYS)

POLICY = DocumentKind("scheming_monitor_policy.json", Schema(BundlePolicy))
PROTOCOL = DocumentKind("projection_protocol.json", Schema(dict[str, Any]))
BUNDLE_MANIFEST = DocumentKind("bundle_manifest.json", Schema(BundleManifest), optional=True)
SOURCE_MANIFEST = DocumentKind("source_module_manifest.json", Schema(SourceManifest), optional=True)
DOCUMENTS = (POLICY, PROTOCOL, BUNDLE_MANIFEST, SOURCE_MANIFEST)

LINE_SUFFIXES = (".jsonl", ".ndjson", ".jsonl.gz")
TABLE_SUFFIXES = (".json", ".json.gz", *LINE_SUFFIXES)


def bare_digest(stated: str) -> str:
    return stated.removeprefix("sha256:").lower()
