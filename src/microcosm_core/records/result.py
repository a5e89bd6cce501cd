"""`result.json`: the same bytes for the same input, wherever it lies."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

import orjson

from microcosm_core.codes import NEGATIVE_CASE_MISSED
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.findings import Finding, has_error, ranked
from microcosm_core.records.privacy import Privacy
from microcosm_core.wording import counted

Summary = TypeVar("Summary")
Status = Literal["pass", "blocked"]
Option = str | int | float | bool | list[str] | None


@dataclass(frozen=True)
class Input:
    path: str
    sha256: str
    bytes: int


@dataclass(frozen=True)
class NegativeCase:
    """A slice of the evidence, spoiled on purpose, and whether the organ noticed."""

    case: str
    outcome: Literal["caught", "missed", "not_applicable"]

    @classmethod
    def of(cls, case: str, caught: bool | None) -> "NegativeCase":
        """`caught` is None where the input cannot express the case."""
        return cls(case, "not_applicable" if caught is None else "caught" if caught else "missed")


@dataclass(frozen=True)
class Method:
    """All that recomputing a result needs, beside its inputs."""

    rules_version: int
    options: Mapping[str, Option]
    refusal_detector: str | None = None


@dataclass(frozen=True)
class Result(Generic[Summary]):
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
    """An organ passes when no finding is an error, no negative case was missed, and its own bar is met."""
    found = list(findings)
    if missed := [case.case for case in negative_cases if case.outcome == "missed"]:
        found.append(NEGATIVE_CASE_MISSED.found(f"{counted(len(missed), 'negative case')} got through.", missed))
    passed = bar_met and not has_error(found)
    return Result(1, organ, "pass" if passed else "blocked", method, inputs, ranked(found), negative_cases, summary)


def inputs_of(ledger: InputManifest, privacy: Privacy) -> list[Input]:
    return [Input(privacy.path(path), sha256, size) for path, sha256, size in ledger.digests]


def to_json(record: object) -> bytes:
    return orjson.dumps(record, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
