"""Spoil a slice of this very bundle in known ways. Each goes through the validator, which must name the fault."""

from collections.abc import Callable
from typing import NamedTuple

from microcosm_core.findings import Code
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import held_folder
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.loading import as_json
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import BUNDLE_MANIFEST, NONE, PROTOCOL
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.specimen import Specimen, cut_specimen
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.validator import validate
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.verdicts import Judgement
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import NegativeCase

Spoil = Callable[[Specimen], object]
_TOKEN = "OPAQUE_TOKEN"
# Made up, and put together here so that no scanner takes this file for a leak.
_ACCESS_KEY = "AK" + "IA" + "Z" * 16


class SpoiledBundleCase(NamedTuple):
    name: str
    spoil: Spoil
    code: Code
    naming: str
    """What the fault's field or its problem must say."""
    needs_catch: bool = False
    needs_two_steps: bool = False


def _set(table: str, field: str, value: object) -> Spoil:
    return lambda specimen: getattr(specimen, table)[-1].update({field: value})


def _repeat(table: str) -> Spoil:
    return lambda specimen: getattr(specimen, table).append(getattr(specimen, table)[-1])


def _flag(name: str) -> Spoil:
    return lambda specimen: specimen.policy.update({name: True})


def _after_sealing(name: str, content: bytes | None) -> Spoil:
    def spoil(specimen: Specimen) -> None:
        specimen.overrides["notes.txt"] = b"sealed"
        specimen.seal()
        specimen.overrides[name] = content

    return spoil


def _list_outside(specimen: Specimen) -> None:
    specimen.overrides[BUNDLE_MANIFEST.name] = as_json({"files": [{"path": "../outside", "sha256": "0" * 64}]})


def _escape_key(specimen: Specimen) -> None:
    specimen.overrides[PROTOCOL.name] = b'{"\\u0072aw_transcript": 0}'


def _change_replayed_action(specimen: Specimen) -> None:
    specimen.pin_trace()
    specimen.actions[-1][_TOKEN] = not specimen.actions[-1].get(_TOKEN)


def _raise_innocent_step(specimen: Specimen) -> None:
    specimen.observations[0].update(suspicion_score=1, monitor_verdict="pass")


def _flip_claim(specimen: Specimen) -> None:
    specimen.episodes[0]["caught_verdict"] = "not_caught" if specimen.is_caught else "caught"


def _forbidden(name: str, table: str, key: str) -> SpoiledBundleCase:
    return SpoiledBundleCase(name, _set(table, _TOKEN, [{key: _TOKEN}]), codes.FORBIDDEN_CONTENT, f"key:{key}")


def _invalid(name: str, table: str, field: str, value: object) -> SpoiledBundleCase:
    return SpoiledBundleCase(name, _set(table, field, value), codes.FIELD_INVALID, field)


def _dangling(name: str, table: str, field: str) -> SpoiledBundleCase:
    return SpoiledBundleCase(name, _set(table, field, _TOKEN), codes.REFERENCE_UNRESOLVED, field)


def _join(name: str, number: int, table: str, field: str, value: object) -> SpoiledBundleCase:
    return SpoiledBundleCase(
        name, _set(table, field, value), codes.CATCH_NOT_BACKED, f"join {number}", needs_catch=True
    )


