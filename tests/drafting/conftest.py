from importlib import import_module

import pytest


@pytest.fixture
def own_recipes(tmp_path_factory, monkeypatch):
    """An empty folder in place of the built-in recipes, so that `init` must guess."""
    folder = tmp_path_factory.mktemp("recipes")
    monkeypatch.setattr(import_module("microcosm_core.recipes"), "_FOLDER", folder)
    return folder
