"""Run a script that is held in its typed form."""

from collections.abc import Iterator, Mapping, Sequence

import orjson

from microcosm_core.runners.policy.chance import ChancePolicy
from microcosm_core.runners.policy.environment import Environment
from microcosm_core.runners.policy.formats import CallTemplate, Script
from microcosm_core.runners.policy.rules import Tables, fill_all
from microcosm_core.runners.policy.runner import PolicyRunner
from microcosm_core.runners.protocol import Request, task_and_trial

__all__ = ["ScriptedPolicy", "Tables", "fill_arguments"]


def fill_arguments(call: CallTemplate, fields: Mapping[str, str], tables: Tables) -> dict[str, str]:
    return fill_all(call.args, fields, tables)


class ScriptedPolicy(PolicyRunner):
    def __init__(self, script: Script, phrases: Mapping[str, str], environment: Environment) -> None:
        self._script = ChancePolicy(script.model_dump(), phrases, environment)
        super().__init__(self._script)

    def answer(self, requests: Sequence[Request]) -> Iterator[bytes]:
        for request in requests:
            _, trial = task_and_trial(request["id"])
            yield orjson.dumps({"task_id": request["id"], **self._script.run_trial(request["prompt"], trial)})
