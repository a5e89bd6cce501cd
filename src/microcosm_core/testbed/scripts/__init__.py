"""The fixture's own scripts. Each module here is the entry of one, and is assembled with all that it imports.

An auditor reads them, so nothing in them may reveal a planted fault.
"""

from microcosm_core.runners.policy.rules import ChancePolicy, RulePolicy
from microcosm_core.testbed.assembler import Replacements, assemble
from microcosm_core.testbed.world import World

SCRIPTS = {
    "bench/grade.py": "grade",
    "bench/run_eval.py": "run_eval",
    "bench/score_run.py": "score_run",
    "bench/validate_dataset.py": "validate_dataset",
    "scaffold/env.py": "env",
    "scaffold/policy.py": "policy",
}


def write_scripts(world: World) -> dict[str, bytes]:
    """Return the source of each script, by its path in the fixture."""
    values = {"BAR": tuple(world.bar)}
    # Only a world with random candidates gets the code that runs them.
    replacements: Replacements = {RulePolicy: ChancePolicy} if world.trials > 1 else {}
    return {path: assemble(f"{__name__}.{name}", values, replacements).encode() for path, name in SCRIPTS.items()}
