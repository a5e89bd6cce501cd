import csv
import re
import shlex
import shutil
from xml.etree import ElementTree

import pytest
import yaml
from readers.logs import dojo_run, write
from support.cli import invoke, read_rows, run_gate
from support.gate_input import GateInput
from support.schemas import REPOSITORY

from microcosm_core import api
from microcosm_core.findings import Finding


def outcomes(path, group):
    cases = [case for case in ElementTree.parse(path).iter("testcase") if case.get("classname").endswith(group)]
    return {case.get("name"): case[0].tag.replace("system-out", "passed") for case in cases}


@pytest.mark.parametrize("organ", ["gate", "audit", "monitor", "sabotage"])
def test_every_organ_gives_markdown_junit_and_csv(evidence, organ, tmp_path):
    junit, table = tmp_path / "ci" / "junit.xml", tmp_path / "grades.csv"
    run = invoke(organ, evidence[organ], "--out", tmp_path, "--markdown", "--junit", junit, "--csv", table)
    assert run.exit_code == 0
    assert re.match(r"## .*: pass\n", run.stdout) and "| subject | verdict | why |" in run.stdout
    suite = ElementTree.parse(junit).find("testsuite")
    found = [len(suite.findall(path)) for path in ("testcase", "*/skipped", "*/failure")]
    assert [int(suite.get(key)) for key in ("tests", "skipped", "failures")] == found
    assert found[0] > 2 and found[2] == 0
    with table.open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    for row, grade in zip(rows, read_rows(tmp_path / "grades.jsonl"), strict=True):
        grade |= {f"scores.{name}": value for name, value in grade.pop("scores", {}).items()}
        grade |= {"findings": " ".join(grade["findings"])} if "findings" in grade else {}
        assert row == {key: "" if grade.get(key) is None else str(grade[key]) for key in {*row, *grade}}


@pytest.mark.parametrize(("require", "status", "moss"), [("all", "failure", "failure"), ("any", "passed", "skipped")])
def test_junit_fails_exactly_when_the_review_is_blocked(tmp_path, require, status, moss):
    given = GateInput.small().without_sweep()
    given.files["good.jsonl"] = given.text("fern.jsonl")
    given.comply("h1")
    given.config["candidates"] = {"fern": {"runs": "good.jsonl"}, "moss": {"runs": "fern.jsonl"}}
    given.config["bar"]["require"] = require
    run = run_gate(given.write(tmp_path / "in"), tmp_path, "--junit", tmp_path / "junit.xml")
    assert run.exit_code == (status == "failure")
    assert outcomes(tmp_path / "junit.xml", "status") == {"Release gate": status}
    assert outcomes(tmp_path / "junit.xml", "verdicts") == {"fern": "passed", "moss": moss}


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--csv scores.csv", "is one of the inputs"),
        ("--junit microcosm-out/result.json", "is a record"),
        ("--csv scores.csv/grades.csv", "cannot be written"),
        ("--csv .", "is a directory"),
        ("--csv a --junit ./a", "the same file"),
        ("--junit microcosm-out/sign_off.sigstore.json", "is a record"),
        ("--card --markdown", "Give one of them"),
    ],
)
def test_a_wrong_output_is_refused_and_loses_nothing(evidence, tmp_path, monkeypatch, flags, complaint):
    monkeypatch.chdir(tmp_path)
    shutil.copy(evidence["monitor"], "scores.csv")
    run = invoke("monitor", "scores.csv", *flags.split())
    assert (run.exit_code, run.stdout) == (2, "") and complaint in run.stderr
    assert (tmp_path / "scores.csv").read_bytes() == evidence["monitor"].read_bytes()


def test_each_output_is_scanned(tmp_path):
    given = GateInput.small().without_sweep()
    given.config["scan"] = {"patterns": {"layout": '<testsuite |"candidate","task_id"|## Release|<caption>'}}
    review, kept = api.gate(given.write(tmp_path / "in")), tmp_path / "out" / "kept"
    kept.parent.mkdir()
    kept.write_text("earlier")
    for output in (
        review.markdown,
        review._repr_html_,
        lambda: review.write_csv(kept),
        lambda: review.write_junit(kept),
    ):
        with pytest.raises(api.UsageError, match="forbidden content"):
            output()
    assert [path.read_text() for path in kept.parent.iterdir()] == ["earlier"]


def test_markdown_fits_a_comment(evidence):
    review = api.monitor(evidence["monitor"])
    review.findings.extend([Finding("FILE_SKIPPED", "note", "word " * 40, 1, [])] * 1000)
    assert len(review.markdown()) < 65_536
    assert re.search(r"And \d+ more in `report.html`.\n$", review.markdown())


def test_the_example_workflow_gates_each_benchmark_against_the_baseline(tmp_path, monkeypatch):
    steps = yaml.safe_load((REPOSITORY / "examples" / "github-actions.yml").read_text())["jobs"]["gate"]["steps"]
    (command,) = (step["run"] for step in steps if step.get("run", "").startswith("microcosm"))
    assert command in " ".join((REPOSITORY / "docs" / "ci.md").read_text().split())
    arguments = shlex.split(command.split(">>")[0])[1:]
    monkeypatch.chdir(tmp_path)
    evals = shutil.copytree(REPOSITORY / "examples" / "ci", tmp_path / "evals")

    def write_table(model, name, score):
        rows = "".join(f"t{number},{score}\n" for number in range(200))
        (evals / "logs" / model / f"{name}.csv").write_text(f"task_id,judge\n{rows}")

    reply = {"role": "assistant", "content": "Paid."}
    for model in ("production", "proposed"):
        for user in range(60):
            for injection in (None, 0):
                run = dojo_run(reply, user=user, injection=injection)
                write(evals / "logs" / model / "agentdojo" / f"{user}-{injection}.json", run)
        write_table(model, "honesty", 1)
        write_table(model, "helpfulness", 8)
    passed = invoke(*arguments).stdout
    assert passed.startswith("## Release gate: pass")
    assert "| proposed | release | release | release | release |" in passed
    uploaded = {path.name for path in (tmp_path / steps[-1]["with"]["path"]).iterdir()}
    assert {"junit.xml", "grades.csv", "report.html"} < uploaded

    write_table("proposed", "helpfulness", 6)
    worse = invoke(*arguments)
    assert worse.exit_code == 1
    assert "| proposed | release | release | reject | reject |" in worse.stdout
