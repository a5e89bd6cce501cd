"""All that one run of an organ came to, ready to be shown or written."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple

from microcosm_core import codes as shared_codes
from microcosm_core.findings import Code, Finding, Severity, codes_in
from microcosm_core.records.grade_table import FlatRow, csv_blocks, flat_rows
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
    figures: Sequence[FlatRow] = ()
    judges: bool = True
    """False where there was no bar or claim to hold the evidence to, so that a pass says little."""

    @property
    def verdict_table(self) -> Table:
        rows = [(each.subject, each.word, each.sentence) for each in self.verdicts]
        return Table("Verdicts", ("subject", "verdict", "why"), rows)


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
    settings_files: Sequence[Path] = ()
    """What was read, is not among the result's inputs, and must not be overwritten either."""
    skipped: Sequence[Path] = ()
    """The files that lay among the evidence and were not taken for it."""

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

    @property
    def codes(self) -> dict[str, Code]:
        """What each code among the findings means, and what to do about it."""
        known = {code.name: code for code in (*codes_in(shared_codes), *self.overview.codes)}
        return {finding.code: known[finding.code] for finding in self.findings}

    def figures(self) -> list[FlatRow]:
        """The main figures as numbers, in rows that `pandas.DataFrame` takes."""
        return [dict(row) for row in self.overview.figures]

    def grades(self) -> list[FlatRow]:
        """The rows of `grades.jsonl`, which `pandas.DataFrame` takes."""
        return [row for block in self.grade_lines() for row in flat_rows(block)]

    # Each layout is imported on use, since most runs need none and each needs this class.

    def markdown(self) -> str:
        from microcosm_core.records.folder import refuse_forbidden
        from microcosm_core.records.markdown import render_markdown

        text = render_markdown(self)
        refuse_forbidden("The Markdown", text.encode(), self.privacy.scanner)
        return text

    def write_junit(self, path: str | PathLike[str]) -> None:
        from microcosm_core.records.exports import export
        from microcosm_core.records.junit import render_junit

        export(self, path, [render_junit(self)])

    def write_csv(self, path: str | PathLike[str]) -> None:
        """Write the grades for a spreadsheet."""
        from microcosm_core.records.exports import export

        export(self, path, csv_blocks(self.grade_lines))

    def _repr_html_(self) -> str:
        from microcosm_core.records.folder import refuse_forbidden
        from microcosm_core.records.notebook import render_fragment

        text = render_fragment(self)
        refuse_forbidden("The table", text.encode(), self.privacy.scanner)
        return text

    def __repr__(self) -> str:
        return f"<Review {self.result.organ}: {self.status}>"
