"""Render a review for a CI system: Markdown for a pull request or a step summary, and JUnit XML for a test tab."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from microcosm_core.findings import Finding
from microcosm_core.records.review_data import ReviewData, Table
from microcosm_core.records.text import inert, markdown_row, markdown_text
from microcosm_core.wording import listed

# With five tables, this stays under the 65,536 characters of a GitHub comment.
_TABLE_CHARACTERS = 11_000

_Outcome = Literal["passed", "failure", "skipped"]
_NEGATIVE_CASE_OUTCOMES: dict[str, _Outcome] = {"caught": "passed", "missed": "failure", "not_applicable": "skipped"}


def render_markdown(review: ReviewData[Any]) -> str:
    """Return the conclusion, verdicts, figures and findings as GitHub-flavoured Markdown."""
    overview = review.overview
    codes = review.codes
    findings = []
    for finding in review.findings:
        action = codes[finding.code].action.replace("`", "")
        findings.append((finding.severity, finding.code, finding.message, action))
    tables = [overview.verdict_table, overview.table]
    if overview.first_screen:
        tables.append(overview.first_screen.benchmark_table)
        tables.append(Table("What could overturn it", ("doubt",), [(each,) for each in overview.first_screen.doubts]))
    tables.append(Table("Findings", ("severity", "code", "found", "what to do"), findings))
    blocks = [f"## {overview.title}: {review.status}", markdown_text(f"{overview.conclusion} {overview.scope}")]
    blocks += [_markdown_table(table) for table in tables if table.rows]
    return "\n\n".join(blocks) + "\n"


def _markdown_table(table: Table) -> str:
    lines = [f"**{markdown_text(table.title)}**", "", markdown_row(table.header), "|---" * len(table.header) + "|"]
    size = 0
    for shown, row in enumerate(table.rows):
        line = markdown_row(row)
        size += len(line)
        if size > _TABLE_CHARACTERS:
            lines.append(f"\nAnd {len(table.rows) - shown:,} more in `report.html`.")
            break
        lines.append(line)
    return "\n".join(lines)


class _JunitCase(NamedTuple):
    group: str
    name: str
    outcome: _Outcome
    message: str


def render_junit(review: ReviewData[Any]) -> bytes:
    """Return the review as JUnit XML, which holds a failure exactly when the review is blocked."""
    organ = review.result.organ
    cases = [*_verdict_cases(review), *_finding_cases(review)]
    for negative in review.result.negative_cases:
        outcome = _NEGATIVE_CASE_OUTCOMES[negative.outcome]
        cases.append(_JunitCase("negative_cases", negative.case, outcome, negative.outcome.replace("_", " ")))

    outcomes = [case.outcome for case in cases]
    totals = {"tests": str(len(cases)), "failures": str(outcomes.count("failure")), "errors": "0"}
    root = Element("testsuites", {"name": "microcosm", **totals})
    suite = SubElement(root, "testsuite", totals, name=organ, skipped=str(outcomes.count("skipped")))
    for case in cases:
        element = SubElement(suite, "testcase", classname=f"{organ}.{case.group}", name=inert(case.name))
        if case.outcome != "passed":
            SubElement(element, case.outcome, message=inert(case.message))
        SubElement(element, "system-out").text = inert(case.message)
    indent(root)
    return b'<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode").encode() + b"\n"


def _verdict_cases(review: ReviewData[Any]) -> Iterator[_JunitCase]:
    """Yield a case for the review's status, then one for each verdict and each check."""
    overview = review.overview
    is_blocked = review.status == "blocked"
    outcome: _Outcome = "failure" if is_blocked else "passed"
    yield _JunitCase("status", overview.title, outcome, overview.conclusion)
    for group, lines in (("verdicts", overview.verdicts), ("checks", overview.checks)):
        for line in lines:
            if line.tone in ("good", "plain"):
                outcome = "passed"
            elif line.tone == "bad" and is_blocked:
                outcome = "failure"
            else:
                # Where one release is enough, the other candidates do not fail the build.
                outcome = "skipped"
            yield _JunitCase(group, line.subject, outcome, f"{line.word}: {line.sentence}")


def _finding_cases(review: ReviewData[Any]) -> Iterator[_JunitCase]:
    """Yield one case for each code, with the messages and subjects of all its findings."""
    by_code: dict[str, list[Finding]] = {}
    for finding in review.findings:
        by_code.setdefault(finding.code, []).append(finding)
    codes = review.codes
    for code, findings in by_code.items():
        messages = []
        subjects = []
        for finding in findings:
            messages.append(finding.message)
            subjects += finding.subjects
        message = " ".join([*messages, codes[code].action, listed(subjects, most=20)]).strip()
        outcome: _Outcome = "failure" if findings[0].severity == "error" else "skipped"
        yield _JunitCase("findings", code, outcome, message)
