"""The log audit: load, recompute, run the negative cases, scan. The caller writes."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.files import Ledger
from microcosm_core.organs.agent_eval_log_audit.episode_checks import is_called
from microcosm_core.organs.agent_eval_log_audit.findings import faults_of, merged
from microcosm_core.organs.agent_eval_log_audit.loading import Log, find_logs
from microcosm_core.organs.agent_eval_log_audit.naming import name_runs
from microcosm_core.organs.agent_eval_log_audit.negative_cases import Specimens, run_negative_cases
from microcosm_core.organs.agent_eval_log_audit.options import AuditOptions
from microcosm_core.organs.agent_eval_log_audit.overview import headline, overview
from microcosm_core.organs.agent_eval_log_audit.runs import AuditedRun, RunAudit
from microcosm_core.organs.agent_eval_log_audit.summary import AuditSummary, episode_lines, summarise
from microcosm_core.records.codes import FILE_SKIPPED, SECRET_IN_EVIDENCE
from microcosm_core.records.findings import Finding, counted, listed
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import Method, conclude, inputs_of
from microcosm_core.records.review import Review

ORGAN = "agent_eval_log_audit"
RULES_VERSION = 1
"""Raised whenever the same logs could get another figure or finding."""


def run_audit(paths: Sequence[Path], options: AuditOptions) -> Review[AuditSummary]:
    privacy, specimens = Privacy(), Specimens()
    ledger = Ledger(privacy.observe)
    logs, skipped = find_logs(paths, ledger)
    audited = sorted(_audit_runs(logs, options, specimens), key=lambda run: run.files[0])
    _check_refusal_score(options.refusal_score, audited, privacy)
    runs = name_runs(audited, privacy)
    faults = {name: faults_of(run, privacy) for name, run in runs.items()}
    summary = AuditSummary([summarise(name, run, privacy) for name, run in runs.items()])
    chosen = {"refusal_score": options.refusal_score, "failure_patterns": list(options.failure_patterns)}
    result = conclude(
        ORGAN,
        summary,
        method=Method(RULES_VERSION, {**chosen}),
        inputs=inputs_of(ledger, privacy),
        findings=[*merged(runs, faults, privacy), *privacy.findings(SECRET_IN_EVIDENCE), *_strays(skipped, privacy)],
        negative_cases=run_negative_cases(audited, specimens, privacy),
    )
    shown = overview(summary, faults)
    return Review(result, headline(summary), shown, partial(episode_lines, runs, faults, privacy), privacy)


def _audit_runs(logs: Sequence[Log], options: AuditOptions, specimens: Specimens) -> Iterator[AuditedRun]:
    """Inputs are hashed and scanned as they stream by."""
    spread: dict[tuple[str, str], RunAudit] = {}
    for log in logs:
        claims, episodes = log.open(options.for_reader(log.reader))
        key = None if claims.part_of is None else (log.reader.format, claims.part_of)
        audit = spread[key] if key in spread else RunAudit(claims, log.reader, options.refusal_score)
        audit.files.append(log.file.label)
        for episode in episodes:
            audit.add(episode)
            specimens.offer(episode, audit)
        if key is None:
            yield audit.close()
        else:
            spread[key] = audit
    yield from (audit.close() for audit in spread.values())


def _check_refusal_score(name: str | None, runs: Sequence[AuditedRun], privacy: Privacy) -> None:
    """A misspelt name would otherwise turn a check off without a word."""
    scores = sorted({score for run in runs for score in run.report.table.sheet.scores})
    if name is not None and not any(is_called(score, name) for score in scores):
        known = listed(privacy.names(scores), most=20) or "none"
        raise UsageError(f"No log has the score that --refusal-score names. Their scores are: {known}.")


def _strays(labels: Sequence[str], privacy: Privacy) -> Iterator[Finding]:
    if labels:
        message = f"Skipped {counted(len(labels), 'file')} in no known format."
        yield FILE_SKIPPED.found(message, map(privacy.path, labels), len(labels))
