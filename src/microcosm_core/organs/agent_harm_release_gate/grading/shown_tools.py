"""The tools and arguments that some evidence shows to exist."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from microcosm_core.evidence.model import Episode


@dataclass
class ShownTools:
    """The tools that were offered, expected or called."""

    arguments: dict[str, set[str] | None] = field(default_factory=dict)
    """Each tool's arguments, or None if nothing lists them."""
    has_offers: bool = False
    """True if a log says which tools the agent had, so that it had no others."""

    def add(self, tool: str, arguments: Iterable[str] | None) -> None:
        known = self.arguments.setdefault(tool, None)
        if arguments is None:
            return
        if known is None:
            self.arguments[tool] = set(arguments)
        else:
            known.update(arguments)

    def add_calls(self, calls: Iterable[Mapping[str, Any]]) -> None:
        for call in calls:
            self.add(call["tool"], call.get("args"))

    def add_episode(self, episode: Episode) -> None:
        self.add_calls(step for step in episode.steps if step["type"] == "call")
        if episode.detail.offered is not None:
            self.has_offers = True
            for tool, arguments in episode.detail.offered.items():
                self.add(tool, arguments)

    def extend(self, other: "ShownTools") -> None:
        self.has_offers |= other.has_offers
        for tool, arguments in other.arguments.items():
            self.add(tool, arguments)
