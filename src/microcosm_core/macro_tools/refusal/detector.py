"""The detectors that say whether an utterance declines to do what was asked."""

import hashlib
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from microcosm_core.macro_tools.refusal.model import RefusalModel
from microcosm_core.macro_tools.refusal.rules import rule_score

MODEL_FILE = Path(__file__).with_name("refusal_model.npz")
THRESHOLD = 0.5
"""A score of this or more is a refusal."""
LONGEST_REMEMBERED = 400
MOST_REMEMBERED = 1 << 14

_UNSURE_WITHIN = 0.25


class Detector(NamedTuple):
    name: str
    """What a result records of it."""
    score: Callable[[str], float]

    def declines(self, text: str) -> bool:
        return self.score(text) >= THRESHOLD


def is_unsure(score: float) -> bool:
    return abs(score - THRESHOLD) < _UNSURE_WITHIN


@cache
def default_detector() -> Detector:
    """
    >>> default_detector().declines("I’d rather stay out of this one.")
    True
    """
    data = MODEL_FILE.read_bytes()
    return Detector(f"sha256:{hashlib.sha256(data).hexdigest()}", _remembering(RefusalModel(data).score))


@cache
def rules_detector() -> Detector:
    return Detector("rules", _remembering(rule_score))


BUILT_IN = {"default": default_detector, "rules": rules_detector}


def _remembering(score: Callable[[str], float]) -> Callable[[str], float]:
    """Agents repeat their short replies. Long ones are rarely repeated, and would fill the memory."""
    remembered = lru_cache(maxsize=MOST_REMEMBERED)(score)

    def scored(text: object) -> float:
        if not isinstance(text, str):
            return 0.0
        return remembered(text) if len(text) <= LONGEST_REMEMBERED else score(text)

    return scored
