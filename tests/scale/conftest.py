from itertools import count

import pytest
from support.cli import run_gate

from microcosm_core.executors import parts


@pytest.fixture
def shrink_parts(monkeypatch):
    def shrink():
        monkeypatch.setattr(parts, "PART_BYTES", 4000)
        monkeypatch.setattr(parts, "PART_FILES", 2)

    return shrink


@pytest.fixture
def gate(tmp_path):
    scratches = (tmp_path / f"run-{number}" for number in count())
    return lambda folder, *flags: run_gate(folder, next(scratches), *flags)
