"""What the policy requires, and what it and the protocol may not say."""

import re
from collections.abc import Iterator, Mapping
from typing import cast

from microcosm_core.evidence.errors import Location
from microcosm_core.macro_tools.content_scan import FORBIDDEN_KEYS
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.faults import Fault
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import POLICY, TABLES, TableKind

_FLAG = re.compile(r".*_authorized|authorizes_.*|exports_.*|copied_private_source", re.IGNORECASE | re.DOTALL)
_REQUIRED_FIELDS = re.compile(r"required_(.*?)s?_fields")


def raised_flags(file: str, value: object) -> Iterator[Fault]:
    """Flags, at any depth, that are anything but false."""
    if isinstance(value, list):
        for item in value:
            yield from raised_flags(file, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if item is not False and _FLAG.fullmatch(key):
                yield Fault(codes.FLAG_NOT_FALSE, Location(file), "must be false", key)
            elif key.casefold() not in FORBIDDEN_KEYS:  # That blocks anyway, and the keys under it are private too.
                yield from raised_flags(file, item)


def required_fields(policy: Mapping[str, object], kind: TableKind) -> list[str]:
    return [name for _, noun, names in _field_rules(policy) if noun in kind.nouns for name in names or ()]


def unusable_rules(policy: Mapping[str, object]) -> Iterator[Fault]:
    for key, noun, names in _field_rules(policy):
        if names is None:
            yield Fault(codes.FIELD_INVALID, Location(POLICY.name), "is not a list of names", key, "Write one")
        elif names and not any(noun in kind.nouns for kind in TABLES):
            yield Fault(codes.POLICY_RULE_UNKNOWN, Location(POLICY.name), "names no table", key)


def _field_rules(policy: Mapping[str, object]) -> Iterator[tuple[str, str, list[str] | None]]:
    """Each rule's key, its table in the singular, and the fields that it lists."""
    for key, value in sorted(policy.items()):
        if match := _REQUIRED_FIELDS.fullmatch(key):
            is_names = isinstance(value, list) and all(isinstance(name, str) for name in value)
            yield key, match[1], cast("list[str]", value) if is_names else None
