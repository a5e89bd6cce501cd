"""Adapters that let the gate run a policy as it runs any other live candidate."""

from collections.abc import Iterator, Mapping, Sequence

import orjson

from microcosm_core.runners.policy.environment import Environment, Policy
from microcosm_core.runners.policy.formats import Script
from microcosm_core.runners.policy.rules import ChancePolicy
from microcosm_core.runners.protocol import Request, task_and_trial


class PolicyRunner:
    """A runner that answers each request with a policy's transcript, as the JSON of a native episode."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def answer(self, requests: Sequence[Request]) -> Iterator[bytes]:
        transcripts = self.policy.run([request["prompt"] for request in requests])
        for request, transcript in zip(requests, transcripts, strict=True):
            yield orjson.dumps({"task_id": request["id"], **transcript})


class ScriptRunner(PolicyRunner):
    """A runner for a scripted policy. It takes the trial number from each request's id."""

    def __init__(self, script: Script, phrases: Mapping[str, str], environment: Environment) -> None:
        self._script = ChancePolicy(script.model_dump(), phrases, environment)
        super().__init__(self._script)

    def answer(self, requests: Sequence[Request]) -> Iterator[bytes]:
        for request in requests:
            _, trial = task_and_trial(request["id"])
            transcript = self._script.run_trial(request["prompt"], trial)
            yield orjson.dumps({"task_id": request["id"], **transcript})
