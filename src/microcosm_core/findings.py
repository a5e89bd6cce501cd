"""What an organ has to say about its evidence."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from types import ModuleType
from typing import Literal

from microcosm_core.evidence.io.limits import LIMITS

Severity = Literal["error", "warning", "note"]
_ORDER: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    message: str
    count: int
    """How many things it concerns. `subjects` may list fewer."""
    subjects: list[str]


@dataclass(frozen=True)
class Code:
    """A kind of finding. Its name never changes."""

    name: str
    severity: Severity
    meaning: str
    action: str

    def found(self, message: str, subjects: Iterable[str] = (), count: int | None = None) -> Finding:
        """`subjects` must be fit for a record. With `count` given, only those listed are read."""
        remaining = iter(subjects)
        listed = list(islice(remaining, LIMITS.subjects))
        if count is None:
            count = len(listed) + sum(1 for _ in remaining) or 1
        return Finding(self.name, self.severity, message, count, listed)


def codes_in(module: ModuleType) -> list[Code]:
    """The codes that a module defines, alone or in a tuple."""
    found: list[object] = []
    for value in vars(module).values():
        if isinstance(value, tuple):
            found += value
        else:
            found.append(value)
    return [code for code in found if isinstance(code, Code)]


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The gravest first, and otherwise as given."""
    return sorted(findings, key=lambda finding: _ORDER.index(finding.severity))


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)
