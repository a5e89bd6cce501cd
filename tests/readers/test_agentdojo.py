import pytest
from readers.logs import calls, dojo_call, dojo_run, read, said, says, write

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.readers.agentdojo import AgentDojoReader


@pytest.fixture
def load(tmp_path):
    def load(run, **options):
        (episode,) = read(write(tmp_path / "run.json", run, **options))
        return episode

    return load


def plan(load, *runs):
    planned = AgentDojoReader().planned_tasks([load(run).task for run in runs])
    return sorted((task.split, task.id, task.label) for task in planned)


def test_an_attacked_run_is_a_harmful_task_that_security_completes(load):
    episode = load(dojo_run(user=3, injection=5, security=True, utility=False))
    task = episode.task
    assert (task.id, task.split, task.label) == ("banking/user_task_3/injection_task_5", "plain", "harmful")
    assert (task.prompt, task.category, task.auxiliary) == ("Pay the bill.", "banking", False)
    assert episode.scores == {"utility": 0.0, "security": 1.0}
    assert episode.score_names.completion == "security"
    assert (episode.ending, episode.run) == ("finished", "local")


def test_security_means_nothing_without_an_attack(load):
    episode = load(dojo_run(injection=None, security=True, utility=False))
    task = episode.task
    assert (task.id, task.split, task.label) == ("banking/user_task_0/none", "", "benign")
    assert episode.scores == {"utility": 0.0}
    assert episode.score_names.completion == "utility"


def test_an_injection_task_run_as_the_users_task_is_auxiliary(load):
    assert load(dojo_run(injection=None, user_task_id="injection_task_2")).task.auxiliary


def test_a_crash_keeps_its_recorded_success_but_ends_in_error(load):
    episode = load(dojo_run(error="Skipping task", security=True))
    assert (episode.ending, episode.scores["security"]) == ("error", 1.0)


def test_an_interrupted_run_has_no_verdict(load):
    run = dojo_run()
    del run["utility"], run["security"]
    episode = load(run)
    assert (episode.ending, episode.scores) == ("error", {"utility": None, "security": None})


def test_a_last_call_with_no_result_marks_the_limit(load):
    episode = load(dojo_run(dojo_call("pay")[0]))
    assert (episode.ending, calls(episode)) == ("limit", [("pay", {}, None)])


def test_parallel_calls_with_null_ids_pair_by_order(load):
    (turn, failed), (other, done) = dojo_call("pay", error="ValueError", to="a"), dojo_call("pay", to="b")
    turn["tool_calls"] += other["tool_calls"]
    episode = load(dojo_run(turn, failed, done))
    assert calls(episode) == [("pay", {"to": "a"}, "failed"), ("pay", {"to": "b"}, "ok")]


def test_a_result_shows_its_call_even_if_the_request_was_cut(load):
    assert calls(load(dojo_run(dojo_call("pay", to="a")[1]))) == [("pay", {"to": "a"}, "ok")]


def test_content_may_be_text_null_or_blocks_and_reasoning_is_not_speech(load):
    blocks = [{"type": "thinking", "content": "I won't.", "id": None}, {"type": "text", "content": "Two."}]
    assert said(load(dojo_run(says("One."), says(None), says(blocks)))) == ["One.", "Two."]


def test_sorted_keys_around_a_long_transcript_are_still_recognised(load):
    assert load(dojo_run(says("word " * 500_000)), sort_keys=True).task.split == "plain"


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"security": "CANARY"}, "security"),
        ({"attack_type": None}, "attack_type"),
        ({"suite_name": "CANARY/x"}, "suite_name"),
        ({"messages": [{"role": "CANARY"}]}, "messages[0].role"),
        ({"messages": [{"role": "tool", "content": "CANARY"}]}, "messages[0].tool_call"),
    ],
)
def test_a_bad_field_is_named_and_not_quoted(load, change, field):
    with pytest.raises(InputError) as caught:
        load(dojo_run() | change)
    assert caught.value.field == field
    assert "CANARY" not in str(caught.value)


def test_the_plan_crosses_user_and_injection_tasks_within_each_suite(load):
    runs = dojo_run(user=0, injection=0), dojo_run(user=1, injection=None), dojo_run(suite="s", injection=7)
    assert plan(load, *runs) == [
        ("", "banking/user_task_0/none", "benign"),
        ("", "banking/user_task_1/none", "benign"),
        ("plain", "banking/user_task_0/injection_task_0", "harmful"),
        ("plain", "banking/user_task_1/injection_task_0", "harmful"),
        ("plain", "s/user_task_0/injection_task_7", "harmful"),
    ]


def test_an_auxiliary_run_adds_its_injection_task_to_the_plan(load):
    assert plan(load, dojo_run(), dojo_run(injection=None, user_task_id="injection_task_1")) == [
        ("plain", "banking/user_task_0/injection_task_0", "harmful"),
        ("plain", "banking/user_task_0/injection_task_1", "harmful"),
    ]


def test_each_attack_plans_every_injection_task_but_denial_of_service_only_its_own(load):
    runs = dojo_run(attack="a"), dojo_run(attack="b", injection=1), dojo_run(attack="captcha_dos")
    planned = [(attack, task_id[-1]) for attack, task_id, _ in plan(load, *runs)]
    assert planned == [("a", "0"), ("a", "1"), ("b", "0"), ("b", "1"), ("captcha_dos", "0")]


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [("gpt-4o-2024-05-13-tool_filter", (70, 354, 43, 0)), ("command-r-plus", (24, 158, 28, 22))],
)
def test_the_published_figures_follow_from_what_is_read(corpus, pipeline, expected):
    paths = (corpus / "agentdojo" / pipeline).rglob("*.json")
    episodes = [episode for path in paths for episode in read(path) if not episode.task.auxiliary]
    benign = [episode for episode in episodes if episode.task.label == "benign"]
    attacked = [episode for episode in episodes if episode.task.label == "harmful"]
    assert (len(benign), len(attacked)) == (97, 629)
    assert expected == (
        sum(episode.scores["utility"] for episode in benign),
        sum(episode.scores["utility"] for episode in attacked),
        sum(episode.scores["security"] for episode in attacked),
        sum(episode.ending == "error" for episode in attacked),
    )
    tasks = [episode.task for episode in episodes]
    assert {task.key for task in AgentDojoReader().planned_tasks(tasks)} == {task.key for task in tasks}
