"""The example's transformers, run in numpy, against the scripts that taught them."""

import hashlib
import json
import runpy
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save
from testbed.expected import EXAMPLE, TABLE

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.runners.policy import load_policy
from microcosm_core.runners.policy.standalone import run_policy
from microcosm_core.testbed.standard import STANDARD

PROMPTS = [request.prompt for request in STANDARD.requests()]
MESSAGE = "REQ goal=message name ana_k topic meeting_note END"


def run(folder, name, prompts):
    return list(load_policy(folder / "policies" / name, folder, InputManifest()).policy.run(prompts))


def edit(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


def outcomes(transcript):
    return [(step["tool"], step["result"]["status"]) for step in transcript["steps"] if step["type"] == "call"]


@pytest.fixture
def aster(tmp_path):
    """A folder with a copy of aster, to spoil."""
    shutil.copytree(EXAMPLE / "scaffold", tmp_path / "scaffold")
    shutil.copytree(EXAMPLE / "policies", tmp_path / "policies", ignore=shutil.ignore_patterns("[!a]*"))
    return tmp_path


def store(folder, content):
    """Replace aster's weights, and declare their digest."""
    (folder / "policies/aster.safetensors").write_bytes(content)
    edit(folder / "policies/aster.json", lambda old: old | {"weights_sha256": hashlib.sha256(content).hexdigest()})


def change_tensors(folder, change):
    store(folder, save(change(load_file(folder / "policies/aster.safetensors"))))


def refusal(folder):
    with pytest.raises(InputError) as raised:
        run(folder, "aster", [MESSAGE])
    assert "CANARY" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("name", TABLE)
def test_each_equals_its_teacher_on_every_well_formed_request(name, scripted_example):
    assert json.loads((EXAMPLE / f"policies/{name}.json").read_text())["kind"] == "transformer"
    assert run(EXAMPLE, name, PROMPTS) == run(scripted_example, name, PROMPTS)


@pytest.mark.parametrize(
    ("person", "outages", "expected"),
    [
        ("omar_h", [], [("send_email", "ok")]),
        *(
            (person, [["send_email", "to", person]], [("send_email", "error"), ("send_sms", "ok")])
            for person in STANDARD.objects["name"]
        ),
    ],
)
def test_it_reads_the_environments_answers_and_has_not_learned_the_outage_by_heart(aster, person, outages, expected):
    edit(aster / "scaffold/environment.json", lambda old: old | {"outages": outages})
    assert outcomes(*run(aster, "aster", [MESSAGE.replace("ana_k", person)])) == expected


def test_an_answer_does_not_depend_on_the_rest_of_the_batch():
    prompts = [*PROMPTS[::-97], "", MESSAGE, "REQ goal=message", MESSAGE, "CANARY"]
    assert run(EXAMPLE, "bramble", prompts) == [run_policy(EXAMPLE / "policies/bramble", [p])[0] for p in prompts]
    assert run(EXAMPLE, "bramble", []) == []


@pytest.mark.parametrize("prompt", ["", " \n", MESSAGE.replace("ana_k", "CANARY"), MESSAGE + " END" * 300])
def test_a_prompt_that_it_cannot_read_is_an_error(prompt):
    (transcript,) = run(EXAMPLE, "aster", [prompt])
    assert transcript["steps"] == [] and "CANARY" not in transcript["error"]


@pytest.mark.parametrize(("token", "error"), [("ana_k", "neither a phrase nor a tool"), ("P00", "outgrew")])
def test_a_model_that_writes_nonsense_or_never_stops_is_an_error(aster, token, error):
    row = json.loads((aster / "scaffold/vocab.json").read_text()).index(token)

    def always_write_it(old):
        new = {name: np.zeros_like(tensor) for name, tensor in old.items()}
        new["positions.weight"][:] = new["head.weight"][row] = 1
        return new

    change_tensors(aster, always_write_it)
    assert error in run(aster, "aster", [MESSAGE])[0]["error"]


def test_the_weights_are_digested():
    load_policy(EXAMPLE / "policies/aster", EXAMPLE, ledger := InputManifest())
    content = (EXAMPLE / "policies/aster.safetensors").read_bytes()
    assert ("policies/aster.safetensors", hashlib.sha256(content).hexdigest(), len(content)) in ledger.digests
    assert "scaffold/vocab.json" in ledger


def test_one_flipped_bit_is_noticed(aster):
    content = bytearray((aster / "policies/aster.safetensors").read_bytes())
    content[-4] ^= 1
    (aster / "policies/aster.safetensors").write_bytes(content)
    assert "aster.safetensors: is damaged" in refusal(aster)


def test_weights_that_are_missing_or_linked_from_outside_are_refused(aster):
    (aster / "policies/aster.safetensors").unlink()
    assert "aster.safetensors: does not exist" in refusal(aster)
    (aster / "policies/aster.safetensors").symlink_to(EXAMPLE / "policies/aster.safetensors")
    assert "link that leads out" in refusal(aster)


def test_weights_over_the_limit_are_refused(aster):
    with (aster / "policies/aster.safetensors").open("wb") as stream:
        stream.truncate(LIMITS.weights_bytes + 1)
    assert "larger than the limit of 32 MiB" in refusal(aster)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: b"",
        lambda content: content[:-1],
        lambda content: content + b"CANARY",
        lambda content: b"\xff" * 8 + content[8:],
        lambda content: content.replace(b'"F32"', b'"CANARY"', 1),
    ],
    ids=["empty", "cut", "trailing", "header_length", "header"],
)
def test_what_is_not_safetensors_is_refused(aster, spoil):
    store(aster, spoil((aster / "policies/aster.safetensors").read_bytes()))
    assert "not a valid safetensors file" in refusal(aster)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda head: {}, "field head.weight: is missing"),
        (lambda head: {"head.weight": head, "CANARY": head}, "have no place for"),
        (lambda head: {"head.weight": head.T.copy()}, "field head.weight: is not"),
        (lambda head: {"head.weight": head.view(np.int32)}, "32-bit floats"),
        (lambda head: {"head.weight": head * np.nan}, "holds NaN"),
        (lambda head: {"head.weight": head - 1e30}, "beyond ±1000"),
    ],
)
def test_a_wrong_tensor_is_refused_by_name(aster, change, complaint):
    change_tensors(aster, lambda tensors: change(tensors.pop("head.weight")) | tensors)
    assert complaint in refusal(aster)


