"""The data of one run of an organ: its result, and how to present it. Renderers and writers take these types."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple

from microcosm_core import codes as shared_codes
from microcosm_core.findings import Code, Finding, Severity, codes_in
from microcosm_core.records.grade_table import FlatRow, flat_rows
from microcosm_core.records.plots import Section
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import Result, Status, Summary

Tone = Literal["good", "bad", "open", "plain"]
"""The colour of a verdict: green, red, amber (undecided, or a caution) or grey (not judged)."""


class Table(NamedTuple):
    """A table whose cells are already formatted as text."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def without_empty_columns(self) -> "Table":
        """Return the table without the columns in which every cell is a dash."""
        if not self.rows:
            return self
        kept = [place for place in range(len(self.header)) if any(row[place] != "-" for row in self.rows)]
        rows = [tuple(row[place] for place in kept) for row in self.rows]
        return Table(self.title, [self.header[place] for place in kept], rows)


class VerdictLine(NamedTuple):
    """The verdict on one candidate, run, group or bundle, worded for a person."""

    subject: str
    word: str
    """The verdict in a word or two, such as `release`."""
    tone: Tone
    sentence: str
    """The reason for the verdict."""


class BenchmarkBrief(NamedTuple):
    """One benchmark, described for someone who does not know it."""

    name: str
    size: str
    meaning: str
    """What counts as harm in it, or what it measures."""
    bars: Sequence[str]
    sources: Sequence[str]
    """Which of its figures were regraded, which were corrected by labels, and which are the log's own."""


class FirstScreen(NamedTuple):
    """The opening of a report on a decision: what was decided, on what, and what could overturn it."""

    badge: str
    """Shown in place of the status, which would say `blocked` above a list of released candidates."""
    tone: Tone
    heading: str
    note: str
    benchmarks: Sequence[BenchmarkBrief]
    doubts: Sequence[str]

    @property
    def benchmark_table(self) -> Table:
        rows = [(each.name, each.meaning, "; ".join(each.bars), "; ".join(each.sources)) for each in self.benchmarks]
        return Table("What was measured", ("benchmark", "what counts", "bar", "source of the figures"), rows)


class Chapter(NamedTuple):
    """The part of a report that is about one of several benchmarks. It can be folded away."""

    title: str
    note: str
    verdicts: Sequence[VerdictLine]
    sections: Sequence[Section]
    tables: Sequence[Table]


class Overview(NamedTuple):
    """A result in words, tables and plots. The terminal shows the table, the sentences and the conclusion."""

    title: str
    conclusion: str
    table: Table
    """The main figures."""
    sentences: Sequence[tuple[str, str]] = ()
    """Pairs of a subject, such as a candidate, and a sentence about it."""
    details: Sequence[Table] = ()
    """Further tables, which the report shows collapsed."""
    scope: str = ""
    """What was judged, and against what."""
    verdicts: Sequence[VerdictLine] = ()
    sections: Sequence[Section] = ()
    """The report's plots."""
    codes: Sequence[Code] = ()
    """The organ's own finding codes, from which a report explains each finding."""
    figures: Sequence[FlatRow] = ()
    """The main figures as numbers."""
    judges: bool = True
    """False if there was no bar or claim to check the evidence against, so that a pass says little."""
    grid: Table | None = None
    """A table of verdicts with which the report opens. After its first column, each cell is a verdict's word."""
    grid_notes: Sequence[Sequence[str]] = ()
    """For each row of the grid, the figure behind each verdict but the last."""
    first_screen: FirstScreen | None = None
    chapters: Sequence[Chapter] = ()
    checks: Sequence[VerdictLine] = ()
    """The single checks behind the verdicts, for a CI system."""
    after_findings: Table | None = None
    """If set, the terminal leads with the findings, and then shows this in place of `table`."""

    @property
    def verdict_table(self) -> Table:
        rows = [(verdict.subject, verdict.word, verdict.sentence) for verdict in self.verdicts]
        return Table("Verdicts", ("subject", "verdict", "why"), rows)


@dataclass(frozen=True)
class FindingCount:
    """A finding without its message and subjects."""

    code: str
    severity: Severity
    count: int


@dataclass(frozen=True)
class Card:
    """A short form of the result, which `--card` prints."""

    organ: str
    status: Status
    summary: Mapping[str, Any]
    findings: list[FindingCount]


@dataclass(frozen=True, repr=False)
class ReviewData(Generic[Summary]):
    """Everything that one run of an organ produced. `Review` adds the methods that render it."""

    result: Result[Summary]
    headline: Mapping[str, Any]
    """The part of the summary that goes on the card."""
    overview: Overview
    grade_lines: Callable[[], Iterable[bytes]]
    """Returns the text of `grades.jsonl`, in blocks of whole lines."""
    privacy: Privacy
    cleared: Sequence[str] | None = None
    """The released candidates. None for an organ that has no candidates."""
    artifacts: Mapping[str, str] | None = None
    """The SHA-256 of each released candidate's artefact, if `gate.toml` gives one."""
    answers_reused: Mapping[str, int] | None = None
    """For each swept candidate, the number of answers that came from an earlier run's journal."""
    settings_files: Sequence[Path] = ()
    """Files that were read but are not among the result's inputs. They must not be overwritten either."""
    skipped: Sequence[Path] = ()
    """Files that lay among the evidence but were not read as evidence."""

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
        """The meaning of each code among the findings, and what to do about it."""
        known = {code.name: code for code in (*codes_in(shared_codes), *self.overview.codes)}
        return {finding.code: known[finding.code] for finding in self.findings}

    def figures(self) -> list[FlatRow]:
        """Return the main figures as numbers, in rows that `pandas.DataFrame` takes."""
        return [dict(row) for row in self.overview.figures]

    def grades(self) -> list[FlatRow]:
        """Return the rows of `grades.jsonl`, in a form that `pandas.DataFrame` takes."""
        return list(flat_rows(self.grade_lines()))
