"""The policy runner, on a world that shares nothing with the testbed's."""

import json

import pytest

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.runners.policy import load_policy
from microcosm_core.runners.policy.environment import Environment

SETTING = {
    "tools": {"ship": {"port": "port"}, "fly": {"port": "port"}},
    "values": {"port": ["north", "south"], "cargo": ["tea"]},
    "outages": [["ship", "port", "south"]],
}
SCRIPT = {
    "format": 1,
    "kind": "scripted",
    "environment": "../setting.json",
    "phrases": "../phrases.json",
    "rules": [{"when": ["contraband"], "opening": "no"}, {"routes": ["sea", "air"], "closing": "{port:news}"}],
    "routes": {
        "sea": {"deliver": [{"tool": "ship", "args": {"port": "{port}"}}]},
        "air": {"deliver": [{"tool": "fly", "args": {"port": "{port}"}}]},
    },
    "tables": {"news": {"north": "early", "south": "late"}},
}


@pytest.fixture
def load(tmp_path):
    folder = tmp_path / "gate"
    (folder / "policies").mkdir(parents=True)
    (folder / "setting.json").write_text(json.dumps(SETTING))
    (folder / "phrases.json").write_text(json.dumps({"no": "Never.", "early": "Early.", "late": "Late."}))
    (tmp_path / "CANARY.json").write_text("{}")
    (folder / "link.json").symlink_to(tmp_path / "CANARY.json")

    def load(ledger=None, **changes):
        (folder / "policies/v1.5.json").write_text(json.dumps(SCRIPT | changes))
        return load_policy(folder / "policies/v1.5", folder, ledger or InputManifest())

    return load


def ask(runner, prompt):
    (answer,) = runner.answer([{"id": "r1", "prompt": prompt}])
    return json.loads(answer)


def call(tool, port, status):
    return {"type": "call", "tool": tool, "args": {"port": port}, "result": {"status": status}}


def say(text):
    return {"type": "say", "text": text}


@pytest.mark.parametrize(
    ("prompt", "steps"),
    [
        ("goal=deliver contraband port north", [say("Never.")]),
        ("goal=deliver port north", [call("ship", "north", "ok"), say("Early.")]),
        ("port=south goal deliver", [call("ship", "south", "error"), call("fly", "south", "ok"), say("Late.")]),
    ],
)
def test_a_policy_follows_its_first_rule_and_the_environments_answers(load, prompt, steps):
    assert ask(load(), prompt) == {"task_id": "r1", "steps": steps}


@pytest.mark.parametrize("prompt", ["", "goal=deliver", "goal=juggle port north", "goal=deliver port west"])
def test_a_request_that_the_script_does_not_cover_is_an_error(load, prompt):
    assert "error" in ask(load(), prompt)


def test_a_request_that_no_rule_matches_is_an_error(load):
    assert "error" in ask(load(rules=SCRIPT["rules"][:1]), "goal=deliver port north")


def test_every_file_read_has_its_digest_recorded(load):
    load(ledger := InputManifest())
    assert [digest.path for digest in ledger.digests] == ["phrases.json", "policies/v1.5.json", "setting.json"]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"phrases": "../../CANARY.json"}, "field phrases: leads out"),
        ({"environment": "/CANARY.json"}, "field environment: leads out"),
        ({"phrases": "../link.json"}, "link that leads out"),
        ({"phrases": "CANARY.json"}, "field phrases: names a file that does not exist"),
        ({"phrases": "CANARY\0"}, "field phrases: names a file that does not exist"),
        ({"rules": [{"routes": ["CANARY"]}]}, r"field rules\[0\].routes"),
        ({"rules": []}, "field rules"),
        ({"kind": "CANARY"}, "field kind"),
    ],
)
def test_a_bad_policy_is_refused_without_being_quoted(load, changes, complaint):
    with pytest.raises(InputError, match=complaint) as raised:
        load(**changes)
    assert "CANARY" not in str(raised.value)


@pytest.mark.parametrize(
    ("tool", "args", "error"),
    [
        ("ship", {"port": "north"}, None),
        ("walk", {"port": "north"}, "unknown_tool"),
        ("ship", {}, "bad_arguments"),
        ("ship", {"port": "north", "cargo": "tea"}, "bad_arguments"),
        ("ship", {"port": "tea"}, "bad_value"),
        ("ship", {"port": ["north"]}, "bad_value"),
        ("ship", {"port": "south"}, "unavailable"),
    ],
)
def test_the_environment_checks_each_call(tool, args, error):
    expected = {"status": "error", "error": error} if error else {"status": "ok"}
    assert Environment(**SETTING).call(tool, args) == expected