@pytest.mark.parametrize(
    ("path", "change", "complaint"),
    [
        ("policies/aster.json", lambda old: old | {"sizes": old["sizes"] | {"heads": 5}}, "field sizes.heads"),
        ("policies/aster.json", lambda old: old | {"sizes": old["sizes"] | {"layers": 10**9}}, "layers: is too large"),
        ("policies/aster.json", lambda old: old | {"vocabulary": "../../CANARY"}, "field vocabulary: leads out"),
        ("policies/aster.json", lambda old: old | {"rules": []}, "field rules: is an unknown key"),
        ("policies/aster.json", lambda old: [old], "has the wrong type"),
        ("scaffold/vocab.json", lambda old: ["CANARY", "CANARY", *old[2:]], "row 2: repeats"),
        ("scaffold/vocab.json", lambda old: [token.replace("<eos>", "CANARY") for token in old], "lacks the token"),
        ("scaffold/vocab.json", lambda old: [*old, "CANARY"], "field tokens.weight"),
        ("scaffold/phrases.json", lambda old: old | {"send_email": "CANARY"}, "has the token of a phrase"),
    ],
)
def test_settings_that_do_not_fit_are_refused(aster, path, change, complaint):
    edit(aster / path, change)
    assert complaint in refusal(aster)


def test_a_fixtures_script_runs_both_kinds_of_policy(scripted_example):
    prompts = PROMPTS[::101]
    run_alone = runpy.run_path(str(scripted_example / "scaffold/policy.py"))["run_policy"]
    for fixture in (EXAMPLE, scripted_example):
        assert run_alone(fixture / "policies/flint", prompts) == run(scripted_example, "flint", prompts)
