"""The conformance runner, which is a script, and Microcosm in this process as its implementation."""

import runpy
from contextlib import chdir
from types import SimpleNamespace

from support.cli import invoke
from support.schemas import SUBSTRATE

CONFORMANCE = SUBSTRATE / "conformance"
runner = SimpleNamespace(**runpy.run_path(str(CONFORMANCE / "run.py")))
CASES = {case.name: case for case in runner.load_cases()}


def in_process(args, folder):
    with chdir(folder):
        finished = invoke(*args)
    return finished.exit_code, finished.stdout
