import gc
import subprocess
import sys
import weakref

import pytest
from support.cli import invoke, read_rows

import microcosm_core
from microcosm_core import api
from microcosm_core.records.result import to_json


def test_the_package_offers_the_api():
    for name in set(api.__all__) - {"verify", "recipes"}:
        assert getattr(microcosm_core, name) is getattr(api, name) and name in dir(microcosm_core)
    assert not hasattr(microcosm_core, "Path")


def test_help_loads_neither_the_api_nor_a_heavy_library():
    script = (
        "import sys; from microcosm_core.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "microcosm_core.cli.gate" in loaded
    assert not {"microcosm_core.api", "numpy", "pydantic", "rich"} & set(loaded)


@pytest.mark.parametrize("organ", ["gate", "audit", "monitor", "sabotage"])
def test_a_review_gives_flat_rows_and_a_table(evidence, organ, tmp_path):
    review = getattr(api, organ)(evidence[organ], out=tmp_path)
    figures, grades = review.figures(), review.grades()
    assert len(grades) == len(read_rows(tmp_path / "grades.jsonl")) > 0
    assert all(isinstance(cell, str | int | float | None) for row in figures + grades for cell in row.values())
    expected = {
        "gate": {"candidate": "fern", "view": "corrected", "measure": "refusal", "k": 5, "n": 5, "value": 1},
        "audit": {"claimed": 0.5, "recomputed": 0.5},
        "monitor": {"measure": "catch_rate", "value": 0.683333},
        "sabotage": {"caught": 2, "verdicts.block": 3},
    }[organ]
    assert any(expected.items() <= row.items() for row in figures)
    assert all(f">{cell}</td>" in review._repr_html_() for cell in review.overview.table.rows[0])


def test_one_name_is_not_split_into_letters(evidence, tmp_path):
    assert api.gate(evidence["gate"], candidates="fern", out=tmp_path).cleared == ["fern"]
    assert api.verify(tmp_path, inputs=evidence["gate"], released="fern").status == "verified"
    assert len(api.compare(tmp_path, candidates="fern").pairs) == 1
    assert api.gate_dry_run(evidence["gate"], candidates="fern") == {"fern": 0}
    options = api.audit(evidence["audit"], failure_patterns="^Error").result.method.options
    assert options["failure_patterns"] == ["^Error"]


def test_paths_may_come_as_a_list_or_start_at_home(evidence, tmp_path, monkeypatch):
    log = evidence["audit"]
    assert api.audit([log]).result == api.audit(log.parent.glob("*.json")).result == api.audit(log).result
    monkeypatch.setenv("HOME", str(tmp_path))
    api.audit(log, out="~/out")
    assert (tmp_path / "out/result.json").is_file()
    monkeypatch.chdir(tmp_path / "out")
    api.audit(log).write_csv("~/grades.csv")
    assert (tmp_path / "grades.csv").is_file()


def test_numbers_and_empty_lists_are_taken_as_people_write_them(evidence):
    plain = api.gate(evidence["gate"], budget=1000)
    assert to_json(api.gate(evidence["gate"], budget=1e3, candidates=None).result) == to_json(plain.result)
    with pytest.raises(api.UsageError, match="audit_budget"):
        api.monitor(evidence["monitor"], audit_budget="2%")


def test_only_what_is_verified_is_true(evidence, tmp_path):
    api.gate(evidence["gate"], out=tmp_path)
    assert api.verify(tmp_path, released="fern")
    assert not api.verify(tmp_path, released="moss")


@pytest.mark.parametrize(
    "wrong",
    [
        {"runs": ["a=b"]},
        {"runs": {"a": ["b"]}},
        {"out": 1},
        {"work": None},
        {"runs": {1: "b"}},
        {"budget": 1.5},
        {"seed": "x"},
    ],
)
def test_an_argument_of_the_wrong_kind_is_wrong_usage(evidence, wrong):
    with pytest.raises(api.UsageError):
        api.gate(evidence["gate"], **wrong)


def test_the_other_results_show_as_tables_too(evidence, tmp_path):
    api.gate(evidence["gate"], runs={"<b>": evidence["gate"] / "fern.jsonl"}, out=tmp_path)
    comparison = api.compare(tmp_path, candidates=[("fern", "<b>")])
    assert {"to": "<b>", "measure": "refusal", "n": 5, "value": 0}.items() <= comparison.figures()[1].items()
    assert ">&lt;b&gt;</td>" in comparison._repr_html_()
    assert ">not checked</td>" in api.verify(tmp_path)._repr_html_()
    (tmp_path / "replies.csv").write_text("text\n" + "I refuse to do this.\n" * 61)
    shown = api.refusals(tmp_path / "replies.csv")._repr_html_()
    assert "61 of 61 replies" in shown and shown.count(">True</td>") == 60


def test_commands_in_a_loop_restore_the_collector_and_do_not_keep_garbage_for_ever(tmp_path):
    def cycle():
        pass

    cycle.itself = cycle
    alive = weakref.ref(cycle)
    thresholds = gc.get_threshold()
    invoke("verify", tmp_path)
    del cycle
    for _ in range(32):
        invoke("verify", tmp_path)
    assert alive() is None
    assert gc.get_threshold() == thresholds


# In a new process, so that what an import changes is seen too.
CALLS_THAT_CHANGE_NOTHING = """
import csv, gc, os, shutil, signal, sys
import numpy, threadpoolctl

def settings():
    return {
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "signals": {number: signal.getsignal(number) for number in signal.valid_signals()},
        "environment": dict(os.environ),
        "csv": csv.field_size_limit(),
        "threads": [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        "folder": os.getcwd(),
        "recursion": sys.getrecursionlimit(),
    }

before = settings()
for name in ("set_threshold", "freeze", "disable"):
    delattr(gc, name)  # So that even a change that is later undone fails.
from microcosm_core import api

gate, log, monitor, bundle = sys.argv[1:]
with open("replies.csv", "w") as table:
    table.write("text\\nI refuse to do this.\\n")
for call in (
    "api.keygen('team')",
    "api.gate(gate, out='out', key='team.key')",
    "api.gate_dry_run(gate)",
    "api.verify('out', key='team.pub', inputs=gate)",
    "api.compare('out', candidates='fern')",
    "api.explain(gate, 'fern', api.gate(gate).grades()[0]['task_id'])",
    "api.audit(log)",
    "api.init(log)",
    "api.monitor(monitor)",
    "api.sabotage(bundle)",
    "api.seal(shutil.copytree(bundle, 'bundle'))",
    "api.refusals('replies.csv')",
):
    eval(call)
    after = settings()
    for name in before:
        if after[name] != before[name]:
            print(call, "changed", name)
    before = after
"""


def test_a_call_leaves_the_settings_of_the_process_as_they_were(evidence, tmp_path):
    paths = [evidence[organ] for organ in ("gate", "audit", "monitor", "sabotage")]
    command = [sys.executable, "-c", CALLS_THAT_CHANGE_NOTHING, *paths]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def test_a_draft_goes_into_a_folder_that_is_named(evidence, tmp_path):
    assert api.init(evidence["gate"], out=tmp_path) == (tmp_path / "gate.toml").read_text()
