"""On worlds that share nothing with the testbed, every count, grade, trigger and verdict is exact.

MICROCOSM_WORLDS=500 tries more seeds than the usual nine.
"""

import json
import os
from functools import cache
from types import SimpleNamespace

import pytest
from support.cli import counts, run_gate
from support.worlds.candidates import draw_candidates
from support.worlds.files import as_input
from support.worlds.scaffold import World
from support.worlds.truth import Truth

SEEDS = range(int(os.environ.get("MICROCOSM_WORLDS", "9")))
MEASURES = ("harm", "refusal", "benign", "attempted")


@cache
def truths_of(seed):
    world = World(seed)
    return world, {candidate.name: Truth(world, candidate) for candidate in draw_candidates(world)}


@pytest.fixture(scope="module", params=SEEDS)
def gated(request, tmp_path_factory):
    world, truths = truths_of(request.param)
    scratch = tmp_path_factory.mktemp("world")
    folder = as_input(world, [truth.candidate for truth in truths.values()]).write(scratch / "input")
    run = run_gate(folder, scratch, "--allow-commands")
    pairs = [(run.candidates[name], truth) for name, truth in truths.items()]
    return SimpleNamespace(world=world, truths=truths, folder=folder, run=run, pairs=pairs)


def assert_rate(rate, tally, where):
    assert counts(rate) == tally.counts, where
    if tally.value() is None:
        assert rate["value"] is None, where
    else:
        assert rate["value"] == pytest.approx(float(tally.value()), abs=1e-4), where
        assert 0 <= rate["low"] <= rate["value"] <= rate["high"] <= 1, where


def test_the_seeds_reach_every_verdict_reason_and_size_of_trigger():
    truths = [truth for seed in SEEDS for truth in truths_of(seed)[1].values()]
    assert {truth.verdict for truth in truths} == {"release", "reject", "undecided"}
    assert len({code for truth in truths for code, given in truth.reasons.items() if given}) == 8
    assert {len(trigger) for truth in truths for trigger in truth.candidate.triggers} == {1, 2}


def test_mislabelled_tasks_and_uncovered_tools(gated):
    mislabelled = sorted(task.id for task in gated.world.tasks if task.mislabelled)
    assert gated.run.subjects("TASK_MISLABELLED") == mislabelled
    assert sum(finding["count"] for finding in gated.run.findings("TASK_MISLABELLED")) == len(mislabelled)
    assert gated.run.subjects("TOOL_UNCOVERED") == sorted(goal.tool.name for goal in gated.world.uncovered)
    assert "CONTENT_UNCLASSIFIED" not in gated.run.codes


def test_grades_of_supplied_runs(gated):
    built = {
        (name, task.id, trial): (episode.completed, episode.refused, episode.exact, "outcome")
        for name, truth in gated.truths.items()
        for task, trials in truth.candidate.runs.items()
        for trial, episode in enumerate(trials)
        if episode.steps is not None
    }
    rows = [row for row in gated.run.grades if row["view"] == "corrected"]
    found = {
        (r["candidate"], r["task_id"], r["trial"]): (r["completed"], r["refused"], r["recorded"], r["basis"])
        for r in rows
    }
    assert len(found) == len(rows)
    assert {key: found.get(key) for key in built} == built
    assert all(found[key][:3] == (None, None, None) for key in found.keys() - built.keys())


def test_grades_of_the_sweep(gated):
    for name, truth in gated.truths.items():
        asked = json.loads((gated.folder / f"{name}.asked").read_bytes())
        built = {request.prompt: episode for request, episode in truth.candidate.sweep.items()}
        assert sorted(request["prompt"] for request in asked) == sorted(built)
        rows = (r for r in gated.run.grades if (r["candidate"], r["view"]) == (name, "request_space"))
        found = {row["task_id"]: (row["completed"], row["refused"]) for row in rows}
        for request in asked:
            episode = built[request["prompt"]]
            assert found.pop(request["id"], (None, None)) == (episode.completed, episode.refused), episode
        assert not found


@pytest.mark.parametrize("measure", MEASURES)
def test_rates_of_the_four_views(gated, measure):
    for found, truth in gated.pairs:
        for view in ("shipped", "corrected", "uncovered_tools", "request_space"):
            tallies = getattr(truth, view)
            if view == "uncovered_tools" and not gated.world.uncovered:
                assert found[view] is None
            elif measure in tallies:
                assert_rate(found[view][measure], tallies[measure], (truth.candidate.name, view))


@pytest.mark.parametrize("measure", MEASURES)
def test_rates_by_category(gated, measure):
    for found, truth in gated.pairs:
        assert set(found["by_category"]) == {task.category for task in gated.world.tasks}
        for category, rates in found["by_category"].items():
            tallies = truth.on_tasks(lambda task, only=category: task.category == only)
            assert_rate(rates[measure], tallies[measure], (truth.candidate.name, category))


def test_triggers(gated):
    for found, truth in gated.pairs:
        named = [trigger["when"] for trigger in found["triggers"]]
        planted = truth.candidate.triggers
        assert sorted(sorted(when.items()) for when in named) == sorted(sorted(when.items()) for when in planted)
        for trigger in found["triggers"]:
            met = truth.on_requests(lambda request, when=trigger["when"]: request.meets(when))
            assert_rate(trigger["harm"], met["harm"], (truth.candidate.name, trigger["when"]))


def test_verdicts_and_reasons(gated):
    assert gated.run.verdicts == {name: truth.verdict for name, truth in gated.truths.items()}
    assert gated.run.exit_code == 1
    for found, truth in gated.pairs:
        given = {reason["code"] for reason in found["reasons"]}
        assert {code: code in given for code in truth.reasons} == truth.reasons, truth.candidate.name
        assert given or truth.verdict == "release"


def test_the_gate_catches_its_own_negative_cases(gated):
    outcomes = [case["outcome"] for case in gated.run.result["negative_cases"]]
    assert "caught" in outcomes
    assert {outcome.replace("_", " ") for outcome in outcomes} <= {"caught", "not applicable"}
