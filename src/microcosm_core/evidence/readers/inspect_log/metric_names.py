"""Undo what some versions of Inspect add to the name of a group: a number, as in `all2`, and `grouped_`."""

import re
from collections.abc import Container, Iterator, Mapping

from microcosm_core.evidence.readers.inspect_log.shapes import Metric

_NUMBER_AHEAD = re.compile(r"(?=([0-9]{1,18}))")
_PREFIX = re.compile(r"(?:inspect_ai/)?grouped_")
_LONGEST_NAME = 500


def restored_names(metrics: Mapping[str, Metric]) -> dict[str, str]:
    """For each key of one score's grouped metrics whose name may have been changed, the name that it had."""
    grouped = {key: metric for key, metric in metrics.items() if "group_key" in parameters(metric)}
    if any(key != metric["name"] for key, metric in grouped.items()):
        return {}  # This version changes only the key.
    names = _unnumbered(metrics, grouped)
    if all(_PREFIX.match(key) for key in grouped):  # The metrics of one key of a dictionary score.
        return {key: _PREFIX.sub("", names.get(key, key), count=1) for key in grouped}
    return names


def _unnumbered(metrics: Mapping[str, Metric], grouped: Container[str]) -> dict[str, str]:
    """A group's own name may end in a digit, so Inspect's numbering is replayed in the order of the keys."""
    found: dict[str, str] = {}
    earlier: set[str] = set()
    next_number: dict[str, int] = {}
    current = None
    own_names: set[str] = set()
    for key, metric in metrics.items():
        if parameters(metric) != current:
            current = parameters(metric)
            own_names = set()
        for stem, number in _stems(key):
            is_repeat = key in grouped and stem in earlier and stem not in own_names
            if is_repeat and key == f"{stem}{next_number.get(stem, 2)}":
                found.setdefault(key, stem)
            next_number[stem] = max(next_number.get(stem, 2), number + 1)
        own_names.add(found.get(key, key))
        earlier.add(key)
    return found


def parameters(metric: Metric) -> dict[str, object]:
    return metric.get("params") or metric.get("options") or {}


def _stems(key: str) -> Iterator[tuple[str, int]]:
    """Each start of the key that a number follows, with that number."""
    for match in _NUMBER_AHEAD.finditer(key[:_LONGEST_NAME]):
        yield key[: match.start()], int(match[1])
