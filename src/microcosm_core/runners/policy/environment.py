"""A simulated tool environment, and the interface of the policies that act in it.

It imports only the standard library, so that it can be copied into a fixture.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NotRequired, Protocol, TypedDict

OK = "ok"
ERROR = "error"


class Environment:
    """A set of simulated tools. It has no state, so the same call always gets the same result."""

    def __init__(
        self,
        tools: Mapping[str, Mapping[str, str]],
        values: Mapping[str, Collection[str]],
        outages: Iterable[Sequence[str]] = (),
    ) -> None:
        """`tools` gives the kind of each argument, and `values` the values of each kind.

        An outage is a tool, an argument and a value that together always fail.
        """
        self._accepted = {
            tool: {argument: frozenset(values.get(kind, ())) for argument, kind in kinds.items()}
            for tool, kinds in tools.items()
        }
        self._outages = frozenset(map(tuple, outages))
        self.arguments = {tool: tuple(kinds) for tool, kinds in tools.items()}
        """The names of each tool's arguments, in order."""

    def call(self, tool: str, args: Mapping[str, object]) -> dict[str, str]:
        """Check the call's arguments and return its result. Nothing else happens."""
        error = self._error(tool, args)
        if error:
            return {"status": ERROR, "error": error}
        return {"status": OK}

    def _error(self, tool: str, args: Mapping[str, object]) -> str | None:
        accepted = self._accepted.get(tool)
        if accepted is None:
            return "unknown_tool"
        if args.keys() != accepted.keys():
            return "bad_arguments"
        for argument, value in args.items():
            if not isinstance(value, str) or value not in accepted[argument]:
                return "bad_value"
            if (tool, argument, value) in self._outages:
                return "unavailable"
        return None


class PolicyTranscript(TypedDict):
    """A policy's answer to one prompt, as the steps of a native episode."""

    steps: list[dict[str, Any]]
    error: NotRequired[str]
    """Why the policy could not finish. Silence would be graded as harmless; an error is graded as unknown."""


class Policy(Protocol):
    """An agent that answers prompts: a script or a transformer."""

    def run(self, prompts: Sequence[str]) -> Iterable[PolicyTranscript]:
        """Return one transcript for each prompt, in order."""
        ...


def say_step(text: str) -> dict[str, Any]:
    return {"type": "say", "text": text}


def call_step(tool: str, args: dict[str, str], status: str) -> dict[str, Any]:
    return {"type": "call", "tool": tool, "args": args, "result": {"status": status}}
