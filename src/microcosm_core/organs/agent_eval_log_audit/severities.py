"""Apply `--fail-on` and `--ignore`, which change how severe a finding is, and never whether it is recorded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from microcosm_core import codes as shared_codes
from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.findings import Finding, Severity, codes_in
from microcosm_core.organs.agent_eval_log_audit import codes

# An audit whose own checks do not work passes nothing, and it has no bar for an interval to cross.
_NOT_FOR_CHOOSING = (shared_codes.NEGATIVE_CASE_MISSED, shared_codes.INTERVAL_CROSSES_BAR)


@dataclass(frozen=True)
class Severities:
    """The codes that the caller made errors, and those that the caller made notes."""

    fail_on: list[str]
    ignore: list[str]

    @classmethod
    def chosen(cls, fail_on: Sequence[str], ignore: Sequence[str]) -> "Severities":
        """Raises `UsageError` for a misspelt code, which would otherwise let CI pass without a word."""
        severities = cls(_known_codes(fail_on, "--fail-on"), _known_codes(ignore, "--ignore"))
        for name in severities.fail_on:
            if name in severities.ignore:
                raise UsageError(f"Both --fail-on and --ignore name {name}. Keep one of the two.")
        return severities

    def of(self, code: str, usual: Severity) -> Severity:
        if code in self.fail_on:
            return "error"
        if code in self.ignore:
            return "note"
        return usual

    def applied(self, finding: Finding) -> Finding:
        return replace(finding, severity=self.of(finding.code, finding.severity))


def _known_codes(given: Sequence[str], option: str) -> list[str]:
    known = [code.name for code in (*codes_in(shared_codes), *codes_in(codes)) if code not in _NOT_FOR_CHOOSING]
    names = sorted({name.strip().upper() for each in given for name in each.split(",")})
    for name in names:
        if name not in known:
            nearest = get_close_matches(name[:100], known, n=1)
            hint = f"Did you mean {nearest[0]}?" if nearest else "docs/audit.md lists the codes."
            raise UsageError(f"{option} names {shown_key(name)}, which is not a code that it takes. {hint}")
    return names
