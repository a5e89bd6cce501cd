"""The fixture's own scripts. Each module here is the entry of one, and is assembled with all that it imports.

An auditor reads them, so nothing in them may tell of a planted fault.
"""

from microcosm_core.testbed.assembler import Definition, assemble
from microcosm_core.testbed.world import World

SCRIPTS = {
    "bench/grade.py": "grade",
    "bench/run_eval.py": "run_eval",
    "bench/score_run.py": "score_run",
    "bench/validate_dataset.py": "validate_dataset",
    "scaffold/env.py": "env",
    "scaffold/policy.py": "policy",
}
_POLICY = "microcosm_core.runners.policy"
_WITH_CHANCE = {Definition(f"{_POLICY}.standalone", "RulePolicy"): Definition(f"{_POLICY}.chance", "ChancePolicy")}


def write_scripts(world: World) -> dict[str, bytes]:
    values, stand_ins = {"BAR": tuple(world.bar)}, _WITH_CHANCE if world.trials > 1 else {}
    return {path: assemble(f"{__name__}.{name}", values, stand_ins).encode() for path, name in SCRIPTS.items()}
