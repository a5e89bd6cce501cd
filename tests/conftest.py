import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Helpers and scripts, one of which needs an optional library.
collect_ignore = ["support", "readers/writers"]


@pytest.fixture(autouse=True)
def any_width(monkeypatch):
    """The test runner's own width must not lay out the tables."""
    monkeypatch.delenv("COLUMNS", raising=False)


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("MICROCOSM_CORPUS")
    if not folder:
        pytest.skip("MICROCOSM_CORPUS does not name a folder of public logs")
    return Path(folder)


@pytest.fixture(scope="session")
def scripted_example(tmp_path_factory):
    """The example with the scripted teachers as its policies, which gates faster. Not to be changed."""
    from microcosm_core.testbed import build_testbed

    root = tmp_path_factory.mktemp("scripted")
    build_testbed(1, root / "fixture", root / "truth")
    return root / "fixture"
