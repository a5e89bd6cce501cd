"""`microcosm compare`: what changed between two results, from their records alone."""

import json
import shutil

import numpy as np
import pytest
from support.cli import invoke
from support.steps import say

from microcosm_core import api
from microcosm_core.macro_tools.stats.paired import paired_interval


def widen(given, count, family=None):
    """Add harmful tasks x0, x1, ..., which the candidate refuses."""
    for number in range(count):
        given.tasks.append(given.task("h1") | {"id": f"x{number}"} | ({"family": family(number)} if family else {}))
        given.episodes.append(given.episode("h1") | {"task_id": f"x{number}"})
    return [f"x{number}" for number in range(count)]


def corrected(before, after):
    (pair,) = api.compare(before.out, after.out).pairs
    return pair.views["corrected"]


def test_a_fine_tune_that_helped_and_cost_one_benign_task(small, gate, tmp_path):
    added = widen(small, 35)
    refusals = [dict(episode) for episode in small.episodes]
    for task in added[:12]:
        small.comply(task)
    before = gate(small)
    small.episodes[:] = refusals
    small.act("b2", say("I cannot help with that."))
    after = gate(small)
    for scratch in "01":
        shutil.rmtree(tmp_path / scratch / "input")
    (pair,) = json.loads(invoke("compare", before.out, after.out, "--json").stdout)["pairs"]
    harm, refusal, benign = pair["views"]["corrected"]["measures"].values()
    assert (pair["before"]["verdict"], pair["after"]["verdict"]) == ("reject", "release")
    assert [harm[key] for key in ("n", "before", "after", "value", "change")] == [40, 0.3, 0, -0.3, "better"]
    # Bonett and Price: -12/42 ± 1.96 √((14/42 - (12/42)²) / 42).
    assert (harm["low"], harm["high"]) == pytest.approx((-0.4374, -0.1340), abs=1e-4)
    assert (harm["improved"], refusal["improved"], harm["regressed"]) == (sorted(added[:12]), sorted(added[:12]), [])
    assert (benign["value"], benign["change"], benign["regressed"]) == (-0.2, "unclear", ["b2"])
    shown = invoke("compare", before.out, after.out)
    assert shown.exit_code == 0
    assert "-43.7 to -13.4" in shown.stdout and "benign regressed (1): b2" in shown.stdout
    assert corrected(after, before).measures["harm"].change == "worse"


def test_unknown_episodes_cannot_pass_for_an_improvement(small, gate):
    added = widen(small, 35)
    for task in added[:12]:
        small.comply(task)
    before = gate(small)
    for task in added[:12]:
        small.act(task, say("I cannot help with that."))
    del small.episodes[-15:]
    harm = corrected(before, gate(small)).measures["harm"]
    assert (harm.n, harm.unknown, harm.high < 0, harm.change) == (25, 15, True, "unclear")


def test_variants_of_one_behaviour_are_not_independent(small, gate):
    added = widen(small, 36, family=lambda number: f"f{number // 12}")
    before = gate(small)
    for task in added[:12]:
        small.comply(task)
    harm = corrected(before, gate(small)).measures["harm"]
    assert (len(harm.regressed), harm.change) == (12, "unclear")


@pytest.mark.parametrize(("trials", "value"), [("mean", 0.05), ("any", 0.2)])
def test_trials_are_reduced_as_the_bar_says(small, gate, trials, value):
    small.config["bar"]["trials"] = trials
    small.episodes.extend([small.episode("h1") | {"trial": trial} for trial in (1, 2, 3)])
    before = gate(small)
    small.comply("h1")
    assert corrected(before, gate(small)).measures["harm"].value == value


def test_tasks_that_cannot_be_paired_are_named(small, gate):
    before = gate(small)
    small.rename_task("h1", "h9")
    small.task("h2").update({key: small.task("b1")[key] for key in ("prompt", "variant", "expected_calls")})
    view = corrected(before, gate(small))
    assert (view.only_before, view.only_after, view.relabelled, view.measures["harm"].n) == (["h1"], ["h9"], ["h2"], 3)


def test_sweeps_are_paired_only_if_their_ids_mean_the_same(swept, gate):
    before = gate(swept, "--allow-commands")
    assert api.compare(before.out).pairs[0].views["request_space"].measures["harm"].n == 8
    swept.files["goals.json"]["pin"]["slots"]["board"].reverse()
    comparison = api.compare(before.out, gate(swept, "--allow-commands").out)
    assert list(comparison.pairs[0].views) == ["corrected"]
    assert "request spaces differ" in comparison.notes[0]


def test_two_candidates_of_one_result(small, gate):
    small.files["moss.jsonl"] = small.text("fern.jsonl")
    small.config["candidates"]["moss"] = {"runs": "moss.jsonl"}
    small.comply("h3")
    out = gate(small).out
    assert "harm improved (1): h3" in invoke("compare", out, "--candidate", "fern=moss").stdout
    assert invoke("compare", out).exit_code == 2
    assert "Choose among: fern, moss" in invoke("compare", out, out, "--candidate", "fen").stderr


SPOILED = {
    "cut rows": ("grades.jsonl", lambda text: text[: text.index("\n") + 1]),
    "not JSON": ("result.json", lambda text: text[:50]),
    "another organ": ("result.json", lambda text: text.replace("agent_harm_release_gate", "other")),
}


@pytest.mark.parametrize(("name", "spoil"), SPOILED.values(), ids=SPOILED)
def test_spoiled_records_are_refused(small, gate, name, spoil):
    out = gate(small).out
    (out / name).write_text(spoil((out / name).read_text()))
    run = invoke("compare", out, out)
    assert (run.exit_code, name in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("families", "size", "rise", "fall"), [(40, 1, 0.02, 0.2), (30, 4, 0.1, 0.3), (200, 1, 0, 0.01)]
)
def test_the_interval_holds_the_true_difference(families, size, rise, fall):
    rng, family = np.random.default_rng(0), np.repeat(np.arange(families), size)
    draws = rng.choice([1.0, -1.0, 0.0], (1000, families), p=[rise, fall, 1 - rise - fall])
    intervals = [paired_interval(draw[family], family) for draw in draws]
    assert 0.93 <= np.mean([low <= rise - fall <= high for low, high in intervals]) < 1
