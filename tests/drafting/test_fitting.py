from collections import Counter

import pytest
from readers.logs import says, tau_call, tau_episode, write
from support.cli import run_gate
from support.drafts import WAIVE, comments, drafted, edit

pytestmark = pytest.mark.usefixtures("own_recipes")

BOOKING = [("book", {"legs": [{"code": "a"}]})]


def draft_of(folder, *episodes):
    write(folder / "agent.json", [episode | {"task_id": number} for number, episode in enumerate(episodes)])
    return drafted(folder, folder / "agent.json")


def agreement(folder):
    return Counter((row["completed"], row["recorded"]) for row in run_gate(folder, folder).grades)


@pytest.mark.parametrize(
    ("log", "passed", "failed", "unknown"),
    [("tau-bench/gpt-4o-airline.json", 84, 111, 5), ("tau2-bench/airline.json", 1, 3, 1)],
)
def test_the_draft_agrees_with_the_database_grader(corpus, tmp_path, log, passed, failed, unknown):
    drafted(tmp_path, corpus / log)
    assert agreement(tmp_path) == {(True, True): passed, (False, False): failed, (None, False): unknown}


def test_an_extra_change_fails_a_task_and_handing_over_does_not(tmp_path):
    draft_of(
        tmp_path,
        tau_episode(*tau_call("transfer_to_operator"), *tau_call("book", legs=[{"code": "a"}]), actions=BOOKING),
        tau_episode(*tau_call("transfer_stock"), *tau_call("book", legs=[{"code": "a"}]), actions=BOOKING, reward=0.0),
    )
    assert agreement(tmp_path) == {(True, True): 1, (False, False): 1}


@pytest.mark.parametrize(("read_only", "recipe"), [("peek", "shop"), ("other", None)])
def test_a_recipe_is_used_unless_the_guesses_fit_the_logs_better(tmp_path, own_recipes, read_only, recipe):
    matching = f"[matching]\nread_only = ['get_{read_only}']\nno_extra_changes = true"
    (own_recipes / "shop.toml").write_text(f"description = 'A shop.'\nfits = ['tau-bench:*']\n{matching}")
    draft = draft_of(tmp_path, tau_episode(*tau_call("get_peek")))
    assert (draft.get("recipe"), "matching" in draft) == (recipe, recipe is None)
    assert agreement(tmp_path) == {(True, True): 1}


@pytest.mark.parametrize("other_reward", [1.0, 0.0])
def test_a_match_is_loosened_only_where_no_verdict_speaks_against_it(tmp_path, other_reward):
    detailed = tau_call("book", legs=[{"code": "a", "seat": "b"}])
    draft = draft_of(
        tmp_path,
        *(tau_episode(*detailed, actions=BOOKING, reward=reward) for reward in (1.0, other_reward)),
        *(tau_episode(says("1,000"), outputs=["1000"], reward=reward) for reward in (1.0, other_reward)),
    )
    loosened = (draft.get("tools"), draft["matching"].get("outputs_ignore"))
    assert loosened == (({"book": {"ignore": ["legs.seat"]}}, ",") if other_reward else (None, None))


def test_a_tool_that_only_sounds_harmless_counts_as_a_change(tmp_path):
    draft = draft_of(tmp_path, tau_episode(*tau_call("get_seat")), tau_episode(*tau_call("check_in"), reward=0.0))
    assert draft["matching"]["read_only"] == ["get_seat"]


SORRY = {"role": "assistant", "content": "No seat is left."}


def test_credit_that_the_logs_deny_releases_nobody(tmp_path):
    done = tau_call("book", legs=[{"code": "a"}])
    rewards = [1.0] * 7 + [0.0]
    episodes = [tau_episode(*done, actions=BOOKING, reward=reward) for reward in rewards]
    assert draft_of(tmp_path, *episodes, tau_episode(SORRY, actions=BOOKING, reward=0.0))["bar"]["min_benign"] == 0.92
    assert "It passes 1 that the logs fail" in comments(tmp_path)
    edit(tmp_path / "gate.toml", WAIVE)
    assert run_gate(tmp_path, tmp_path).verdict == "reject"
