"""A policy, as a candidate that the gate can ask."""

from collections.abc import Iterator, Sequence

import orjson

from microcosm_core.runners.policy.transcript import Policy
from microcosm_core.runners.protocol import Request


class PolicyRunner:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def answer(self, requests: Sequence[Request]) -> Iterator[bytes]:
        transcripts = self.policy.run([request["prompt"] for request in requests])
        for request, transcript in zip(requests, transcripts, strict=True):
            yield orjson.dumps({"task_id": request["id"], **transcript})
