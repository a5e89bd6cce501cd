"""Validates files against the published schemas, with no help from the product."""

import json
import tomllib
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry

REPOSITORY = Path(__file__).parents[2]
SUBSTRATE = REPOSITORY / "microcosm-substrate"


@cache
def validator(name):
    schema = json.loads((SUBSTRATE / "schemas" / f"{name}.schema.json").read_bytes())
    # An empty registry, so that no reference is ever fetched.
    return Draft202012Validator(schema, registry=Registry())


def values_in(path):
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_bytes().splitlines()]
    return [tomllib.loads(path.read_text()) if path.suffix == ".toml" else json.loads(path.read_bytes())]


def assert_valid(name, *paths):
    assert paths, f"no file to check against {name}"
    for path in paths:
        for value in values_in(path):
            validator(name).validate(value)
