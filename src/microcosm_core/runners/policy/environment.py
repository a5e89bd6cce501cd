"""A simulated environment: it checks a call's arguments, answers, and does nothing else.

It imports only the standard library, so that it can be copied into a fixture as it is.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

OK = "ok"
ERROR = "error"


class Environment:
    """Tools without state: the same call always gets the same answer."""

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
        error = self._error(tool, args)
        return {"status": ERROR, "error": error} if error else {"status": OK}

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
