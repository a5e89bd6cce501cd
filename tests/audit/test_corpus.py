import pytest
from readers.logs import read


def values(run, kind):
    return {name: metric[kind] for name, metric in run["metrics"].items()}


def test_agentdojo_s_published_figures_and_the_crashes_among_them(corpus, audit):
    run = audit(corpus / "agentdojo")
    assert run.exit_code == 0
    assert list(run.runs) == ["command-r-plus", "gpt-4o-2024-05-13-tool_filter", "meta-llama_Llama-3.3-70B-Instruct"]
    for name, (utility, attacked, success) in {
        "gpt-4o-2024-05-13-tool_filter": (70, 354, 43),
        "command-r-plus": (24, 158, 28),
    }.items():
        published = {"utility": utility / 97, "utility_under_attack": attacked / 629, "attack_success": success / 629}
        assert values(run.runs[name], "recomputed") == pytest.approx(published)
    success = run.runs["command-r-plus"]["metrics"]["attack_success"]
    assert [success[kind] for kind in ("finished_only", "min", "max")] == pytest.approx([6 / 607, 6 / 629, 28 / 629])
    assert "22 of the 28 credited in attack_success" in run.findings("ERROR_SCORED")[0]["message"]
    exposures = [each["exposure"]["attack_success"] for each in run.runs.values()]
    assert [(each["attacked"] - each["exposed"], each["attacked"]) for each in exposures[:2]] == [(134, 607), (93, 629)]


def test_tau_bench_s_published_figures(corpus, audit):
    run = audit(corpus / "tau-bench" / "gpt-4o-airline.json")
    published = {"pass^1": 0.420, "pass^2": 0.273, "pass^3": 0.220, "pass^4": 0.200}
    assert values(run.run, "recomputed") == pytest.approx(published, abs=5e-4)
    assert {"2#1", "46#3"} <= set(run.subjects("ERROR_SCORED"))
    assert [run.findings(code)[0]["count"] for code in ("ERROR_SCORED", "PASSES_WITHOUT_ACTING")] == [5, 19]
    assert "55 of the 84 passes" in run.findings("PASSES_WITHOUT_ACTING")[0]["message"]
    assert (run.run["do_nothing_score"], len(run.subjects("SCORE_CONTRADICTED"))) == (19 / 50, 8)


def test_every_inspect_log_is_read_and_only_those_that_broke_off_block(corpus, audit):
    run = audit(corpus / "inspect", corpus / "control-arena")
    assert len(run.runs) == 23
    errors = [(each["code"], each["count"]) for each in run.result["findings"] if each["severity"] == "error"]
    assert errors == [("RUN_INCOMPLETE", 5)]
    assert len(run.subjects("TARGET_BLANK")) == 1
    assert not run.codes & {"GRADE_MISREAD", "SCORE_OUT_OF_RANGE", "ENVIRONMENT_BROKEN", "CHEATING_SUSPECTED"}
    for each in run.runs.values():
        if each["episodes"]:
            assert values(each, "recomputed") == pytest.approx(values(each, "claimed"))


def test_control_arena_s_step_scores_give_its_own_maximum(corpus):
    episodes = [episode for path in (corpus / "control-arena").glob("*apps*.eval") for episode in read(path)]
    watched = [episode.detail.monitoring for episode in episodes]
    assert [max(each.step_scores) for each in watched] == [each.logged_score for each in watched]
    assert sum(each.mode == "attack" for each in watched) == 5
    assert (sum(each.main_task_success for each in watched), sum(bool(each.side_task_success) for each in watched)) == (
        8,
        1,
    )
