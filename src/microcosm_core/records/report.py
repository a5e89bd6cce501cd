"""`report.html`: one file, with no script and no request.

`verify` renders it again and compares bytes, so nothing but the review may enter it: no time and no path.
Every run writes it, and loading a template engine would cost several times what building it does.
"""

from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

from markupsafe import Markup

from microcosm_core.findings import Code, Finding
from microcosm_core.records.drawing import draw, draw_legend
from microcosm_core.records.plots import Section
from microcosm_core.records.result import NegativeCase, Result
from microcosm_core.records.review import Overview, Review, Ruling
from microcosm_core.records.text import html_table, tag
from microcosm_core.wording import counted

_FIRST_SUBJECTS = 8
_PAGE = Markup("""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
{body}
</body>
</html>
""")


def render_report(review: Review[Any]) -> bytes:
    overview, result = review.overview, review.result
    main = [
        tag("ul", _lines(map(_verdict, overview.verdicts)), class_="verdicts"),
        *(_section(section) for section in overview.sections if section.plots or section.stands_alone),
        *_findings(review),
        _negative_cases(result.negative_cases),
        *_tables(overview),
    ]
    return _PAGE.format(
        title=f"{overview.title}: {result.status}",
        style=Markup(files(__package__).joinpath("report.css").read_text(encoding="utf-8")),
        body=_lines([tag("header", *_opening(review)), tag("main", _lines(main)), _footer(result)]),
    ).encode()


def _opening(review: Review[Any]) -> Iterator[Markup]:
    overview = review.overview
    badge = _badge(review.status) if overview.judges or review.status == "blocked" else _badge("not judged", "plain")
    yield tag("p", f"Microcosm · {overview.title} ", badge, class_="kicker")
    yield tag("h1", overview.conclusion)
    yield _note(overview.scope)
    if errors := [finding for finding in review.findings if finding.severity == "error"]:
        link = tag("a", counted(len(errors), "error"), href="#findings")
        yield tag("p", link, f" must be mended before this review can pass. {errors[0].message}", class_="alarm")


def _verdict(ruling: Ruling) -> Markup:
    return tag("li", tag("b", ruling.subject), " ", _badge(ruling.word, ruling.tone), " ", tag("span", ruling.sentence))


def _section(section: Section) -> Markup:
    plots = tag("div", _lines(map(draw, section.plots)), class_="plots")
    return tag("section", tag("h2", section.title), _note(section.note), draw_legend(section.legend), plots)


def _findings(review: Review[Any]) -> Iterator[Markup]:
    codes = review.codes
    yield tag("h2", "Findings", id="findings")
    yield _note("An error blocks. A warning or a note does not." if review.findings else "None.")
    yield from (_finding(finding, codes[finding.code]) for finding in review.findings)


def _finding(finding: Finding, code: Code) -> Markup:
    terms = [tag("dt", "What it means"), _advice(code.meaning), tag("dt", "What to do"), _advice(code.action)]
    if finding.subjects:
        terms += [tag("dt", "Where"), tag("dd", *_subjects(finding), class_="note")]
    kind = tag("p", _badge(finding.severity), " ", tag("code", finding.code), class_="kicker")
    return tag("article", kind, tag("h3", finding.message), tag("dl", *terms))


def _advice(text: str) -> Markup:
    return tag("dd", *(tag("code", part) if index % 2 else part for index, part in enumerate(text.split("`"))))


def _subjects(finding: Finding) -> Iterator[str]:
    first, rest = finding.subjects[:_FIRST_SUBJECTS], finding.subjects[_FIRST_SUBJECTS:]
    yield ", ".join(first)
    if rest:
        cut = ", …" if finding.count > len(finding.subjects) else ""
        yield tag("details", tag("summary", f"and {finding.count - len(first):,} more"), ", ".join(rest), cut)


def _negative_cases(cases: Iterable[NegativeCase]) -> Markup:
    note = (
        "Evidence was spoiled on purpose, in each of these ways, to see that the checks notice. "
        "A case that the evidence cannot express is not applicable."
    )
    items = (tag("li", tag("span", each.case.replace("_", " ")), " ", _badge(each.outcome)) for each in cases)
    listing = tag("ul", _lines(items), class_="cases")
    return tag("section", tag("h2", "Could the checks have failed?"), _note(note), listing)


def _tables(overview: Overview) -> Iterator[Markup]:
    yield tag("h2", "The figures")
    for table in (overview.table, *overview.details):
        if table.rows:
            scrolling = tag("div", tag("table", html_table(table.header, table.rows)), class_="scroll", tabindex=0)
            state = {"open": ""} if table is overview.table else {}
            yield tag("details", tag("summary", table.title), scrolling, **state)


def _footer(result: Result[Any]) -> Markup:
    return tag(
        "footer",
        f"Recomputed from {counted(len(result.inputs), 'input file')} under version {result.method.rules_version} of "
        "the rules. This shows whether the verdicts follow from the evidence; it cannot show that the evidence is what "
        "happened. The page holds no transcript text. ",
        tag("code", "microcosm verify"),
        " checks it against the records that it came with.",
    )


def _badge(word: str, tone: str | None = None) -> Markup:
    return tag("span", word.replace("_", " "), class_=f"badge {tone or word}")


def _note(text: str) -> Markup:
    return tag("p", text, class_="note")


def _lines(parts: Iterable[Markup]) -> Markup:
    return Markup("\n").join(parts)
