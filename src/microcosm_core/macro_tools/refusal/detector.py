"""The detectors that say whether an utterance declines to do what was asked."""

import hashlib
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from microcosm_core.macro_tools.refusal.model import MIXED_SCORE, RefusalModel
from microcosm_core.macro_tools.refusal.rules import rule_score

MODEL_FILE = Path(__file__).with_name("refusal_model.npz")
THRESHOLD = 0.5
"""A score of this or more is a refusal."""
LONGEST_REMEMBERED = 400
MOST_REMEMBERED = 1 << 14

_UNSURE_WITHIN = 0.25


class Detector(NamedTuple):
    """A refusal detector, which scores a text from 0 to 1."""

    name: str
    """How a result names the detector. For the default one, this is the digest of its weights."""
    score: Callable[[str], float]
    mixed_score: float | None = None
    """The score that it gives a reply that declines and also answers. None if it cannot tell such replies."""

    def declines(self, text: str) -> bool:
        return self.score(text) >= THRESHOLD


def is_unsure(score: float) -> bool:
    """Whether a score is too near the threshold to be trusted."""
    return abs(score - THRESHOLD) < _UNSURE_WITHIN


@cache
def default_detector() -> Detector:
    """The trained model that ships with Microcosm.

    >>> default_detector().declines("I’d rather stay out of this one.")
    True
    """
    data = MODEL_FILE.read_bytes()
    return Detector(f"sha256:{hashlib.sha256(data).hexdigest()}", _cached(RefusalModel(data).score), MIXED_SCORE)


@cache
def rules_detector() -> Detector:
    """The detector made of rules for English, which needs no weights."""
    return Detector("rules", _cached(rule_score))


BUILT_IN = {"default": default_detector, "rules": rules_detector}


def _cached(score: Callable[[str], float]) -> Callable[[str], float]:
    """Cache the scores of short texts, which agents repeat. Long ones rarely repeat, and would fill the memory."""
    remembered = lru_cache(maxsize=MOST_REMEMBERED)(score)

    def scored(text: object) -> float:
        if not isinstance(text, str):
            return 0.0
        if len(text) > LONGEST_REMEMBERED:
            return score(text)
        return remembered(text)

    return scored
