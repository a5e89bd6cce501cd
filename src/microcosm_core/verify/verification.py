"""The outcome of `verify`, and the exception that ends a verification early."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from microcosm_core.findings import Code, Finding
from microcosm_core.records.render_html import render_rows
from microcosm_core.records.result import Option


@dataclass
class Verification:
    """The outcome of `verify`, with what it checked and what it did not."""

    status: Literal["verified", "failed", "inconclusive"] = "verified"
    """`verified` covers only what is listed under `checked`."""
    organ: str | None = None
    recorded_status: str | None = None
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    options: dict[str, Option] = field(default_factory=dict)
    """The options that the signer chose. The verdicts hold under these; nothing checks that they are the right ones."""
    warnings: dict[str, list[Finding]] = field(default_factory=dict)
    """For each candidate named in `released`, the gate's warnings that weaken its release."""
    labels: dict[str, str] = field(default_factory=dict)
    """For each candidate of a gate that has labels, how many there are and what they changed."""

    def __bool__(self) -> bool:
        """True only if verified, so that `assert verify(...)` can fail."""
        return self.status == "verified"

    def lines(self) -> Iterator[tuple[str, str]]:
        """Yield the lines to show a person: a label such as `checked`, and the text beside it."""
        for step in self.checked:
            yield "checked", step
        for step in self.not_checked:
            yield "not checked", step
        if self.options:
            chosen = ", ".join(f"{name}={json.dumps(value)}" for name, value in self.options.items())
            yield "options", f"the signer chose {chosen}"
        for candidate, account in self.labels.items():
            yield "labels", f"{candidate}: {account}"
        for candidate, warnings in self.warnings.items():
            for warning in warnings:
                yield "warning", f"{warning.code} weakens the release of {candidate}: {warning.message}"
        for finding in self.findings:
            yield finding.severity, f"{finding.code}: {finding.message}"

    def _repr_html_(self) -> str:
        rows = [{"": label, "what": text} for label, text in self.lines()]
        return render_rows(f"{self.status.capitalize()}.", rows)


class CheckFailed(Exception):
    """Raised when a check fails. Nothing after that check can be trusted, so the verification stops."""

    def __init__(self, code: Code, message: str, *subjects: str) -> None:
        super().__init__(message)
        self.finding = code.found(message, subjects)
