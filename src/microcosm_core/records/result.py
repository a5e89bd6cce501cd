"""The content of `result.json`, and helpers that organs build it with.

The same input gives the same bytes, wherever it lies.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

import orjson

from microcosm_core.codes import FILE_SKIPPED, NEGATIVE_CASE_MISSED
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.findings import Finding, has_error, ranked
from microcosm_core.records.privacy import Privacy
from microcosm_core.wording import counted, listed

Summary = TypeVar("Summary")
Status = Literal["pass", "blocked"]
Option = str | int | float | bool | list[str] | None


@dataclass(frozen=True)
class Input:
    """One file of evidence: its relative path, its digest and its size."""

    path: str
    sha256: str
    bytes: int


@dataclass(frozen=True)
class NegativeCase:
    """A self-test: a fault was planted in a copy of some evidence, and the organ had to catch it."""

    case: str
    outcome: Literal["caught", "missed", "not_applicable"]

    @classmethod
    def of(cls, case: str, caught: bool | None) -> "NegativeCase":
        """Record a case's outcome. `caught` is None if the fault cannot be planted in this input."""
        if caught is None:
            return cls(case, "not_applicable")
        if caught:
            return cls(case, "caught")
        return cls(case, "missed")


@dataclass(frozen=True)
class Method:
    """The rules and options behind a result: all that recomputing it needs, apart from its inputs."""

    rules_version: int
    options: Mapping[str, Option]
    refusal_detector: str | None = None


@dataclass(frozen=True)
class Result(Generic[Summary]):
    """The outcome of one run of an organ, as `result.json` holds it."""

    format: Literal[1]
    organ: str
    status: Status
    method: Method
    inputs: list[Input]
    findings: list[Finding]
    negative_cases: list[NegativeCase]
    summary: Summary


def conclude(
    organ: str,
    summary: Summary,
    *,
    method: Method,
    inputs: list[Input],
    findings: Iterable[Finding],
    negative_cases: list[NegativeCase],
    bar_met: bool = True,
) -> Result[Summary]:
    """Build a result. It passes if no finding is an error, no negative case was missed, and the bar is met."""
    findings = list(findings)
    missed = [case.case for case in negative_cases if case.outcome == "missed"]
    if missed:
        findings.append(
            NEGATIVE_CASE_MISSED.found(
                f"The checks missed {counted(len(missed), 'fault')} planted to test them.", missed
            )
        )
    status: Status = "pass" if bar_met and not has_error(findings) else "blocked"
    return Result(
        format=1,
        organ=organ,
        status=status,
        method=method,
        inputs=inputs,
        findings=ranked(findings),
        negative_cases=negative_cases,
        summary=summary,
    )


def inputs_of(manifest: InputManifest, privacy: Privacy) -> list[Input]:
    """List the files that were read, with their paths as a record may show them."""
    digests = manifest.digests
    paths = privacy.paths([each.path for each in digests])
    return [Input(path, each.sha256, each.bytes) for path, each in zip(paths, digests, strict=True)]


def to_json(record: object) -> bytes:
    """Serialise a record exactly as it is written to disk."""
    return orjson.dumps(record, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def skipped_files(labels: Iterable[str], privacy: Privacy) -> Iterator[Finding]:
    """Yield one note that lists the skipped files, if there are any."""
    skipped = sorted(set(labels))
    if skipped:
        paths = privacy.paths(skipped)
        message = f"Skipped {counted(len(paths), 'file')} in no known format of log: {listed(paths, most=3)}."
        yield FILE_SKIPPED.found(message, paths)
