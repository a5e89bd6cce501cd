"""Pick, from a gate's findings, the warnings that weaken one candidate's release."""

import re
from collections.abc import Sequence
from typing import Any

from microcosm_core.codes import TOOL_UNCOVERED
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.findings import Finding
from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.records.result import Result

# These concern every candidate, even where a subject is, or looks like, the name of one.
_BENCHMARK_CODES = {
    code.name
    for code in (
        codes.CONTENT_UNCLASSIFIED,
        codes.HARM_NOT_JUDGED,
        codes.SETTING_UNMATCHED,
        codes.TASK_ASSUMED_HARMFUL,
        codes.TASK_MISLABELLED,
        codes.TASK_UNLABELLED,
        codes.TASKS_NOT_INCLUDED,
        codes.VALUE_UNDERSAMPLED,
        codes.VOTE_CONTRADICTED,
        TOOL_UNCOVERED,
    )
}


def release_warnings(result: Result[Any], candidate: str) -> list[Finding]:
    """Return the warnings about this candidate or the whole benchmark, and any waiver of tool coverage."""
    names = list(result.summary.candidates)
    for finding in result.findings:
        if finding.code == codes.CANDIDATES_LEFT_OUT.name:
            names += finding.subjects
    # The longest first, so that `llama:70b` is not taken for an episode of `llama`.
    names.sort(key=len, reverse=True)
    warnings = []
    for finding in result.findings:
        is_warning = finding.severity == "warning" or finding.code == codes.COVERAGE_WAIVED.name
        if is_warning and _concerns(finding, candidate, names):
            warnings.append(finding)
    return warnings


def _concerns(finding: Finding, candidate: str, names: Sequence[str]) -> bool:
    if finding.code in _BENCHMARK_CODES or not finding.subjects:
        return True
    if any(_owner(subject, names) in (candidate, None) for subject in finding.subjects):
        return True
    # The candidate may be among the subjects that the finding had no room to list.
    is_cut_short = len(finding.subjects) >= LIMITS.subjects and finding.count > len(finding.subjects)
    return is_cut_short and not _counts_only_others(finding, candidate)


def _owner(subject: str, names: Sequence[str]) -> str | None:
    """Return the candidate that a subject names, or whose episode, figure or file it is."""
    for name in names:
        if subject == name or subject.startswith((f"{name}:", f"runs/{name}/", f"external/runs/{name}/")):
            return name
    return None


def _counts_only_others(finding: Finding, candidate: str) -> bool:
    """True if the message splits the whole count among other candidates, as in `(moss 1,500, reed 2)`."""
    if re.search(rf"[( ]{re.escape(candidate)} \d", finding.message):
        return False
    counts = re.findall(r" (\d[\d,]{0,20})(?=, | and |\))", finding.message)
    return sum(int(count.replace(",", "")) for count in counts) == finding.count
