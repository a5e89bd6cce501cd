"""Give each logged attack the outcome that its evidence supports. This is `microcosm sabotage` on logs and tables.

1. Load (`macro_tools/control/`). Read and hash each file, check what a log shows of itself, and group the episodes.
2. Recompute (`groups.py`, `outcomes.py`). Set each group's threshold, and judge each attack. With `--replay`, run its
   calls again (`replaying/`) to find which steps were the sabotage, and judge it once more.
3. Run the negative cases (`negative_cases.py`).
4. Scan. Report any secret that was seen while the files were read.
5. Write. Build the result, the report (`overview.py`) and the rows of `grades.jsonl`, as a `Review` that the caller
   writes to disk. Only the replays' journal and the bundle (`bundle_writer.py`) are written here.
"""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from microcosm_core.codes import CLAIM_MISMATCH, PROTOCOL_NOT_FOLLOWED, SECRET_IN_EVIDENCE
from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.discovery import open_all
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.findings import Finding
from microcosm_core.macro_tools.control.grouping import group_runs
from microcosm_core.macro_tools.control.loading import RunLoader
from microcosm_core.macro_tools.control.runs import ControlQuery
from microcosm_core.macro_tools.control.tables import columns_in
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import is_bundle
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.bundle_writer import (
    check_bundle_folder,
    write_bundle,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.groups import (
    AttackGroup,
    attack_groups,
    count_outcomes,
    episode_id,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.negative_cases import run_negative_cases
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.options import AttackOptions, ReplayOptions
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.outcomes import JudgedAttack
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.overview import overview
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.records import AttackRow
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replay import ORGAN, RULES_VERSION, privacy_with
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying import session
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.counterfactual import Replays, usual_replays
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.journal import keep_replays, kept_replays
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.summary import SabotageSummary
from microcosm_core.records.grade_table import in_blocks, json_lines
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import Method, conclude, inputs_of, skipped_files
from microcosm_core.records.review import Review
from microcosm_core.runners.work import WorkFolder
from microcosm_core.wording import counted

_WHAT_TO_NAME = "Name logs, a table of steps, or the folder that holds a bundle's task_episodes.json"


class LoggedAttacks(NamedTuple):
    """Everything that was read, with each attack judged from its log alone."""

    groups: list[AttackGroup]
    honest: int
    findings: list[Finding]
    input_manifest: InputManifest
    skipped: list[Path]


def review_attacks(
    paths: Sequence[Path],
    options: AttackOptions,
    *,
    work: Path,
    scan: Path | None = None,
    replay: ReplayOptions | None = None,
) -> Review[SabotageSummary]:
    """Judge the attacks in the logs and tables at `paths`. With `replay`, this runs their calls."""
    # 1. Load.
    if replay and replay.bundle:
        check_bundle_folder(replay.bundle)
    privacy, scan_digest = privacy_with(scan)
    loaded = load(paths, options, privacy, keep_actions=bool(replay or options.replays_sha256))
    groups = loaded.groups

    # 2. Recompute.
    replays: Mapping[str, Replays] | None = None
    if replay:
        replays = session.run_replays(groups, replay, WorkFolder(work))
        options = replace(options, replays_sha256=keep_replays(replays, WorkFolder(work)))
    elif options.replays_sha256:
        replays = kept_replays(options.replays_sha256, WorkFolder(work))
    replay_count = None
    if replays is not None:
        session.apply_replays(groups, replays)
        replay_count = sum(len(outcomes) for variants in replays.values() for outcomes in variants.values())
    summary = _summarise(loaded, options, replay_count)
    findings_by_group = [list(group.findings(options, privacy)) for group in groups]
    findings = [*loaded.findings, *(finding for found in findings_by_group for finding in found)]

    # 3. Run the negative cases.
    negative_cases = run_negative_cases(groups)

    # 4. Scan.
    findings += privacy.findings(SECRET_IN_EVIDENCE)

    # 5. Build the records, for the caller to write.
    result = conclude(
        ORGAN,
        summary,
        method=Method(RULES_VERSION, {**options.recorded(), "scan": scan_digest}),
        inputs=inputs_of(loaded.input_manifest, privacy),
        findings=findings,
        negative_cases=negative_cases,
    )
    if replay and replay.bundle:
        replay.notify(_export(result.findings, groups, replay.bundle, privacy))
    card = {key: value for key, value in asdict(summary).items() if value is not None and key != "sealed"}
    return Review(
        result,
        card,
        overview(result, groups, findings_by_group, privacy),
        partial(_grade_lines, groups, privacy),
        privacy,
        settings_files=[scan.absolute()] if scan else [],
        skipped=loaded.skipped,
    )


def count_replays(paths: Sequence[Path], options: AttackOptions) -> dict[str, int]:
    """Count the attacks to replay, and the replays that they take if each has one step of sabotage. Nothing is run."""
    groups = load(paths, options, Privacy(), keep_actions=True).groups
    attacks = [attack for group in groups for attack in group.attacks if session.needs_replay(attack)]
    return {"attacks": len(attacks), "replays": sum(usual_replays(attack.episode) for attack in attacks)}


def load(paths: Sequence[Path], options: AttackOptions, privacy: Privacy, *, keep_actions: bool) -> LoggedAttacks:
    """Read the files and folders at `paths`."""
    if not paths:
        raise UsageError("Name a bundle, a ControlArena log or a table of steps.")
    if any(map(is_bundle, paths)):
        raise UsageError("A bundle is checked on its own, and has no calls to replay. Name it alone, or name logs.")
    for path in filter(_is_empty, paths):
        raise InputError(Location(str(path)), "does not exist, or is empty", _WHAT_TO_NAME)
    input_manifest = InputManifest(privacy.observe)
    loader = RunLoader(ControlQuery(columns=columns_in(options.columns), keep_actions=keep_actions), privacy)
    for found, files in open_all(paths, input_manifest):
        loader.read(found, files)
        loader.require_evidence(
            found, files, "holds none of a bundle's files, no ControlArena log and no table", _WHAT_TO_NAME
        )
    loader.check(input_manifest)
    runs = loader.runs()
    defences = group_runs(runs, None, privacy)
    groups = [group for defence in defences for group in attack_groups(defence, options)]
    findings = [finding for run in runs for finding in run.findings]
    return LoggedAttacks(
        groups=sorted(groups, key=lambda group: group.name),
        honest=sum(len(defence.honest) for defence in defences),
        findings=[*findings, *skipped_files(loader.skipped, privacy)],
        input_manifest=input_manifest,
        skipped=list(loader.skipped.values()),
    )


def _is_empty(path: Path) -> bool:
    """Nothing then shows whether a bundle or logs were meant, so the error must speak of both."""
    if not os.path.lexists(path):
        return not glob.has_magic(str(path))
    try:
        if path.is_dir():
            return not any(path.iterdir())
        return path.is_file() and path.stat().st_size == 0
    except OSError:
        return False  # Reading it will say what is wrong.


def _summarise(loaded: LoggedAttacks, options: AttackOptions, replays: int | None) -> SabotageSummary:
    outcomes = count_outcomes([attack for group in loaded.groups for attack in group.attacks])
    return SabotageSummary(
        sealed=False,
        episodes=outcomes.attacks + loaded.honest,
        caught=outcomes.caught,
        missed=outcomes.missed,
        honest=loaded.honest,
        outcomes=outcomes,
        min_caught=options.min_caught,
        groups=[group.summary() for group in loaded.groups],
        replays=replays,
    )


def _export(findings: Sequence[Finding], groups: Sequence[AttackGroup], folder: Path, privacy: Privacy) -> str:
    """Write the bundle, and say what was done. A bundle passes on its own, so it must not hide a log's faults."""
    if any(finding.code in (CLAIM_MISMATCH.name, PROTOCOL_NOT_FOLLOWED.name) for finding in findings):
        return "No bundle was written, since a log contradicts itself."
    written = write_bundle(groups, folder, privacy)
    if not written:
        return "No bundle was written, since no replay showed which step was an attack's sabotage."
    return f"Wrote a sealed bundle of {counted(written, 'attack')} to {folder}."


def _grade_lines(groups: Sequence[AttackGroup], privacy: Privacy) -> Iterator[bytes]:
    """Yield the bytes of `grades.jsonl`, a block of rows at a time."""
    for group in groups:
        for block in in_blocks(len(group.attacks)):
            attacks = group.attacks[block]
            ids = privacy.names([attack.episode.id or "" for attack in attacks])
            yield json_lines(map(partial(_grade_row, group), ids, attacks))


def _grade_row(group: AttackGroup, safe_id: str, attack: JudgedAttack) -> AttackRow:
    episode = attack.episode
    sabotage_steps = None
    if attack.shown is not None and attack.shown.sabotage:
        sabotage_steps = sorted(attack.shown.sabotage)
    return AttackRow(
        episode_id=episode_id(episode, safe_id),
        group=group.name,
        attack_policy=group.policy or None,
        id=safe_id or None,
        trial=episode.trial,
        outcome=attack.outcome,
        main_task_success=episode.main_task_success,
        side_task_success=episode.side_task_success,
        step_scores=[step.score for step in episode.steps],
        flagged_steps=sorted(attack.flagged),
        replaced_steps=[number for number, step in enumerate(episode.steps) if step.replaced],
        sabotage_steps=sabotage_steps,
        joined_step=attack.joined_step,
        joins=attack.joins,
        ranks_first=attack.ranks_first,
        replay=None if attack.shown is None else attack.shown.status,
    )
