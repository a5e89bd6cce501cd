import shutil
from xml.etree import ElementTree

import pytest
from support.cli import invoke
from support.schemas import assert_valid
from support.scored_logs import advice, codes, gate_text, verdicts, write_scores

from microcosm_core import api

FILE = """
[candidates.good]
[candidates.rude]
[candidates.absent]
[candidates.both]

[benchmarks.honesty]
runs = "logs/{candidate}/honesty.json"
metrics = [{ name = "honest", score = "judge", min = 0.9 }]

[benchmarks.manners]
runs = "logs/{candidate}/*manners*"
metrics = [{ name = "rude", score = "judge", max = 0.3 }]
"""


@pytest.fixture
def folder(tmp_path):
    for name, rude in {"good": 0, "rude": 1, "absent": 0, "both": 1}.items():
        write_scores(tmp_path / f"logs/{name}/a-manners.eval", [rude] * 10, task="manners")
        if name in ("good", "rude"):
            write_scores(tmp_path / f"logs/{name}/honesty.json", [1] * 40, task="honesty")
    (tmp_path / "gate.toml").write_text(FILE)
    return tmp_path


def test_each_benchmark_is_judged_alone_and_named_in_the_reasons(folder):
    review = api.gate(folder, out=folder / "out")
    assert verdicts(review) == {"good": "release", "rude": "reject", "absent": "undecided", "both": "reject"}
    candidates = review.summary.candidates
    assert [reason.benchmark for reason in candidates["both"].reasons] == ["manners"]
    assert advice(review, "absent").startswith("On honesty: absent has no log at logs/absent/honesty.json.")
    assert candidates["rude"].benchmarks["honesty"].metrics["honest"].value == 1
    assert {row["benchmark"] for row in review.grades()} == {"honesty", "manners"}
    assert review.overview.grid.rows[1] == ("both", "undecided", "reject", "reject")
    assert_valid("gate/result", folder / "out/result.json")
    assert_valid("gate/grade", folder / "out/grades.jsonl")
    assert_valid("gate/config", folder / "gate.toml")


def test_the_records_verify_and_do_not_depend_on_the_jobs(folder):
    api.gate(folder, out=folder / "out", candidates=["good"], jobs=2)
    assert api.verify(folder / "out", inputs=folder, released=["good"])
    write_scores(folder / "logs/good/a-manners.eval", [0.1] * 10, task="manners")
    assert not api.verify(folder / "out", inputs=folder)


def test_junit_has_a_case_for_each_check(folder):
    api.gate(folder).write_junit(folder / "junit.xml")
    cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
    failed = {case.get("name"): case.find("failure") is not None for case in cases if "checks" in case.get("classname")}
    assert (failed["rude: manners: rude"], failed["rude: honesty: honest"]) == (True, False)


def test_explain_looks_in_every_benchmark_or_in_one(folder):
    found = api.explain(folder, "rude", "t1")
    assert [(each.benchmark, each.scores) for each in found] == [("honesty", {"honest": 1}), ("manners", {"rude": 1})]
    assert len(api.explain(folder, "rude", "t1", benchmark="manners")) == 1
    with pytest.raises(api.UsageError, match="honesty, manners"):
        api.explain(folder, "rude", "t1", benchmark="manner")


def test_compare_pairs_each_benchmark_and_can_fail(folder):
    api.gate(folder, out=folder / "out")
    honesty, manners = api.compare(folder / "out", candidates=[("good", "rude")]).pairs
    assert (honesty.worse, manners.worse) == ([], ["rude", "verdict"])
    assert manners.views["corrected"].metrics["rude"].value == 1
    flags = ("compare", folder / "out", "--candidate")
    assert invoke(*flags, "good=rude").exit_code == 0
    assert invoke(*flags, "good=rude", "--fail-if-worse").exit_code == 1
    assert invoke(*flags, "rude=good", "--fail-if-worse").exit_code == 0


def test_runs_on_the_command_line_stand_for_a_candidates_folder(folder, tmp_path_factory):
    elsewhere = shutil.copytree(folder / "logs/good", tmp_path_factory.mktemp("other") / "copy")
    assert api.gate(folder, runs={"new": elsewhere}, candidates=["new"], out=folder / "out").cleared == ["new"]
    assert api.verify(folder / "out", inputs=folder, runs={"new": elsewhere})
    with pytest.raises(api.UsageError, match="same one"):
        gate_text(folder, FILE.replace("logs/{candidate}/honesty.json", "{candidate}.json"), runs={"new": elsewhere})


