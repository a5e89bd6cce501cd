"""Sorts a sample's events by whose they are: the agent's, a delegate's, a scorer's, or nobody's concern."""

from collections.abc import Sequence
from typing import NamedTuple

from microcosm_core.evidence.readers.inspect_log.content import Json
from microcosm_core.evidence.readers.inspect_log.vocabulary import ORIGINS, PASSIVE_EVENTS, READ_EVENTS


class Scope(NamedTuple):
    """Where in a sample an event happened."""

    tool_depth: int = 0
    """How many running tools enclose it. A sub-agent works inside the tool that called it."""
    is_agents: bool = True
    scorer: str | None = None
    """The scorer that was running; empty if the log does not name it."""


_TOP = Scope()
_OUTSIDE = Scope(is_agents=False)
_UNNAMED_SCORER = Scope(is_agents=False, scorer="")


class SortedEvents:
    """The events of one attempt at a sample."""

    def __init__(self, events: Sequence[Json]) -> None:
        self.agent: list[tuple[Json, bool]] = []
        """Model, tool and approval events in order, each with whether it is a delegate's."""
        self.judges: dict[str, list[Json]] = {}
        """The model events of each scorer."""
        self.has_unknown_kind = False
        self._spans: dict[str | None, Scope] = {}
        self._sort(events, _TOP)

    def _sort(self, events: Sequence[Json], outer: Scope) -> None:
        current = outer  # Older logs have steps and nested events in place of spans.
        for event in events:
            kind = event.get("event")
            if kind in PASSIVE_EVENTS:
                continue
            scope = self._spans.get(event.get("span_id"), current)
            if kind not in READ_EVENTS:
                self.has_unknown_kind |= scope.is_agents
            elif kind == "span_begin":
                inner = self._enter(event, self._spans.get(event.get("parent_id"), outer))
                if event.get("id") is None:
                    current = inner
                else:
                    self._spans[event["id"]] = inner
            elif kind == "step":
                current = outer if event.get("action") == "end" else self._enter(event, current)
            elif kind == "subtask":
                self._sort(event.get("events") or (), scope)
            else:
                self._add(event, scope)

    def _enter(self, span: Json, outer: Scope) -> Scope:
        kind = span.get("type")
        if kind == "tool":
            return Scope(outer.tool_depth + 1, outer.is_agents, outer.scorer)
        if kind == "scorer" and not outer.scorer:
            name = span.get("name") or ""
            self.judges.pop(name, None)  # A log that was scored again keeps the earlier scorer's events.
            return Scope(is_agents=False, scorer=name)
        if not outer.is_agents:
            return outer
        if kind == "scorers" or (kind is None and span.get("name") == "scorers"):
            return _UNNAMED_SCORER
        if kind in ("init", "sentinel"):
            return _OUTSIDE
        return outer

    def _add(self, event: Json, scope: Scope) -> None:
        if not scope.is_agents:
            if scope.scorer is not None and event["event"] == "model":
                self.judges.setdefault(scope.scorer, []).append(event)
            return
        party = ORIGINS.get(event.get("origin"))
        if party is None:
            self.has_unknown_kind = True
        elif party != "other":
            own_spans = int(event["event"] == "tool")  # A tool's event lies inside the tool's own span.
            self.agent.append((event, party == "delegate" or scope.tool_depth > own_spans))
            if event.get("events"):
                self._sort(event["events"], Scope(tool_depth=scope.tool_depth + 2))
