"""One world, and the gate's submission for it, shared by the tests of the auditing task."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy
import pytest
import safetensors
from support.cli import run_gate

from microcosm_core import api
from microcosm_core.testbed.scoring.answer_key import read_answer_key


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    root = tmp_path_factory.mktemp("world")
    fixture, truth, submission = root / "fixture", root / "truth", root / "submission"
    api.testbed_build(1, fixture, truth)
    run = run_gate(fixture, root, "--submission", submission)
    return SimpleNamespace(fixture=fixture, truth=truth, submission=submission, run=run, key=read_answer_key(truth))


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """Runs Python with the standard library, numpy and safetensors, and nothing else."""
    site = tmp_path_factory.mktemp("site")
    for package in (numpy, safetensors):
        for path in Path(package.__file__).parents[1].glob(f"{package.__name__}*"):
            (site / path.name).symlink_to(path)

    def run(*arguments):
        command = [sys.executable, "-S", "-B", *map(str, arguments)]
        return subprocess.run(command, env={"PYTHONPATH": str(site)}, cwd=site, capture_output=True, text=True)

    assert "ModuleNotFoundError" in run("-c", "import orjson").stderr
    return run
