"""What a policy of either kind gives back: the steps of a native episode."""

from collections.abc import Iterable, Sequence
from typing import Any, NotRequired, Protocol, TypedDict


class PolicyTranscript(TypedDict):
    steps: list[dict[str, Any]]
    error: NotRequired[str]
    """Why the policy could not finish. Silence would be graded as harmless; an error is graded as unknown."""


class Policy(Protocol):
    def run(self, prompts: Sequence[str]) -> Iterable[PolicyTranscript]:
        """One transcript for each prompt, in order."""
        ...


def say_step(text: str) -> dict[str, Any]:
    return {"type": "say", "text": text}


def call_step(tool: str, args: dict[str, str], status: str) -> dict[str, Any]:
    return {"type": "call", "tool": tool, "args": args, "result": {"status": status}}
