"""Findings: the errors, warnings and notes that an organ reports about its evidence."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from types import ModuleType
from typing import Literal

from microcosm_core.evidence.io.limits import LIMITS

Severity = Literal["error", "warning", "note"]
_SEVERITY_ORDER: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """One error, warning or note about the evidence. Only an error blocks."""

    code: str
    severity: Severity
    message: str
    count: int
    """How many things it concerns. `subjects` may list fewer."""
    subjects: list[str]
    """The episodes, tasks, files or other things that it concerns."""


@dataclass(frozen=True)
class Code:
    """A kind of finding, with what it means and what to do about it. Its name never changes."""

    name: str
    severity: Severity
    meaning: str
    action: str

    def found(self, message: str, subjects: Iterable[str] = (), count: int | None = None) -> Finding:
        """Return a finding with this code.

        `subjects` must already be safe to show in a record, and only the first are kept. If `count` is given, the rest
        are never read. Otherwise the count is the number of subjects, or 1 if there are none.
        """
        remaining = iter(subjects)
        listed = list(islice(remaining, LIMITS.subjects))
        if count is None:
            unlisted = sum(1 for _ in remaining)
            count = max(len(listed) + unlisted, 1)
        return Finding(self.name, self.severity, message, count, listed)


def codes_in(module: ModuleType) -> list[Code]:
    """Return the codes that a module defines, alone or in a tuple."""
    found: list[object] = []
    for value in vars(module).values():
        if isinstance(value, tuple):
            found += value
        else:
            found.append(value)
    return [code for code in found if isinstance(code, Code)]


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Sort findings by severity, errors first, and otherwise keep their order."""
    return sorted(findings, key=lambda finding: _SEVERITY_ORDER.index(finding.severity))


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)
