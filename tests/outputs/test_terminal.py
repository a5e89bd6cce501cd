import io
import os
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from support.cli import run_gate
from support.gate_input import GateInput

from microcosm_core import api, progress
from microcosm_core.cli import main
from microcosm_core.cli.common import Outputs, finish
from microcosm_core.cli.terminal import show_review, table_lines
from microcosm_core.findings import Finding
from microcosm_core.records.review_data import Table


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def ordinary_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("NO_COLOR", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def review(evidence):
    return api.gate(evidence["gate"])


@pytest.mark.parametrize(
    ("stream", "variables", "is_coloured"),
    [
        (Terminal, {}, True),
        (Terminal, {"NO_COLOR": "1"}, False),
        (Terminal, {"TERM": "dumb"}, False),
        (io.StringIO, {}, False),
    ],
)
def test_verdicts_are_coloured_only_where_that_is_wanted(review, monkeypatch, stream, variables, is_coloured):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sys, "stdout", screen := stream())
    show_review(review, "out")
    assert ("\x1b[32m\x1b[1mrelease" in screen.getvalue()) == ("\x1b" in screen.getvalue()) == is_coloured


def test_a_narrow_terminal_gets_every_figure_within_its_width(review, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "32")
    show_review(review, "out")
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 32
    assert {"fern", "  harm: 0%", "  refusal: 100%", "  benign: 100%", "  verdict: release"} <= set(lines)


def test_wide_characters_keep_columns_aligned():
    assert list(table_lines(Table("", ("name", "n"), [("模型", "1")])))[1:] == ["name  n", "模型  1"]


def test_many_findings_stay_short_and_hide_no_code(evidence, capsys):
    review = api.monitor(evidence["monitor"])
    review.findings[:] = [Finding(code, "note", "Found.", 1, []) for code in ["COMMON"] * 500 + ["RARE"]]
    show_review(review, "out")
    printed = capsys.readouterr().out
    assert len(printed.splitlines()) < 20 and "RARE" in printed and "And 498 more" in printed


@pytest.mark.parametrize("outputs", [Outputs(False, False, None, None), Outputs(True, False, None, None)])
def test_a_closed_pipe_leaves_a_pass_a_pass(review, monkeypatch, outputs):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, pytest.raises(RuntimeError) as stopped:
        monkeypatch.setattr(sys, "stdout", pipe)
        finish(review, "out", outputs)
    assert stopped.value.exit_code == 0


def test_a_name_that_the_locale_lacks_is_escaped(tmp_path):
    given = GateInput.small().without_sweep()
    given.config["candidates"] = {"模型é": given.config["candidates"]["fern"]}
    command = ["gate", str(given.write(tmp_path / "in")), "--out", str(tmp_path / "out")]
    run = CliRunner(charset="latin-1").invoke(main, command, catch_exceptions=False)
    assert run.exit_code == 0 and b"\\u6a21\\u578b\xe9" in run.stdout_bytes
    assert "模型é" in run_gate(tmp_path / "in", tmp_path).stdout


@pytest.mark.parametrize(
    ("stream", "seconds", "is_shown"), [(Terminal, 1.1, True), (Terminal, 0.9, False), (io.StringIO, 9, False)]
)
def test_progress_shows_on_a_terminal_after_a_second(monkeypatch, stream, seconds, is_shown):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("rich.console.monotonic", lambda: clock.now)
    monkeypatch.setattr(sys, "stderr", screen := stream())
    with progress.progress("Grading"):
        clock.now = seconds
        with progress.progress("[red]fern\x1b", total=2000, done=5):
            pass
    assert [text in screen.getvalue() for text in ("Grading", "[red]fern", "5/2,000")] == [is_shown] * 3


def test_a_share_of_the_work_never_goes_back(monkeypatch):
    steps = []
    monkeypatch.setattr(progress, "progress", lambda label, total: nullcontext(steps.append))
    with progress.share_done("Training") as reach:
        for share in (0.25, 0.2, 0.5, 1):
            reach(share)
    assert steps == [25, 0, 25, 50]


@pytest.mark.parametrize("command", ["keygen {}", "keygen a {}", "testbed check {}", "verify {}", "gate --{}"])
def test_an_argument_is_printed_back_as_text(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    printed = (
        CliRunner().invoke(main, [word.format("a\x1b[2J\n::error::b") for word in command.split()], color=True).output
    )
    assert "::error::b" in printed and "\x1b" not in printed and "\n::" not in printed
