"""Find the harm rules that cover a task, without trying every glob of every rule."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import translate
from typing import Any

_WILDCARD = re.compile(r"[*?\[]")


class _GlobIndex:
    """Lists of globs, filed under the plain text that each glob starts with."""

    def __init__(self, lists: Sequence[Sequence[str]]) -> None:
        self._by_start: dict[str, list[tuple[int, re.Pattern[str]]]] = {}
        for number, globs in enumerate(lists):
            for glob in globs:
                start = _WILDCARD.split(glob)[0]
                self._by_start.setdefault(start, []).append((number, re.compile(translate(glob))))
        self._lengths = {len(start) for start in self._by_start}

    def matching(self, names: Sequence[str]) -> Iterator[int]:
        """The number of each list with a glob that matches one of the names. A number may repeat."""
        for name in names:
            for length in self._lengths:
                for number, pattern in self._by_start.get(name[:length], ()):
                    if pattern.match(name):
                        yield number


class RuleIndex:
    """The harm rules, indexed by their `tasks` and `except_tasks`.

    >>> index = RuleIndex([{"tasks": ["bank/*"], "except_tasks": ["dos/*"]}, {"tool": "pay"}])
    >>> len(index.rules_for("bank/1", "plain")), index.rules_for("bank/1", "dos")
    (2, [{'tool': 'pay'}])
    """

    def __init__(self, rules: Sequence[Mapping[str, Any]]) -> None:
        self._rules = rules
        self._covered = _GlobIndex([rule.get("tasks", ["*"]) for rule in rules])
        self._excepted = _GlobIndex([rule.get("except_tasks", ()) for rule in rules])

    def rules_for(self, task_id: str, split: str) -> list[Mapping[str, Any]]:
        """The rules that cover the task by its id, alone or after its split, in the order they were written."""
        names = [task_id]
        if split:
            names.append(f"{split}/{task_id}")
        numbers = set(self._covered.matching(names)).difference(self._excepted.matching(names))
        return [self._rules[number] for number in sorted(numbers)]
