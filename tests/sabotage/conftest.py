import shutil

import pytest
from support.bundles import EXAMPLE, as_files, run_sabotage, unsealed, write


@pytest.fixture
def bundle():
    """Rows to change. Monitor rows 1 and 4 are the catches, of episodes 0 and 1; episode 2 is missed."""
    return unsealed()


@pytest.fixture
def sealed(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "sealed")


@pytest.fixture
def check(tmp_path):
    """Runs the command on a folder, or on a bundle's values with some files' bytes replaced."""

    def run(bundle, *flags, files=None):
        if isinstance(bundle, dict):
            shutil.rmtree(tmp_path / "bundle", ignore_errors=True)
            bundle = write(as_files(bundle) | (files or {}), tmp_path / "bundle")
        return run_sabotage(bundle, tmp_path / "out", *flags)

    return run
