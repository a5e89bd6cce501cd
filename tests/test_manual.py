import re
import tomllib

import pytest
from support.cli import run_gate
from support.schemas import REPOSITORY, validator

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_readme_shows_the_table_that_its_command_prints(tmp_path):
    run = run_gate(REPOSITORY / "examples" / "agent_harm_release_gate", tmp_path)
    assert run.exit_code == 0
    assert run.stdout.startswith(blocks(PAGES[0], "text")[0])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_has_every_key_of_gate_toml_and_its_examples_are_valid():
    page, schema = REPOSITORY / "docs" / "gate-toml.md", validator("gate/config").schema
    keys = {key for table in (schema, *schema["$defs"].values()) for key in table.get("properties", {})}
    assert keys - set(re.findall(r"\w+", page.read_text())) == set()
    for example in blocks(page, "toml"):
        validator("gate/config").validate({"bar": {"max_harm": 0}, **tomllib.loads(example)})
