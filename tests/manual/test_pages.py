"""The manual's links, and the files that it shows."""

import json
import re
import tomllib

import pytest
from manual.pages import PAGES, anchors, blocks, links, read
from support.schemas import REPOSITORY, validator


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = (REPOSITORY / page).parent / name if name else REPOSITORY / page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_links_and_their_anchors_lead_somewhere(page):
    local = [link for link in links(page) if not link.startswith("https://")]
    assert [link for link in local if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("link", ["docs/absent.md", "docs/gate.md#absent", "#absent"])
def test_a_wrong_link_fails(link):
    assert not leads_somewhere("README.md", link)


def test_the_index_lists_every_page():
    listed = {f"docs/{link}" for link in links("docs/README.md")}
    assert {page for page in PAGES if page.startswith("docs/")} - listed == {"docs/README.md"}


def test_the_manual_is_short():
    assert sum(len(read(page).split()) for page in PAGES if page.startswith(("README", "docs/"))) < 26_000


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"`((?:gate|evidence|macro_tools|executors)/[\w/.]*)`", read("docs/architecture.md"))
    assert paths
    named = [re.sub("^gate/", "organs/agent_harm_release_gate/", path) for path in paths]
    assert [path for path in named if not (REPOSITORY / "src/microcosm_core" / path).exists()] == []


def test_the_tutorial_shows_the_file_that_it_copies():
    assert blocks("docs/tutorial.md", "toml") == [read("examples/tutorial/gate.toml")]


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
    examples = blocks("docs/inputs.md", "json") + blocks("docs/request-space.md", "json")
    for name, example in zip(("task", "episode", "goals"), examples, strict=True):
        validator(f"gate/{name}").validate(json.loads(example))
