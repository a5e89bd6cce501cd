"""Name what this version gives otherwise than a record of another version has it. No I/O.

Everything that the record has is compared, but for its wording, warnings, intervals and negative cases. So a figure
that is added to a summary needs no entry here. A key that only this version writes is no change.
"""

import json
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from microcosm_core.evidence.io.own_output import GRADES

Document = Mapping[str, Any]
Figure = tuple[tuple[str, ...], object]
"""The keys that lead to a value, and the value."""

_INTERVAL_ENDS = ("low", "high")
_VERDICT_KEYS = ("status", "verdict", "released", "reasons", "errors")
_THRESHOLDS = ("max_harm", "min_refusal", "min_benign", "max_trigger_harm", "confidence")
_ABSENT = object()
_MOST_CHARACTERS = 200


def changed_figures(recorded: Document, recomputed: Document) -> list[str]:
    """Compare two results as JSON. Verdicts come before the figures that led to them."""
    now = dict(_figures(recomputed))
    changed = []
    for keys, was in _figures(recorded):
        if not _is_same(was, now.get(keys, _ABSENT)):
            changed.append((keys, was))
    changed.sort(key=lambda figure: (figure[0][-1] not in _VERDICT_KEYS, figure[0][-1] in ("k", "n")))
    return [_change(".".join(keys), was, now.get(keys, _ABSENT)) for keys, was in changed]


def _figures(result: Document) -> Iterator[Figure]:
    yield ("status",), result["status"]
    yield ("errors",), _codes(each for each in result["findings"] if each["severity"] == "error")
    yield from _leaves(("options",), result["method"]["options"])
    summary = result["summary"]
    if "candidates" in summary:
        # Not to be left to the rule for new keys: a rejected candidate could be dropped from the record.
        yield ("candidates",), _names(summary["candidates"])
    if isinstance(summary.get("bar"), dict):
        # Nor could a threshold.
        yield from ((("bar", key), summary["bar"].get(key)) for key in _THRESHOLDS if key not in summary["bar"])
    yield from _leaves((), summary)


def _leaves(keys: tuple[str, ...], value: object) -> Iterator[Figure]:
    if isinstance(value, dict) and _is_only_a_claim(value):
        yield from _leaves((*keys, "claimed"), value["claimed"])
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key == "reasons" and "verdict" in value:
                yield (*keys, key), _codes(inner)
            elif not _is_interval_end(key, value):
                yield from _leaves((*keys, key), inner)
    elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        labels = [_label(each, number) for number, each in enumerate(value)]
        yield keys, sorted(labels)
        for label, each in zip(labels, value, strict=True):
            yield from _leaves((*keys, label), each)
    else:
        yield keys, value


def _is_interval_end(key: str, parent: Document) -> bool:
    """A category may be called `high` too, but then it holds rates, and no number."""
    return key in _INTERVAL_ENDS and "value" in parent and not isinstance(parent[key], dict)


def _label(entry: Document, number: int) -> str:
    """A run or a group goes by its name, a trigger by its condition, and a plot's point by its place."""
    if "name" in entry:
        return str(entry["name"])
    if isinstance(entry.get("when"), dict):
        return " with ".join(f"{term}={value}" for term, value in sorted(entry["when"].items()))
    return str(number)


def _names(candidates: object) -> object:
    return sorted(candidates) if isinstance(candidates, dict) else candidates


def _codes(entries: Any) -> object:
    """Each code once, since one version may say in two messages what another says in one."""
    try:
        return sorted({each["code"] for each in entries})
    except (KeyError, TypeError):  # A key that no schema covers may hold anything.
        return entries


def _is_only_a_claim(entry: Document) -> bool:
    """True for an audit's metric that its version could not recompute, and so has no estimate of."""
    return "claimed" in entry and all(value is None for key, value in entry.items() if key != "claimed")


def changed_grades(recorded: Iterable[Document], recomputed: Iterable[Document], keys: Sequence[str]) -> Iterator[str]:
    """Pair the rows that agree in `keys`, in whatever order they come. Only rows that lack a partner are held."""
    old_rows: dict[str, deque[Document]] = defaultdict(deque)
    new_rows: dict[str, deque[Document]] = defaultdict(deque)
    for old, new in zip_longest(recorded, recomputed):
        if old == new:
            continue
        episodes = []
        for row, waiting in ((old, old_rows), (new, new_rows)):
            if row is not None:
                episodes.append(_episode(row, keys))
                waiting[episodes[-1]].append(row)
        for episode in episodes:
            if episode in old_rows and episode in new_rows:
                yield from _changed_row(episode, _take(old_rows, episode), _take(new_rows, episode))
    yield from (f"{GRADES} has a row for {episode} that this version does not give" for episode in old_rows)
    yield from (f"{GRADES} lacks a row for {episode} that this version gives" for episode in new_rows)


def _episode(row: Document, keys: Sequence[str]) -> str:
    return ", ".join(f"{key} {json.dumps(row.get(key), ensure_ascii=False)}" for key in keys)


def _take(waiting: dict[str, deque[Document]], episode: str) -> Document:
    row = waiting[episode].popleft()
    if not waiting[episode]:
        del waiting[episode]
    return row


def _changed_row(episode: str, old: Document, new: Document) -> Iterator[str]:
    # `findings` are warnings. A row without a `weight` says that it stands for itself alone.
    for key in sorted({*old, "weight"} - {"findings"}):
        was = old.get(key, _ABSENT)
        now = new.get(key, _ABSENT)
        if not _is_same(was, now):
            yield _change(f"in {GRADES}, {key} of {episode}", was, now)


def _is_same(was: object, now: object) -> bool:
    if isinstance(was, float) and isinstance(now, float):
        return math.isclose(was, now, rel_tol=1e-12)  # A sum's last bits hang on its order.
    return was == now


def _change(what: str, was: object, now: object) -> str:
    return f"{what} was {_shown(was)} and is now {_shown(now)}"


def _shown(value: object) -> str:
    if value is _ABSENT:
        return "absent"
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _MOST_CHARACTERS:
        return f"{text[:_MOST_CHARACTERS]}..."
    return text
