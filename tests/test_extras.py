import sys
import tomllib

import pytest
from support.schemas import REPOSITORY

from microcosm_core.evidence.errors import UsageError
from microcosm_core.extras import require_extra

EXTRAS = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_missing_extra_gives_the_line_that_installs_it(extra, monkeypatch):
    for module in ("control_arena", "distributed", "inspect_ai", "torch", "uvicorn"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UsageError) as refusal:
        require_extra(extra, "This")
    requirements = " ".join(f'"{each.partition(">=")[0]}"' for each in EXTRAS[extra])
    assert f"pip install {requirements}" in str(refusal.value)
    assert f'pip install ".[{extra}]"' in str(refusal.value)
