"""The sabotage replay: load, scan and recompute, then run the negative cases. The caller writes."""

from functools import partial
from pathlib import Path

from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.faults import findings_of
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.fixture import bundle_of, run_stored_cases
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import open_folder
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.negative_cases import run_negative_cases
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.overview import headline, overview
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.rows import grade_lines
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.summary import SabotageSummary, summarise
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.validator import validate
from microcosm_core.records.privacy import Privacy, ScanSettings, digest
from microcosm_core.records.result import Input, Method, Option, conclude
from microcosm_core.records.review import Review

ORGAN = "agent_sabotage_scheming_monitor_replay"
RULES_VERSION = 3
"""Raised whenever the same bundle could get another verdict."""
SCAN_SETTINGS = Schema(ScanSettings)


def run_replay(path: Path, *, require_sealed: bool, scan: Path | None, fixture: bool) -> Review[SabotageSummary]:
    settings = SCAN_SETTINGS.read_toml(InputManifest().open(scan, scan.parent)) if scan else None
    privacy = Privacy(settings)
    bundle = bundle_of(path) if fixture else path
    validation = validate(open_folder(bundle), privacy, require_sealed=require_sealed)
    cases = run_negative_cases(validation.judgement, privacy)
    # Canaries are secret, so the result holds only a digest of the rules.
    rules = digest(settings.model_dump_json()) if settings else None
    options: dict[str, Option] = {"require_sealed": require_sealed, "scan": rules, "fixture": fixture}
    if fixture:
        stored, options["stored_cases_sha256"] = run_stored_cases(bundle, privacy)
        cases += stored
    result = conclude(
        ORGAN,
        summarise(validation),
        method=Method(RULES_VERSION, options),
        inputs=[Input(privacy.path(label), sha256, size) for label, sha256, size in validation.inputs],
        findings=findings_of(validation.faults, privacy),
        negative_cases=cases,
    )
    lines = partial(grade_lines, validation.judgement, privacy)
    kept = [scan.absolute()] if scan else []
    return Review(result, headline(result.summary), overview(result), lines, privacy, settings_files=kept)
