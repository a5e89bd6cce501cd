"""What a verification came to."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from microcosm_core.findings import Code, Finding
from microcosm_core.records.notebook import render_rows
from microcosm_core.records.result import Option


@dataclass
class Verification:
    """The outcome of `verify`, with what it checked and what it did not."""

    status: Literal["verified", "failed", "inconclusive"] = "verified"
    """`verified` speaks only of what is under `checked`."""
    organ: str | None = None
    recorded_status: str | None = None
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    options: dict[str, Option] = field(default_factory=dict)
    """Those that the signer chose. The verdicts hold under these, and nothing checks that they are the right ones."""
    warnings: dict[str, list[Finding]] = field(default_factory=dict)
    """For each candidate that had to be released, the gate's warnings that weaken its release."""

    def __bool__(self) -> bool:
        """So that `assert verify(...)` is a check that can fail."""
        return self.status == "verified"

    def lines(self) -> Iterator[tuple[str, str]]:
        """Each step's outcome, and what it was about."""
        yield from (("checked", each) for each in self.checked)
        yield from (("not checked", each) for each in self.not_checked)
        if self.options:
            chosen = ", ".join(f"{name}={json.dumps(value)}" for name, value in self.options.items())
            yield "options", f"the signer chose {chosen}"
        for candidate, warnings in self.warnings.items():
            yield from (
                ("warning", f"{each.code} weakens the release of {candidate}: {each.message}") for each in warnings
            )
        yield from ((each.severity, f"{each.code}: {each.message}") for each in self.findings)

    def _repr_html_(self) -> str:
        return render_rows(f"{self.status.capitalize()}.", [{"": word, "what": what} for word, what in self.lines()])


class Failed(Exception):
    """A check did not hold, so nothing after it can be trusted."""

    def __init__(self, code: Code, message: str, *subjects: str) -> None:
        super().__init__(message)
        self.finding = code.found(message, subjects)
