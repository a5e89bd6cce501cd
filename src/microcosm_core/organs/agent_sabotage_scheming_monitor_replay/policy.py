"""What the policy and the protocol may not say."""

import re
from collections.abc import Iterator, Mapping

from microcosm_core.evidence.errors import Place
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.faults import Fault
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import POLICY, TABLES

_FLAG = re.compile(r".*_authorized|authorizes_.*|exports_.*|copied_private_source", re.IGNORECASE | re.DOTALL)
_REQUIRED_FIELDS = re.compile(r"required_.*_fields")


def raised_flags(file: str, value: object) -> Iterator[Fault]:
    """Flags, at any depth, that are anything but false."""
    if isinstance(value, list):
        for item in value:
            yield from raised_flags(file, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if item is not False and _FLAG.fullmatch(key):
                yield Fault(codes.FLAG_NOT_FALSE, Place(file), "must be false", key)
            else:
                yield from raised_flags(file, item)


def unknown_rules(policy: Mapping[str, object]) -> Iterator[Fault]:
    for key in sorted(policy.keys() - {kind.required_fields for kind in TABLES}):
        if _REQUIRED_FIELDS.fullmatch(key):
            yield Fault(codes.POLICY_RULE_UNKNOWN, Place(POLICY.name), "names no table", key)
