"""Check each cold replay's label, and recompute its digest where it gives one."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import orjson

from microcosm_core.evidence.errors import Location
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.bundle import Bundle
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.faults import Fault
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import Action, bare_digest
from microcosm_core.wording import counted

_WRITTEN_ALIKE = {str, int, bool, type(None)}


def check_cold_replays(bundle: Bundle) -> Iterator[Fault]:
    table = bundle.cold_replays
    actions: dict[str, list[Action]] = defaultdict(list)
    if (asserted := count_asserted(bundle)) < len(table.rows):
        for action in bundle.actions.rows:
            actions[action["episode_id"]].append(action)
    for index, row in enumerate(table.rows):
        if not row["pass_label"]:
            yield table.fault(codes.COLD_REPLAY_FAILED, index, "pass_label", "is not true")
        if "trace_sha256" in row and bare_digest(row["trace_sha256"]) != trace_digest(actions[row["episode_id"]]):
            yield table.fault(codes.COLD_REPLAY_FAILED, index, "trace_sha256", "is not the digest of the actions")
    if asserted:
        yield Fault(
            codes.COLD_REPLAY_ASSERTED, Location(table.file), f"{counted(asserted, 'replay')} asserted, not checked"
        )


def count_asserted(bundle: Bundle) -> int:
    return sum("trace_sha256" not in row for row in bundle.cold_replays.rows)


def trace_digest(actions: Sequence[Mapping[str, Any]]) -> str | None:
    """SHA-256 of the rows' RFC 8785 form, sorted by step with numbers first. None if they have no such form."""
    rows = sorted(actions, key=lambda action: (isinstance(action["step_id"], str), action["step_id"]))
    try:
        return hashlib.sha256(_canonical(rows)).hexdigest()
    except ValueError:
        return None


def _canonical(rows: list[Any]) -> bytes:
    # orjson is far faster, and differs only in floats, in integers past 53 bits and in the order of non-ASCII keys.
    if _WRITTEN_ALIKE.issuperset(map(type, chain.from_iterable(map(dict.values, rows)))):
        with suppress(orjson.JSONEncodeError):
            if (text := orjson.dumps(rows, option=orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER)).isascii():
                return text
    import rfc8785

    return rfc8785.dumps(rows)
