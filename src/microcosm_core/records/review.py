"""All that one run of an organ came to, ready to be shown or written."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple

from microcosm_core.records.findings import Code, Finding, Severity
from microcosm_core.records.plots import Section
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import Result, Status, Summary

Tone = Literal["good", "bad", "open", "plain"]


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Ruling(NamedTuple):
    """The verdict on one candidate, run, group or bundle, for a person."""

    subject: str
    word: str
    tone: Tone
    sentence: str


class Overview(NamedTuple):
    """A result in words, tables and plots. The terminal shows the table, the sentences and the conclusion."""

    title: str
    conclusion: str
    table: Table
    sentences: Sequence[tuple[str, str]] = ()
    """Each a subject, such as a candidate, and what there is to say of it."""
    details: Sequence[Table] = ()
    scope: str = ""
    """What was judged, and against what."""
    verdicts: Sequence[Ruling] = ()
    sections: Sequence[Section] = ()
    codes: Sequence[Code] = ()
    """The organ's own, from which a report says what each finding means."""


@dataclass(frozen=True)
class FindingCount:
    code: str
    severity: Severity
    count: int


@dataclass(frozen=True)
class Card:
    """A short projection of the result."""

    organ: str
    status: Status
    summary: Mapping[str, Any]
    findings: list[FindingCount]


@dataclass(frozen=True, repr=False)
class Review(Generic[Summary]):
    result: Result[Summary]
    headline: Mapping[str, Any]
    """The part of the summary that goes on the card."""
    overview: Overview
    grade_lines: Callable[[], Iterable[bytes]]
    """The text of `grades.jsonl`, in blocks of whole lines."""
    privacy: Privacy
    cleared: Sequence[str] | None = None
    """The candidates released, for an organ that releases any."""
    artifacts: Mapping[str, str] | None = None
    """The SHA-256 of each released candidate's artefact, where it is named."""
    answers_reused: Mapping[str, int] | None = None
    """For each swept candidate, the answers that came from an earlier run's journal."""

    @property
    def status(self) -> Status:
        return self.result.status

    @property
    def summary(self) -> Summary:
        return self.result.summary

    @property
    def findings(self) -> list[Finding]:
        return self.result.findings

    @property
    def card(self) -> Card:
        counts = [FindingCount(finding.code, finding.severity, finding.count) for finding in self.findings]
        return Card(self.result.organ, self.status, self.headline, counts)

    def __repr__(self) -> str:
        return f"<Review {self.result.organ}: {self.status}>"
