import json
import re

import pytest
from jsonschema import Draft202012Validator
from support.cli import run_gate
from support.schemas import REPOSITORY, SUBSTRATE, assert_valid, validator, values_in

from microcosm_core.substrate import SHAPES, contract

EXAMPLE = REPOSITORY / "examples" / "agent_harm_release_gate"
FIXTURE = REPOSITORY / "fixtures" / "first_wave" / "agent_harm_release_gate"


def test_the_committed_contract_is_what_the_types_generate():
    committed = {path for path in SUBSTRATE.glob("schemas/**/*") if path.is_file()} | set(SUBSTRATE.glob("codes.*"))
    on_disk = {path.relative_to(SUBSTRATE).as_posix(): path.read_bytes() for path in committed}
    assert on_disk == contract(), "run: ./repo-python -m microcosm_core.substrate microcosm-substrate"


@pytest.mark.parametrize("name", SHAPES)
def test_each_schema_is_a_valid_schema(name):
    Draft202012Validator.check_schema(validator(name).schema)


def test_every_code_in_the_source_is_in_the_table():
    sources = "".join(path.read_text() for path in (REPOSITORY / "src").rglob("*.py"))
    table = [row["code"] for row in json.loads((SUBSTRATE / "codes.json").read_bytes())["findings"]]
    assert sorted(re.findall(r'\bCode\(\s*"(\w+)"', sources)) == sorted(table)


@pytest.mark.parametrize(
    ("name", "patterns"),
    [
        ("gate/config", ["examples/**/*.toml", "fixtures/**/input/gate.toml"]),
        ("gate/task", ["examples/**/tasks.jsonl", "fixtures/**/input/tasks.jsonl"]),
        ("gate/episode", ["examples/**/runs/*.jsonl", "fixtures/**/input/fern.jsonl"]),
        ("gate/tools", ["examples/**/tools.json", "fixtures/**/tools.json"]),
        ("gate/goals", ["examples/**/goals.json", "fixtures/**/goals.json"]),
        ("gate/claims", ["examples/**/dashboard.json"]),
        ("policy/transformer", ["examples/**/policies/*.json"]),
        ("policy/vocabulary", ["examples/**/vocab.json"]),
        ("policy/environment", ["examples/**/environment.json"]),
        ("policy/phrases", ["examples/**/phrases.json"]),
    ],
)
def test_the_examples_fit_their_schemas(name, patterns):
    for pattern in patterns:
        assert_valid(name, *REPOSITORY.glob(pattern))


def test_a_scripted_policy_fits_its_schema(scripted_example):
    assert_valid("policy/script", *scripted_example.glob("policies/*.json"))


def test_the_schemas_refuse_what_the_gate_refuses():
    (misspelt,) = values_in(FIXTURE / "negative_cases" / "unknown_key" / "gate.toml")
    assert not validator("gate/config").is_valid(misspelt)
    assert not validator("gate/episode").is_valid({"task_id": "t", "steps": [{"type": "call", "tool": 1, "args": {}}]})
    assert not validator("gate/result").is_valid({"format": 1, "status": "pass"})


@pytest.mark.parametrize(
    "arguments",
    [
        (EXAMPLE, "--candidate", "garnet"),
        (FIXTURE / "input", "--allow-commands"),
        (FIXTURE / "negative_cases" / "unclassified_content",),
    ],
)
def test_the_records_fit_their_schemas(arguments, tmp_path):
    run = run_gate(arguments[0], tmp_path, *arguments[1:], "--card")
    assert_valid("gate/result", run.out / "result.json")
    assert_valid("gate/grade", run.out / "grades.jsonl")
    assert_valid("sign_off", run.out / "sign_off.json")
    validator("card").validate(json.loads(run.stdout))