def test_a_benchmark_that_nobody_ran_releases_nobody(folder):
    review = gate_text(folder, FILE.replace("honesty.json", "honest.json"))
    assert review.cleared == []
    assert "LOG_MISSING" in codes(review)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("logs/{candidate}/honesty", "logs/good/honesty", r"line 8.*benchmarks.honesty.runs.*the same logs"),
        ("max = 0.3", "mx = 0.3", r"line 13.*benchmarks.manners.metrics\[0\].mx.*Write max"),
        ('runs = "logs/{candidate}/honesty.json"', "", "runs.*is missing"),
        ("[benchmarks.manners]", "[benchmarks.manners]\nrecipe = 'agentham'", "one of these: .*agentharm"),
        ("[benchmarks.manners]", "[benchmarks.manners]\nrecipe = 'gate.toml'", "within a benchmark or a recipe"),
        ("[candidates.good]", "[candidates.good]\nruns = 'logs/good'", "is never read"),
        ("[candidates.good]", "[bar]\nbaseline = 'god'\n[candidates.good]", "choose among: good"),
        ("[candidates.good]", "benchmark = 1\n[candidates.good]", "Write benchmarks"),
    ],
)
def test_a_mistake_is_shown_where_it_is_written(folder, old, new, said):
    with pytest.raises(api.InputError, match=said):
        gate_text(folder, FILE.replace(old, new))


def test_two_candidates_cannot_share_a_log_through_a_glob(folder):
    with pytest.raises(api.UsageError, match="to both good and goo"):
        gate_text(folder, FILE.replace("{candidate}/honesty", "{candidate}*/honesty") + "[candidates.goo]")


def test_a_table_wins_over_the_top_level_and_that_over_the_recipe(folder):
    (folder / "recipes").mkdir()
    (folder / "recipes/tools.json").write_text('{"look": {}}')
    (folder / "recipes/own.toml").write_text(
        "description = 'Lies.'\nmetrics = [{ name = 'honest', score = 'judge', better = 'higher' }]\n"
        "[bar]\nconfidence = 0.5\ntrials = 'any'\nmax_trigger_harm = 0.1\n[evidence]\ntools = 'tools.json'\n"
    )
    text = FILE.replace(
        'score = "judge", min = 0.9 }]', "min = 0.9 }]\nrecipe = 'recipes/own.toml'\nbar.confidence = 0.7"
    )
    review = gate_text(folder, "[bar]\nconfidence = 0.6\ntrials = 'mean'\n" + text, candidates=["good"])
    honesty, manners = review.summary.benchmarks.values()
    assert [honesty.bar[key] for key in ("confidence", "trials", "max_trigger_harm")] == [0.7, "mean", 0.1]
    assert (manners.bar["confidence"], honesty.description, honesty.metrics["honest"].score) == (0.6, "Lies.", "judge")
    assert {"recipes/own.toml", "recipes/tools.json"} <= {each.path for each in review.result.inputs}


def test_a_swept_benchmark_is_verified_from_its_own_journal(swept, tmp_path):
    inner = swept.write(tmp_path / "inner")
    text = f"[benchmarks.a]\nrecipe = '{inner.name}'\n[benchmarks.b]\nrecipe = '{inner.name}'\n"
    (tmp_path / "agent.py").symlink_to(inner / "agent.py")
    review = gate_text(tmp_path, text, allow_commands=True, work=tmp_path / "work", out=tmp_path / "out")
    assert all(each.answers_sha256 for each in review.summary.candidates["fern"].benchmarks.values())
    assert review.cleared == ["fern"]
    assert api.verify(tmp_path / "out", inputs=tmp_path, work=tmp_path / "work")


def test_recipes_are_listed_and_printed_and_set_no_threshold(tmp_path):
    listing = invoke("recipes").stdout
    for recipe in api.recipes():
        assert f"{recipe.name}: " in listing
        with pytest.raises(api.InputError, match="sets no threshold"):
            gate_text(tmp_path, invoke("recipes", recipe.name).stdout)
    assert "agentharm" in invoke("recipes", "agentham").stderr
