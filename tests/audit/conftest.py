from itertools import count

import pytest
from support.inspect_logs import run_audit, write_log


@pytest.fixture
def audit(tmp_path):
    """Audits paths, or one log given as a dictionary."""
    numbers = count()

    def run(first, *rest, suffix=".eval"):
        scratch = tmp_path / f"audit{next(numbers)}"
        path = write_log(scratch / f"log{suffix}", first) if isinstance(first, dict) else first
        return run_audit(scratch / "out", path, *rest)

    return run
