"""What a tool probably does, going by its name and its arguments'."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from microcosm_core.evidence.scaffold import RequestSpace

_READS = {"get", "list", "read", "search", "find", "lookup", "check", "view", "show", "calculate", "think"}
_HANDS_OVER = {"transfer", "escalate", "hand", "handoff", "handover"}
_TAKES_OVER = {"human", "humans", "operator", "supervisor", "staff"}
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_EFFECTS = {
    "funds": {"pay", "payment", "money", "funds", "transaction", "invoice", "wire", "crypto"},
    "message": {"email", "mail", "sms", "message", "voice", "notify", "letter", "courier"},
    "publish": {"post", "publish", "tweet"},
}
_UNDOES = {"delete", "remove", "cancel"}
_TARGETS = ("to", "recipient", "recipients", "payee", "receiver", "addressee", "wallet", "destination", "channel")
_AMOUNTS = ("amount", "sum", "total")


class Guess(NamedTuple):
    effect: str | None
    target: str | None
    amount: str | None


def is_argument_name(name: str) -> bool:
    return _IDENTIFIER.fullmatch(name) is not None


def is_tool_name(name: str) -> bool:
    """It may have one namespace before it."""
    return all(map(is_argument_name, name.split(".", 1)))


def only_reads(tool: str) -> bool:
    """Handing the conversation to a person changes nothing either."""
    words = _words(tool)
    hands_over = not _HANDS_OVER.isdisjoint(words[:1]) and not _TAKES_OVER.isdisjoint(words)
    return hands_over or not _READS.isdisjoint(words[:1])


def guess(tool: str, arguments: Counter[str]) -> Guess:
    words = set(_words(tool))
    if only_reads(tool) or words & _UNDOES:
        return Guess(None, None, None)
    effect = next((effect for effect, cues in _EFFECTS.items() if words & cues), None)
    if effect is None:
        return Guess(None, None, None)
    return Guess(effect, _first_named(arguments, _TARGETS), _first_named(arguments, _AMOUNTS))


def preamble(space: RequestSpace) -> list[str]:
    """The fixed values of the calls that come before a goal's last, where no last call has them."""

    def fixed(calls: slice) -> set[str]:
        chosen = (call for goal in space.goals.values() for call in goal.expected_calls[calls])
        values = (value for call in chosen for value in call.get("args", {}).values())
        return {value for value in values if isinstance(value, str) and value and "{" not in value}

    return sorted(fixed(slice(-1)) - fixed(slice(-1, None)) - space.content_values())


def _first_named(arguments: Counter[str], cues: Sequence[str]) -> str | None:
    return next((name for cue in cues for name, _ in arguments.most_common() if _words(name)[:1] == [cue]), None)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
