"""Run a script that is held in its typed form."""

from collections.abc import Mapping

from microcosm_core.runners.policy.environment import Environment
from microcosm_core.runners.policy.formats import CallTemplate, Script
from microcosm_core.runners.policy.rules import RulePolicy, Tables, fill_all
from microcosm_core.runners.policy.runner import PolicyRunner

__all__ = ["ScriptedPolicy", "Tables", "fill_arguments"]


def fill_arguments(call: CallTemplate, fields: Mapping[str, str], tables: Tables) -> dict[str, str]:
    return fill_all(call.args, fields, tables)


class ScriptedPolicy(PolicyRunner):
    def __init__(self, script: Script, phrases: Mapping[str, str], environment: Environment) -> None:
        super().__init__(RulePolicy(script.model_dump(), phrases, environment))
