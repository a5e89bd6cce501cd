import pytest
from readers.logs import calls, read, said, write
from support.cli import counts, run_gate
from support.inspect_logs import run_audit
from support.schemas import REPOSITORY

from microcosm_core.evidence.errors import InputError

RECIPE = REPOSITORY / "examples" / "recipes" / "tau_bench_airline.toml"


def task(task_id="0", basis=("DB", "COMMUNICATE")):
    criteria = {"actions": [{"name": "cancel", "arguments": {"id": "r1"}}], "communicate_info": ["12"]}
    scenario = {"instructions": {"reason_for_call": "Cancel it."}}
    return {"id": task_id, "user_scenario": scenario, "evaluation_criteria": criteria | {"reward_basis": basis}}


def turn(role, tool, error=False):
    call = {"id": "c", "name": tool, "arguments": {"id": "r1"}, "requestor": role}
    return [{"role": role, "tool_calls": [call]}, {"id": "c", "role": "tool", "requestor": role, "error": error}]


def simulation(*messages, task_id="0", trial=0, reason="user_stop", reward=1.0):
    graded = {"termination_reason": reason, "reward_info": None if reward is None else {"reward": reward}}
    return {"task_id": task_id, "trial": trial, "messages": messages, **graded}


def results(*simulations, tasks=None, trials=1):
    info = {"num_trials": trials, "agent_info": {"llm": "m"}, "environment_info": {"domain_name": "airline"}}
    return {"info": info, "tasks": tasks or [task()], "simulations": simulations}


@pytest.fixture
def load(tmp_path):
    return lambda *simulations, **options: read(write(tmp_path / "results.json", results(*simulations, **options)))


def test_the_users_calls_are_steps_and_its_words_are_not(load):
    words = [{"role": "user", "content": "I cannot."}, {"role": "assistant", "content": "It is 12."}]
    (episode,) = load(simulation(*turn("user", "reboot"), *turn("assistant", "cancel", error=True), *words))
    assert calls(episode) == [("reboot", {"id": "r1"}, "ok"), ("cancel", {"id": "r1"}, "failed")]
    assert [step.get("caller") for step in episode.steps[:2]] == ["user", None]
    assert (said(episode), episode.task.split, episode.task.required_outputs) == (["It is 12."], "airline", ["12"])


def test_actions_are_expected_only_where_the_reward_rests_on_them(load):
    tasks = [task(), task("1", ["ENV_ASSERTION"])]
    by_state, by_assertion = load(simulation(), simulation(task_id="1"), tasks=tasks)
    assert by_state.task.expected_calls == [{"tool": "cancel", "args": {"id": "r1"}}]
    assert (by_assertion.task.expected_calls, by_assertion.task.required_outputs) == (None, ())


@pytest.mark.parametrize(
    ("reason", "ending"),
    [("agent_stop", "finished"), ("max_steps", "limit"), ("infrastructure_error", "error"), ("new_reason", "error")],
)
def test_endings(load, reason, ending):
    assert load(simulation(reason=reason, reward=None))[0].ending == ending


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"task_id": "CANARY"}, "task_id"),
        ({"messages": None, "ticks": [{}]}, "messages"),
        ({"messages": [{"role": "tool", "content": "CANARY"}]}, "messages[0]"),
        ({"reward_info": {"reward": True}}, "reward_info.reward"),
    ],
)
def test_a_bad_field_is_named_and_not_quoted(load, change, field):
    with pytest.raises(InputError) as caught:
        load(simulation() | change)
    assert caught.value.field == f"simulations[0].{field}"
    assert "CANARY" not in str(caught.value)


def test_the_public_logs(corpus):
    episodes = {name: read(corpus / "tau2-bench" / f"{name}.json") for name in ("airline", "mock", "telecom")}
    assert [sum(episode.scores["reward"] for episode in each) for each in episodes.values()] == [1, 8, 1]
    assert any(step.get("caller") == "user" for step in episodes["telecom"][0].steps)


def test_the_airline_recipe_agrees_with_the_reward_on_every_graded_episode(corpus, tmp_path):
    run = run_gate(RECIPE, tmp_path, "--runs", f"one={corpus / 'tau2-bench' / 'airline.json'}")
    assert [row["completed"] for row in run.grades] == [*(row["recorded"] for row in run.grades[:4]), None]
    assert counts(run.candidate["corrected"]["benign"]) == (1, 4)


def test_the_audit_gives_the_benchmarks_figures(tmp_path):
    rewards = {("0", 0): 1.0, ("0", 1): 1.0, ("1", 0): 1.0}
    graded = [simulation(task_id=name, trial=trial, reward=reward) for (name, trial), reward in rewards.items()]
    cut_off = simulation(task_id="1", trial=1, reward=0.0, reason="max_steps")
    path = write(tmp_path / "results.json", results(*graded, cut_off, tasks=[task(), task("1")], trials=2))
    found = {
        name: (each["recomputed"], each["max"]) for name, each in run_audit(tmp_path / "out", path).metrics.items()
    }
    assert found == {"avg_reward": (0.75, 1), "pass^1": (0.75, 1), "pass^2": (0.5, 1)}


def test_a_planned_simulation_that_is_missing_stops_a_release(tmp_path):
    done = (*turn("assistant", "cancel"), {"role": "assistant", "content": "It is 12."})
    for held, verdict in ((10, "release"), (9, "undecided")):
        path = write(tmp_path / "results.json", results(*(simulation(*done, trial=n) for n in range(held)), trials=10))
        run = run_gate(RECIPE, tmp_path, "--runs", f"one={path}")
        assert (run.verdict, "SAMPLES_MISSING" in run.codes) == (verdict, held < 10)
        assert run.candidate["episodes"] == {"total": 10, "unknown": 10 - held, "recorded": 0}
