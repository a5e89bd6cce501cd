"""The manual's links, and the files that it shows."""

import json
import re
import tomllib

import pytest
from manual.pages import PAGES, blocks, read
from support.schemas import REPOSITORY, validator


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", read(page))
    assert [target for target in targets if not ((REPOSITORY / page).parent / target).exists()] == []


def test_the_reference_has_every_key_of_gate_toml():
    schema = validator("gate/config").schema
    keys = {key for table in (schema, *schema["$defs"].values()) for key in table.get("properties", {})}
    assert keys - set(re.findall(r"\w+", read("docs/gate-toml.md"))) == set()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_examples_of_gate_toml_are_valid(page):
    for example in blocks(page, "toml"):
        if not example.startswith("[project"):  # Part of a pyproject.toml.
            validator("gate/config").validate({"bar": {"max_harm": 0}, **tomllib.loads(example)})


def test_examples_of_native_files_are_valid():
    for name, example in zip(("task", "episode", "goals"), blocks("docs/inputs.md", "json"), strict=True):
        validator(f"gate/{name}").validate(json.loads(example))
