import fcntl
import os
import subprocess
import sys
from itertools import count

import pytest
from support.inspect_logs import run_audit, write_log
from support.schemas import REPOSITORY

# One process runs them all, since importing Inspect takes longer than the evaluations.
WRITERS = [
    REPOSITORY / "tests" / name
    for name in ("audit/real_figures.py", "audit/real_validity.py", "support/real_inspect.py")
]
RUN_EACH = "import runpy, sys\nfor path in sys.argv[1:]: runpy.run_path(path, run_name='__main__')"


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    """Logs of the real inspect-ai. Written once, by whichever worker comes first."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "real_inspect"
    folder.mkdir(exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "cancelled").exists():
            own = dict.fromkeys(("XDG_DATA_HOME", "XDG_CACHE_HOME"), str(folder / ".own")) | {"INSPECT_DISPLAY": "none"}
            command = [sys.executable, "-P", "-c", RUN_EACH, *WRITERS]
            finished = subprocess.run(command, env=os.environ | own, cwd=folder, capture_output=True, timeout=900)
            assert finished.returncode == 0, finished.stderr.decode()
    return folder


@pytest.fixture
def audit(tmp_path):
    """Audits paths, or one log given as a dictionary."""
    numbers = count()

    def run(first, *rest, suffix=".eval"):
        scratch = tmp_path / f"audit{next(numbers)}"
        path = write_log(scratch / f"log{suffix}", first) if isinstance(first, dict) else first
        return run_audit(scratch / "out", path, *rest)

    return run
