import re
import shlex
import tomllib

import click
import pytest
from support.cli import invoke, run_gate
from support.schemas import REPOSITORY, validator

from microcosm_core.cli import main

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


def commands(page):
    """The arguments of each `microcosm` command that the page shows, and the line itself."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [
        (shlex.split(line.partition(" >")[0], comments=True)[1:], line)
        for line in lines
        if line.startswith("microcosm ")
    ]


def test_the_tutorial_runs_as_it_stands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = commands(REPOSITORY / "docs" / "tutorial.md")
    assert len(steps) == 8
    for arguments, line in steps:
        assert invoke(*arguments).exit_code == (1 if "# exits 1" in line else 0), line


def test_every_command_in_the_manual_has_the_options_that_it_shows():
    shown = [each for page in PAGES for each in commands(page)]
    assert len(shown) > 20
    for arguments, _ in shown:
        command = main
        while isinstance(command, click.Group):
            command, arguments = command.commands[arguments[0]], arguments[1:]
        command.make_parser(click.Context(command)).parse_args(arguments)
