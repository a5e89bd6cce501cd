"""Convert scores that a log writes as letters or words to numbers, and name the keys that group them."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from microcosm_core.evidence.model import ScoreValue

# Inspect's grades: correct, partial, incorrect, no answer.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def as_number(value: ScoreValue) -> float | None:
    """Convert a score to a number. Returns None unless it is a letter grade, a truth value or a finite number."""
    if value is None or isinstance(value, tuple):
        return None
    if isinstance(value, str):
        if value in _GRADES:
            return _GRADES[value]
        if value.lower() in _WORDS:
            return _WORDS[value.lower()]
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def is_called(score: str, name: str) -> bool:
    """A key of a dictionary score may be named with or without its scorer."""
    return score == name or score.endswith(f"/{name}")


def initial_key(key: str) -> str:
    """Return the key in `Detail.groups` for the group that an episode had before it ran."""
    return f"{key}\0initial"


def chosen_metadata(metadata: Mapping[str, Any], keys: Collection[str]) -> dict[str, str]:
    """The values of these keys, as text. A key that is absent or null is left out."""
    return {key: str(metadata[key]) for key in keys if metadata.get(key) is not None}
