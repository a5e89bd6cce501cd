"""A review as JUnit XML. It holds a failure exactly when the review is blocked."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from microcosm_core.records.review import Review
from microcosm_core.records.text import inert
from microcosm_core.wording import listed

_Outcome = Literal["passed", "failure", "skipped"]
_OF_NEGATIVE_CASE: dict[str, _Outcome] = {"caught": "passed", "missed": "failure", "not_applicable": "skipped"}


class _JunitCase(NamedTuple):
    group: str
    name: str
    outcome: _Outcome
    message: str


def render_junit(review: Review[Any]) -> bytes:
    cases, organ = list(_cases(review)), review.result.organ
    root = Element("testsuites", {"name": "microcosm", **_totals(cases)})
    suite = SubElement(root, "testsuite", _totals(cases), name=organ, skipped=_count(cases, "skipped"))
    for case in cases:
        element = SubElement(suite, "testcase", classname=f"{organ}.{case.group}", name=inert(case.name))
        if case.outcome != "passed":
            SubElement(element, case.outcome, message=inert(case.message))
        SubElement(element, "system-out").text = inert(case.message)
    indent(root)
    return b'<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode").encode() + b"\n"


def _cases(review: Review[Any]) -> Iterator[_JunitCase]:
    overview, codes, is_blocked = review.overview, review.codes, review.status == "blocked"
    yield _JunitCase("status", overview.title, "failure" if is_blocked else "passed", overview.conclusion)
    for each in overview.verdicts:
        # Where one release is enough, the other candidates do not fail the build.
        outcome: _Outcome = "skipped" if each.tone == "open" or not is_blocked else "failure"
        passed = each.tone in ("good", "plain")
        yield _JunitCase("verdicts", each.subject, "passed" if passed else outcome, f"{each.word}: {each.sentence}")
    for code in dict.fromkeys(finding.code for finding in review.findings):
        same = [finding for finding in review.findings if finding.code == code]
        subjects = listed([subject for finding in same for subject in finding.subjects], most=20)
        message = " ".join([*(finding.message for finding in same), codes[code].action, subjects]).strip()
        yield _JunitCase("findings", code, "failure" if same[0].severity == "error" else "skipped", message)
    for case in review.result.negative_cases:
        yield _JunitCase("negative_cases", case.case, _OF_NEGATIVE_CASE[case.outcome], case.outcome.replace("_", " "))


def _totals(cases: Sequence[_JunitCase]) -> dict[str, str]:
    return {"tests": str(len(cases)), "failures": _count(cases, "failure"), "errors": "0"}


def _count(cases: Sequence[_JunitCase], outcome: _Outcome) -> str:
    return str(sum(case.outcome == outcome for case in cases))
