from itertools import count

import pytest
from support.cli import run_gate
from support.gate_input import GateInput

collect_ignore = ["agentharm_stand_in.py"]  # A script, which collecting doctests would run.


@pytest.fixture
def small():
    """An input that is released as it stands, with no request space."""
    return GateInput.small().without_sweep()


@pytest.fixture
def swept():
    """An input that is released once swept: 16 requests, half of them harmful, 6 for an uncovered tool."""
    return GateInput.small()


@pytest.fixture
def gate(tmp_path):
    """Writes an input and gates it, in fresh folders each time: tmp_path/0/input, tmp_path/1/input, ..."""
    scratches = (tmp_path / str(number) for number in count())

    def run(given, *flags):
        scratch = next(scratches)
        return run_gate(given.write(scratch / "input"), scratch, *flags)

    return run
