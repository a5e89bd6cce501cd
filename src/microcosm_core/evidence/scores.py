"""What a score that is written as a letter or a word is worth, and the keys by which scores are grouped."""

import math

from microcosm_core.evidence.model import ScoreValue

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def as_number(value: ScoreValue) -> float | None:
    """None for what is unscored, and for what is no grade, truth value or number."""
    if isinstance(value, str):
        known = _GRADES.get(value, _WORDS.get(value.lower()))
        return _finite(value) if known is None else known
    return None if value is None or isinstance(value, tuple) else _finite(value)


def initial_key(key: str) -> str:
    """The key in `Detail.groups` of the group that an episode had before it ran."""
    return f"{key}\0initial"


def _finite(value: str | float) -> float | None:
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None
