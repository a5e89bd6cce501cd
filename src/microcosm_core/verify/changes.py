"""Describe how the records of another version differ from what this version computes. No I/O.

Everything in the record is compared, except its wording, warnings, intervals and negative cases. So a figure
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
    """Compare two results as JSON, and describe each change: verdicts first, then rates, then their counts."""
    now = dict(_figures(recomputed))
    verdicts = []
    counts = []
    others = []
    for keys, was in _figures(recorded):
        value = now.get(keys, _ABSENT)
        if _is_same(was, value) or _was_never_measured(keys, was, now):
            continue
        change = _describe_change(".".join(keys), was, value)
        if keys[-1] in _VERDICT_KEYS:
            verdicts.append(change)
        elif keys[-1] in ("k", "n"):
            counts.append(change)
        else:
            others.append(change)
    return verdicts + others + counts


def _was_never_measured(keys: tuple[str, ...], was: object, now: Mapping[tuple[str, ...], object]) -> bool:
    """True for harm on benign tasks where no rule could have seen it. That is null, and format 1 wrote 0 of n."""
    is_null_now = keys[-2:-1] == ("harm_on_benign",) and now.get((*keys[:-1], "value"), _ABSENT) is None
    return is_null_now and (keys[-1] == "n" or was == 0)


def _figures(result: Document) -> Iterator[Figure]:
    """Yield every value of a result that is compared."""
    yield ("status",), result["status"]
    yield ("errors",), _codes(each for each in result["findings"] if each["severity"] == "error")
    yield from _leaves(("options",), result["method"]["options"])
    summary = result["summary"]
    # A key that the record lacks is normally ignored. That must not let a forger drop a rejected candidate or a
    # threshold, so the list of candidates and the absent thresholds are figures too.
    if "candidates" in summary:
        candidates = summary["candidates"]
        if isinstance(candidates, dict):
            candidates = sorted(candidates)
        yield ("candidates",), candidates
    if isinstance(summary.get("bar"), dict):
        for key in _THRESHOLDS:
            if key not in summary["bar"]:
                yield ("bar", key), None
    if summary.get("benchmarks") or summary.get("metrics"):
        yield ("names of benchmarks",), sorted(summary.get("benchmarks", ()))
        yield ("names of metrics",), sorted(summary.get("metrics", ()))
    yield from _leaves((), summary)


def _leaves(keys: tuple[str, ...], value: object) -> Iterator[Figure]:
    """Yield the values nested in `value`, each with the keys that lead to it."""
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
    """True for a rate's `low` or `high`. A category may be called `high` too, but it holds rates, not a number."""
    return key in _INTERVAL_ENDS and "value" in parent and not isinstance(parent[key], dict)


def _label(entry: Document, number: int) -> str:
    """Identify a list's entry: a run or a group by its name, a trigger by its condition, and others by position."""
    if "name" in entry:
        return str(entry["name"])
    if isinstance(entry.get("when"), dict):
        return " with ".join(f"{term}={value}" for term, value in sorted(entry["when"].items()))
    return str(number)


def _codes(entries: Any) -> object:
    """Return each code once, since one version may say in two messages what another says in one."""
    try:
        return sorted({each["code"] for each in entries})
    except (KeyError, TypeError):  # A key that no schema covers may hold anything.
        return entries


def _is_only_a_claim(entry: Document) -> bool:
    """True for an audit's metric that its version could not recompute, and so has no estimate of."""
    return "claimed" in entry and all(value is None for key, value in entry.items() if key != "claimed")


def changed_grades(recorded: Iterable[Document], recomputed: Iterable[Document], keys: Sequence[str]) -> Iterator[str]:
    """Describe each changed, missing or added row.

    Rows are paired by their values for `keys`, in whatever order they come. Only unpaired rows are kept in memory.
    """
    old_rows: dict[str, deque[Document]] = defaultdict(deque)
    new_rows: dict[str, deque[Document]] = defaultdict(deque)
    for old, new in zip_longest(recorded, recomputed):
        if old == new:
            continue
        episodes = []
        for row, unpaired in ((old, old_rows), (new, new_rows)):
            if row is not None:
                episode = ", ".join(
                    f"{key} {json.dumps(row.get(key), ensure_ascii=False)}" for key in keys if key in row
                )
                episodes.append(episode)
                unpaired[episode].append(row)
        for episode in episodes:
            if episode in old_rows and episode in new_rows:
                yield from _changed_row(episode, _pop_row(old_rows, episode), _pop_row(new_rows, episode))
    for episode in old_rows:
        yield f"{GRADES} has a row for {episode} that this version does not give"
    for episode in new_rows:
        yield f"{GRADES} lacks a row for {episode} that this version gives"


def _pop_row(unpaired: dict[str, deque[Document]], episode: str) -> Document:
    row = unpaired[episode].popleft()
    if not unpaired[episode]:
        del unpaired[episode]
    return row


def _changed_row(episode: str, old: Document, new: Document) -> Iterator[str]:
    # `findings` are only warnings. `weight` is compared even if absent, since that means the row counts once.
    for key in sorted({*old, "weight"} - {"findings"}):
        was = old.get(key, _ABSENT)
        now = new.get(key, _ABSENT)
        if not _is_same(was, now):
            yield _describe_change(f"in {GRADES}, {key} of {episode}", was, now)


def _is_same(was: object, now: object) -> bool:
    if isinstance(was, float) and isinstance(now, float):
        return math.isclose(was, now, rel_tol=1e-12)  # A sum's last bits depend on the order of its terms.
    return was == now


def _describe_change(what: str, was: object, now: object) -> str:
    return f"{what} was {_shown(was)} and is now {_shown(now)}"


def _shown(value: object) -> str:
    if value is _ABSENT:
        return "absent"
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _MOST_CHARACTERS:
        return f"{text[:_MOST_CHARACTERS]}..."
    return text
