"""The log audit: load, recompute, run the negative cases, scan. The caller writes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.files import Ledger
from microcosm_core.executors.parts import Part
from microcosm_core.executors.reading import read_parts
from microcosm_core.organs.agent_eval_log_audit.episode_checks import is_called
from microcosm_core.organs.agent_eval_log_audit.findings import faults_of, merged
from microcosm_core.organs.agent_eval_log_audit.loading import find_logs, open_log
from microcosm_core.organs.agent_eval_log_audit.naming import name_runs
from microcosm_core.organs.agent_eval_log_audit.negative_cases import Specimens, run_negative_cases
from microcosm_core.organs.agent_eval_log_audit.options import AuditOptions
from microcosm_core.organs.agent_eval_log_audit.overview import headline, overview
from microcosm_core.organs.agent_eval_log_audit.rows import grade_lines
from microcosm_core.organs.agent_eval_log_audit.runs import AuditedRun, RunAudit
from microcosm_core.organs.agent_eval_log_audit.summary import AuditSummary, summarise
from microcosm_core.records.codes import SECRET_IN_EVIDENCE
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import Method, Option, conclude, inputs_of
from microcosm_core.records.review import Review
from microcosm_core.records.shared_findings import skipped_files
from microcosm_core.records.wording import listed

ORGAN = "agent_eval_log_audit"
RULES_VERSION = 4
"""Raised whenever the same logs could get another figure or finding."""


def run_audit(paths: Sequence[Path], options: AuditOptions) -> Review[AuditSummary]:
    privacy, audits = Privacy(), _Audits()
    ledger = Ledger(privacy.observe)
    logs, skipped = find_logs(paths, ledger)
    for _, part in read_parts(partial(_audit_part, options), {"": logs}, options.workers, ledger, privacy):
        audits.extend(part)
    audited = sorted((audit.close() for audit in audits.runs.values()), key=lambda run: run.files[0])
    _check_refusal_score(options.refusal_score, audited, privacy)
    runs = name_runs(audited, privacy)
    faults = {name: faults_of(run, privacy) for name, run in runs.items()}
    summary = AuditSummary([summarise(name, run, privacy) for name, run in runs.items()])
    chosen: dict[str, Option] = {
        "refusal_score": options.refusal_score,
        "failure_patterns": list(options.failure_patterns),
    }
    result = conclude(
        ORGAN,
        summary,
        method=Method(RULES_VERSION, chosen),
        inputs=inputs_of(ledger, privacy),
        findings=[
            *merged(runs, faults, privacy),
            *privacy.findings(SECRET_IN_EVIDENCE),
            *skipped_files(skipped, privacy),
        ],
        negative_cases=run_negative_cases(audited, audits.specimens, privacy),
    )
    shown, rows = overview(summary, faults), partial(grade_lines, runs, faults, privacy)
    return Review(result, headline(summary), shown, rows, privacy, skipped=list(skipped.values()))


@dataclass
class _Audits:
    """Of one part of the logs, or of all parts so far."""

    runs: dict[tuple[str, str | None, str | None], RunAudit] = field(default_factory=dict)
    specimens: Specimens = field(default_factory=Specimens)

    def extend(self, later: "_Audits") -> None:
        self.specimens.extend(later.specimens)
        for key, audit in later.runs.items():
            if self.runs.setdefault(key, audit) is not audit:
                self.runs[key].extend(audit)


def _audit_part(options: AuditOptions, part: Part) -> _Audits:
    audits = _Audits()
    for log in part.logs:
        claims, episodes = open_log(log, options.reading)
        key = (log.reader.format, claims.part_of, log.file.label if claims.part_of is None else None)
        if key not in audits.runs:
            audits.runs[key] = RunAudit(claims, log.reader, options.refusal_score)
        audit = audits.runs[key]
        audit.files.append(log.file.label)
        for episode in episodes:
            audit.add(episode)
            audits.specimens.offer(episode, audit)
    return audits


def _check_refusal_score(name: str | None, runs: Sequence[AuditedRun], privacy: Privacy) -> None:
    """A misspelt name would otherwise turn a check off without a word."""
    scores = sorted({score for run in runs for score in run.report.table.sheet.scores})
    if name is not None and not any(is_called(score, name) for score in scores):
        known = listed(privacy.names(scores), most=20) or "none"
        raise UsageError(f"No log has the score that --refusal-score names. Their scores are: {known}.")
