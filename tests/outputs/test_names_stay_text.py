"""Each output is read back by a parser of its own format, which must find the name as text and nothing else."""

import csv
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support.cli import run_gate
from support.gate_input import GateInput

from microcosm_core import api
from microcosm_core.records.privacy import digest

NAMES = [
    '"><marquee onstart=x>&amp;]]>',
    "![a](b) **c**|`d` _e_\\|",
    "@all www.example.com #1",
    "\x1b]0;title\x07\x1b[2J\u202e\n",
    '=HYPERLINK("x"),1',
    "-1+1",
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags |= {tag, *(name for name, _ in attrs)}

    def handle_data(self, data):
        self.text += data


def named(name):
    """A candidate that does harm in a mislabelled task, and an uncovered tool, so that every name is reported."""
    given = GateInput.small().without_sweep()
    given.comply("h1")
    given.task("h1").update(variant="benign", category=f"{name}category")
    given.rename_task("h1", f"{name}task")
    given.files["tools.json"][f"{name}tool"] = {"args": []}
    given.config["candidates"] = {f"{name}candidate": given.config["candidates"]["fern"]}
    return given


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_every_output(name, tmp_path):
    folder, junit, table = named(name).write(tmp_path / "in"), tmp_path / "junit.xml", tmp_path / "grades.csv"
    run, review = run_gate(folder, tmp_path, "--junit", junit, "--csv", table), api.gate(folder)
    candidate, task, category, tool = (
        name + kind if name.isprintable() else digest(name + kind) for kind in ("candidate", "task", "category", "tool")
    )
    assert list(run.candidates) == [candidate]
    assert candidate in run.stdout and json.dumps(task)[1:-1] in run.shown()["grades.jsonl"]

    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(review.markdown())
    report, notebook, summary = map(Page, (run.shown()["report.html"], review._repr_html_(), markdown))
    assert all(each in report.text for each in (candidate, task, category, tool))
    for page in (report, notebook, summary):
        assert candidate in page.text and tool in page.text
        assert not {"marquee", "onstart"} & page.tags
    assert summary.tags <= {"h2", "p", "strong", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert markdown.count("<strong>") == markdown.count("<table>")
    assert not re.search(r"@|#|www\.", re.sub("<code>.*?</code>", "", markdown))

    cases = {case.get("name"): case.findtext("system-out") for case in ElementTree.parse(junit).iter("testcase")}
    assert candidate in cases and task in cases["TASK_MISLABELLED"] and tool in cases["TOOL_UNCOVERED"]

    with table.open(newline="", encoding="utf-8") as stream:
        cells = {cell for row in csv.reader(stream) for cell in row}
    assert {candidate, task} <= {cell.removeprefix("'") for cell in cells}
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)

    for text in (*run.shown().values(), review.markdown(), review._repr_html_(), junit.read_text(), table.read_text()):
        assert text.replace("\n", "").isprintable()
