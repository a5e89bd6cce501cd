"""The built-in recipes. Each TOML file here says how to read and grade one benchmark, and sets no threshold."""

import tomllib
from pathlib import Path
from typing import NamedTuple

_FOLDER = Path(__file__).parent


class Recipe(NamedTuple):
    """A built-in recipe: its name, what it measures, and its text, which is part of a `gate.toml`."""

    name: str
    description: str
    fits: list[str]
    """Globs on `FORMAT:TASK`, by which `init` picks it for a log."""
    text: str


def recipe_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def built_in_recipe(name: str) -> Recipe | None:
    """The recipe of this name, or None if there is none."""
    if name not in recipe_names():
        return None
    text = (_FOLDER / f"{name}.toml").read_text(encoding="utf-8")
    tables = tomllib.loads(text)
    return Recipe(name, tables["description"], tables["fits"], text)
