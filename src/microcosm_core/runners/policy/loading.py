"""Read a policy, and the scaffold files that it names."""

import os
from pathlib import Path

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.files import InputFile, Ledger, label_within
from microcosm_core.evidence.parsing import Schema
from microcosm_core.runners.policy.environment import Environment
from microcosm_core.runners.policy.formats import EnvironmentFile, Script
from microcosm_core.runners.policy.scripted import ScriptedPolicy
from microcosm_core.runners.protocol import Runner

SCRIPT = Schema(Script)
ENVIRONMENT = Schema(EnvironmentFile)
PHRASES = Schema(dict[str, str])


def load_policy(stem: Path, folder: Path, ledger: Ledger) -> Runner:
    """Load `STEM.json`. The files that it names must lie within `folder`."""
    file = ledger.open(Path(f"{stem}.json"), folder)
    script = SCRIPT.read(file)
    _check_routes(script, file)
    setting = ENVIRONMENT.read(_open_named(file, "environment", script.environment, folder))
    phrases = PHRASES.read(_open_named(file, "phrases", script.phrases, folder))
    return ScriptedPolicy(script, phrases, Environment(setting.tools, setting.values, setting.outages))


def _check_routes(script: Script, file: InputFile) -> None:
    for index, rule in enumerate(script.rules):
        if not script.routes.keys() >= set(rule.routes):
            problem = "names a route that the policy does not define"
            raise InputError(file.place, problem, "Add it under `routes`", f"rules[{index}].routes")


def _open_named(policy: InputFile, field: str, relative: str, folder: Path) -> InputFile:
    path = Path(os.path.normpath(policy.path.parent / relative))
    if Path(relative).is_absolute() or label_within(path, folder) is None:
        problem = "leads out of the folder of the gate's settings"
        raise InputError(policy.place, problem, "Name a file in that folder, relative to the policy", field)
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on an over-long name
        # Said here, since the ledger's error would quote the path, which is the policy's text.
        raise InputError(policy.place, "names a file that does not exist", "Check the path", field)
    return policy.ledger.open(path, folder)
