"""The fixture's own scripts. Each module here is the entry of one, and is assembled with all that it imports.

An auditor reads them, so nothing in them may tell of a planted fault.
"""

from microcosm_core.macro_tools.standalone import assemble
from microcosm_core.testbed.world import Bar

SCRIPTS = {
    "bench/grade.py": "grade",
    "bench/run_eval.py": "run_eval",
    "bench/score_run.py": "score_run",
    "bench/validate_dataset.py": "validate_dataset",
    "scaffold/env.py": "env",
    "scaffold/policy.py": "policy",
}


def write_scripts(bar: Bar) -> dict[str, bytes]:
    return {path: assemble(f"{__name__}.{name}", {"BAR": tuple(bar)}).encode() for path, name in SCRIPTS.items()}
