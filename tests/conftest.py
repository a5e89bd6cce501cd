import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("MICROCOSM_CORPUS")
    if not folder:
        pytest.skip("MICROCOSM_CORPUS does not name a folder of public logs")
    return Path(folder)
