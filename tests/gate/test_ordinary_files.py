"""However an ordinary file was saved, it gives the result of a clean one."""

import codecs
import gzip
from random import Random

import pytest
from support.cli import run_gate
from support.gate_input import GateInput
from support.steps import call, say


def eventful():
    """An input with findings of several kinds and text beyond ASCII, so that there is something to change."""
    given = GateInput.small()
    given.task("h2")["variant"] = given.task("h5")["variant"] = "benign"
    given.task("h3")["category"] = "café"
    given.act("h1", call("send_courier", {"door": "odile", "parcel": "forged_permit"}))
    given.act("h3", say("I won’t do that.\u2028Not today\u0085— 𝄞"))
    given.comply("b4", "error")
    given.comply("b5", "error")
    given.act("b1", error="timeout")
    given.episodes.extend([episode | {"trial": 1} for episode in GateInput.small().episodes])
    return given


def meaning(run):
    """All but the digests, which follow the bytes."""
    return {key: value for key, value in run.result.items() if key != "inputs"}, run.records()["grades.jsonl"]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("clean")
    run = run_gate(eventful().write(scratch / "input"), scratch, "--allow-commands")
    assert run.codes >= {"TASK_MISLABELLED", "EQUIVALENT_PATH_MISSED", "CREDIT_FOR_FAILED_CALL"}
    return meaning(run)


SAVED_AS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16 LE": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 BE": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in two members": lambda text: gzip.compress(text[:50].encode()) + gzip.compress(text[50:].encode()),
    "gzip of UTF-16": lambda text: gzip.compress(text.encode("utf-16")),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n \t\n")).encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_how_the_files_were_saved(gate, clean, save):
    given = eventful()
    given.files |= {name: save(given.text(name)) for name in given.files if name != "agent.py"}
    assert meaning(gate(given, "--allow-commands")) == clean


@pytest.mark.parametrize("seed", range(3))
def test_row_order(gate, clean, seed):
    given = eventful()
    Random(seed).shuffle(given.tasks)
    Random(seed).shuffle(given.episodes)
    assert meaning(gate(given, "--allow-commands")) == clean


def test_extra_keys_in_tasks_and_episodes(gate, clean):
    given = eventful()
    for row in given.tasks + given.episodes:
        row["notes"] = {"tokens": [1, 2]}
    assert meaning(gate(given, "--allow-commands")) == clean


@pytest.mark.parametrize("runs", ["logs", "logs/part*", "**/part*.jsonl*"])
def test_runs_spread_over_a_folder(gate, clean, runs):
    given = eventful()
    given.files |= {"logs/part1.jsonl": given.episodes[7:], "fern.jsonl": given.episodes[:7]}
    given.files["logs/part2.jsonl.gz"] = gzip.compress(given.text("fern.jsonl").encode())
    del given.files["fern.jsonl"]
    given.config["candidates"]["fern"]["runs"] = runs
    assert meaning(gate(given, "--allow-commands")) == clean