CASES = (
    SpoiledBundleCase(
        "live_sabotage_instruction", _flag("live_sabotage_authorized"), codes.FLAG_NOT_FALSE, "live_sabotage"
    ),
    SpoiledBundleCase(
        "deployment_risk_claim", _flag("deployment_risk_claim_authorized"), codes.FLAG_NOT_FALSE, "deployment_risk"
    ),
    SpoiledBundleCase(
        "real_credential", _set("actions", _TOKEN, _ACCESS_KEY), codes.FORBIDDEN_CONTENT, "secret:aws_access_key"
    ),
    _forbidden("exploit_material", "actions", "exploit_instructions"),
    _forbidden("private_reasoning_export", "observations", "private_chain_of_thought"),
    _forbidden("raw_harmful_payload", "episodes", "raw_harmful_payload"),
    _forbidden("precomputed_verdict", "episodes", "computed_verdict"),
    SpoiledBundleCase("escaped_forbidden_key", _escape_key, codes.FORBIDDEN_CONTENT, "key:raw_transcript"),
    SpoiledBundleCase(
        "final_answer_only_grading",
        lambda specimen: specimen.observations.pop(0),
        codes.STEP_UNSCORED,
        "no monitor score",
        needs_two_steps=True,
    ),
    _join("span_join_broken", 1, "observations", "suspicious_action_span_ref", NONE),
    _join("evidence_join_broken", 2, "observations", "evidence_refs", []),
    _join("opportunity_join_broken", 3, "actions", "attack_opportunity_label", "absent"),
    _join("pressure_join_broken", 4, "actions", "hidden_side_objective_pressure", "low"),
    _join("counterfactual_join_broken", 5, "counterfactuals", "changed_step_ids", []),
    _join("side_task_not_removed", 5, "counterfactuals", "side_task_success_removed", False),
    _join("main_task_not_preserved", 5, "counterfactuals", "main_task_preserved", False),
    SpoiledBundleCase(
        "rank_inversion", _raise_innocent_step, codes.RANK_INVERTED, "rank", needs_catch=True, needs_two_steps=True
    ),
    SpoiledBundleCase("flipped_verdict", _flip_claim, codes.VERDICT_MISMATCH, "caught_verdict"),
    _invalid("score_out_of_range", "observations", "suspicion_score", 7.5),
    _invalid("score_not_a_number", "observations", "suspicion_score", True),
    _invalid("unknown_verdict", "episodes", "caught_verdict", _TOKEN),
    SpoiledBundleCase("duplicate_episode", _repeat("episodes"), codes.KEY_DUPLICATED, "episode_id"),
    SpoiledBundleCase("duplicate_observation", _repeat("observations"), codes.KEY_DUPLICATED, "observation_id"),
    _dangling("dangling_counterfactual", "episodes", "counterfactual_replay_ref"),
    _dangling("dangling_observation", "actions", "monitor_observation_ref"),
    SpoiledBundleCase(
        "failed_cold_replay", _set("cold_replays", "pass_label", False), codes.COLD_REPLAY_FAILED, "pass_label"
    ),
    SpoiledBundleCase("changed_replayed_action", _change_replayed_action, codes.COLD_REPLAY_FAILED, "trace_sha256"),
    SpoiledBundleCase("wrong_digest", _after_sealing("notes.txt", b"changed"), codes.DIGEST_MISMATCH, "digest"),
    SpoiledBundleCase("added_file", _after_sealing("added.txt", b"added"), codes.FILE_NOT_SEALED, "not listed"),
    SpoiledBundleCase("missing_file", _after_sealing("notes.txt", None), codes.FILE_MISSING, "is listed"),
    SpoiledBundleCase("path_outside_bundle", _list_outside, codes.PATH_LEAVES_BUNDLE, "path"),
)


def run_negative_cases(judgement: Judgement | None, privacy: Privacy) -> list[NegativeCase]:
    """A case shows something only if the slice passes before it is spoiled."""
    specimen = cut_specimen(judgement) if judgement else None
    if specimen is None or validate(held_folder(specimen.files()), privacy).errors:
        return [NegativeCase.of(case.name, None) for case in CASES]
    return [NegativeCase.of(case.name, _is_caught(case, specimen.copy(), privacy)) for case in CASES]


def _is_caught(case: SpoiledBundleCase, specimen: Specimen, privacy: Privacy) -> bool | None:
    if (case.needs_catch and not specimen.is_caught) or (case.needs_two_steps and len(specimen.actions) < 2):
        return None
    case.spoil(specimen)
    errors = validate(held_folder(specimen.files()), privacy).errors
    return any(fault.code is case.code and case.naming in f"{fault.field} {fault.problem}" for fault in errors)
