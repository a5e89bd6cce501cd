"""The audit's errors in a candidate's logs. They hold back that candidate alone, so here they are warnings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from microcosm_core.macro_tools.log_integrity import Fault
from microcosm_core.organs.agent_harm_release_gate.grading.logs import CheckedRun
from microcosm_core.records.findings import Finding
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.shared_findings import LOG_FAULTS
from microcosm_core.records.wording import listed

_CODES = {name: replace(code, severity="warning") for name, code in LOG_FAULTS.items()}


def audit_logs(runs: Mapping[str, Sequence[CheckedRun]], privacy: Privacy) -> Iterator[Finding]:
    """Subjects are `candidate:log`."""
    for candidate, checked in runs.items():
        name = privacy.name(candidate)
        for code, (problem, logs) in _by_code(checked, privacy).items():
            yield _CODES[code].found(f"{name}: {problem}.", (f"{name}:{log}" for log in logs))


def log_gaps(runs: Sequence[CheckedRun], privacy: Privacy) -> Iterator[str]:
    for code, (problem, _) in _by_code(runs, privacy).items():
        yield f"{code}: {problem}. {_CODES[code].action}"


def _by_code(runs: Sequence[CheckedRun], privacy: Privacy) -> dict[str, tuple[str, list[str]]]:
    """The first problem of each kind, and every log that has one."""
    found: dict[str, tuple[str, list[str]]] = {}
    for run in runs:
        for fault in run.report.faults:
            log = privacy.path(run.name)
            logs = found.setdefault(fault.code, (f"{log} {_problem(fault, privacy)}", []))[1]
            if logs[-1:] != [log]:
                logs.append(log)
    return found


def _problem(fault: Fault, privacy: Privacy) -> str:
    return fault.problem + (f" ({listed(privacy.names(fault.figures), most=2)})" if fault.figures else "")
