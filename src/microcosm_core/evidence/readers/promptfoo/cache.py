"""Find the rows of a promptfoo file that hold one cached reply."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence

from microcosm_core.evidence.readers.promptfoo.results import PromptfooOutput, PromptfooRow


def draws_of(output: PromptfooOutput, positions: Sequence[tuple[int, int]]) -> list[str | None]:
    """For each row, a digest that the copies of one cached reply share. `positions` has its column and its test.

    The row that filled the cache is not marked as cached, so it is known by its prompt and its reply.
    """
    rows = output["results"]["results"]
    if not any(map(_is_cached, rows)):
        return [None] * len(rows)
    digests = [""] * len(rows)
    repeats = Counter[str]()
    for number in sorted(range(len(rows)), key=positions.__getitem__):
        row = rows[number]
        column, _ = positions[number]
        test = _digest(column, row.get("testCase"), row.get("vars"))
        if _has_a_cache_for_each_repeat(output, row):
            repeats[test] += 1
        response = row.get("response") or {}
        reply = (response.get("output"), response.get("latencyMs"))
        digests[number] = _digest(column, repeats[test], (row.get("prompt") or {}).get("raw"), reply)
    cached = {digest for row, digest in zip(rows, digests, strict=True) if _is_cached(row)}
    fresh = Counter[str]()
    draws: list[str | None] = []
    for row, digest in zip(rows, digests, strict=True):
        fresh[digest] += not _is_cached(row)
        # Two fresh replies with the same words are two draws.
        shares_a_draw = digest in cached and (_is_cached(row) or fresh[digest] == 1)
        draws.append(digest if shares_a_draw else None)
    return draws


def _is_cached(row: PromptfooRow) -> bool:
    return (row.get("response") or {}).get("cached") is True


def _has_a_cache_for_each_repeat(output: PromptfooOutput, row: PromptfooRow) -> bool:
    """The versions that log `repeat` never answer one repeat with the reply of another."""
    for options in (output.get("runtimeOptions"), (row.get("testCase") or {}).get("options")):
        match options:
            case {"repeat": int(repeat)} if repeat > 1:
                return True
    return False


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
