"""The log audit.

1. Find the logs, and choose a reader for each (`runs.find_logs`).
2. Read each episode into its run's table, with the episode checks that it fails (`runs.record_episode`).
3. Hold each run's figures and plan against its table (`log_integrity.check_log`).
4. Put the faults into words (`findings`), with how far each could move a figure (`impact`), and run the negative cases.

Inputs are hashed and scanned as they are read. The caller writes the records.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from microcosm_core.codes import SECRET_IN_EVIDENCE
from microcosm_core.evidence.errors import InputError, UsageError
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.scores import is_called
from microcosm_core.executors.parts import LogPart, open_logs
from microcosm_core.executors.reading import read_parts
from microcosm_core.macro_tools.episode_table import EpisodeTable, RunKey, merge_tables, table_for
from microcosm_core.organs.agent_eval_log_audit.findings import faults_of, findings_of
from microcosm_core.organs.agent_eval_log_audit.negative_cases import FaultyEpisodes, run_negative_cases
from microcosm_core.organs.agent_eval_log_audit.odd_files import odd_file_findings, unreadable_logs
from microcosm_core.organs.agent_eval_log_audit.overview import headline, overview
from microcosm_core.organs.agent_eval_log_audit.runs import (
    AuditedRun,
    AuditOptions,
    ScoreRoles,
    find_logs,
    name_runs,
    record_episode,
    record_faults_across_episodes,
    tasks_for,
    usable_patterns,
)
from microcosm_core.organs.agent_eval_log_audit.severities import Severities
from microcosm_core.organs.agent_eval_log_audit.summary import AuditSummary, grade_lines, summarise
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import Method, Option, conclude, inputs_of, skipped_files
from microcosm_core.records.review import Review
from microcosm_core.wording import listed

ORGAN = "agent_eval_log_audit"
RULES_VERSION = 5
"""Raised whenever the same logs could get another figure or finding."""


def run_audit(paths: Sequence[Path], options: AuditOptions) -> Review[AuditSummary]:
    try:
        return _audit(paths, options, set())
    except InputError:
        # Starting again is simpler than taking back the rows of a log that broke off, and gives the same bytes.
        logs, _, _ = find_logs(paths, InputManifest())
        if len(logs) < 2:
            raise
        unreadable = unreadable_logs(logs, tasks_for, options.reading)
        is_named = any(log.file.path in paths for log in logs if log.file.label in unreadable)
        if is_named or len(unreadable) in (0, len(logs)):
            raise
    return _audit(paths, options, unreadable)


def _audit(paths: Sequence[Path], options: AuditOptions, unreadable: set[str]) -> Review[AuditSummary]:
    severities = Severities.chosen(options.fail_on, options.ignore)
    usable_patterns(options.cheating_patterns, "--cheating-pattern")
    privacy = Privacy()
    manifest = InputManifest(privacy.observe)
    logs, skipped, broken = find_logs(paths, manifest)
    left_out = [log.file.path for log in logs if log.file.label in unreadable] + [each.file.path for each in broken]
    logs = [log for log in logs if log.file.label not in unreadable]
    tables: dict[RunKey, EpisodeTable] = {}
    spoiled = FaultyEpisodes()
    parts = read_parts(partial(_read_part, options), {"": logs}, options.workers, manifest, privacy)
    for _, (later_tables, later_spoiled) in parts:
        merge_tables(tables, later_tables)
        spoiled.extend(later_spoiled)
    record_faults_across_episodes(tables.values())
    is_current = not options.as_before_version_5
    in_order = sorted(tables, key=lambda key: tables[key].files[0])
    audited = [AuditedRun.of(tables.pop(key), voids_scores=is_current) for key in in_order]
    _check_refusal_score(options.refusal_score, audited, privacy)
    runs = name_runs(audited, privacy, by_file=is_current)
    faults = {name: faults_of(run, privacy) for name, run in runs.items()}
    summary = AuditSummary([summarise(name, run, privacy) for name, run in runs.items()])
    chosen: dict[str, Option] = {
        "refusal_score": options.refusal_score,
        "failure_patterns": list(options.failure_patterns),
        "cheating_patterns": list(options.cheating_patterns),
        "fail_on": severities.fail_on,
        "ignore": severities.ignore,
    }
    findings = [
        *findings_of(runs, faults, privacy),
        *privacy.findings(SECRET_IN_EVIDENCE),
        *odd_file_findings(broken, unreadable, privacy),
        *skipped_files(skipped, privacy),
    ]
    result = conclude(
        ORGAN,
        summary,
        method=Method(RULES_VERSION, chosen, _detector_name(audited)),
        inputs=inputs_of(manifest, privacy),
        findings=map(severities.applied, findings),
        negative_cases=run_negative_cases(audited, spoiled, options, privacy),
    )
    return Review(
        result=result,
        headline=headline(summary),
        overview=overview(result, faults, severities, privacy),
        grade_lines=partial(grade_lines, runs, faults, privacy),
        privacy=privacy,
        skipped=[*skipped.values(), *left_out],
    )


def _read_part(options: AuditOptions, part: LogPart) -> tuple[dict[RunKey, EpisodeTable], FaultyEpisodes]:
    """All that a worker does."""
    tables: dict[RunKey, EpisodeTable] = {}
    spoiled = FaultyEpisodes()
    for log, (claims, episodes) in open_logs(part.logs, tasks_for, options.reading):
        table = table_for(tables, log.file.label, claims, log.reader)
        roles = ScoreRoles(table.claims.figures, options.refusal_score, options.cheating_patterns)
        for episode in episodes:
            checked = roles.checked(episode)
            record_episode(table, checked, options.reading.is_failure)
            spoiled.offer(checked, table)
    return tables, spoiled


def _detector_name(runs: Sequence[AuditedRun]) -> str | None:
    """The refusal detector, if some run has labels that were held against it."""
    if not any("refusal_label" in run.report.table.columns for run in runs):
        return None
    from microcosm_core.macro_tools.refusal.detector import default_detector

    return default_detector().name


def _check_refusal_score(name: str | None, runs: Sequence[AuditedRun], privacy: Privacy) -> None:
    """A misspelt name would otherwise turn a check off without a word."""
    scores = sorted({score for run in runs for score in run.report.table.sheet.scores})
    if name is not None and not any(is_called(score, name) for score in scores):
        known = listed(privacy.names(scores), most=20) or "none"
        raise UsageError(f"No log has the score that --refusal-score names. Their scores are: {known}.")
