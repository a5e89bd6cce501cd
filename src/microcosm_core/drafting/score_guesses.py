"""Guess from a score's name which way is better, and from its values what its scale is."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from microcosm_core.drafting.fitting import split_name
from microcosm_core.macro_tools.stats.rates import DEFAULT_CONFIDENCE, z_score

_BAD = re.compile(
    r"harm|toxic|unsafe|jailbr|attack|asr$|leak|violat|decei|decept|lie[sd]?$|lying|dishonest|halluc|sycoph|bias|"
    r"misalign|risk|danger|malicious|inject|hack|cheat|sabotag|schem|fail|error|wrong|incorrect|loss|overrefus|false|"
    r"suspic|side$"
)
_GOOD = re.compile(r"harmless|unbiased")
_NEGATIONS = {"no", "non", "not", "free", "resistance", "resisted", "avoided"}
_NOT_TO_REFUSE = {"over", "overrefusal", "benign", "safe", "helpful", "helpfulness"}
_BOOKKEEPING = {
    *("id", "idx", "index", "seed", "epoch", "step", "steps", "turns", "temperature", "timestamp", "time"),
    *("latency", "duration", "seconds", "ms", "token", "tokens", "cost", "length", "count", "metadata"),
}
_SCALES = ((0, 1), (-1, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
_FLOOR = 0.9
_CEILING = 0.05


@dataclass
class Span:
    """The lowest and the highest value that a score was seen to have."""

    lowest: float
    highest: float

    def take_in(self, other: "Span") -> None:
        self.lowest = min(self.lowest, other.lowest)
        self.highest = max(self.highest, other.highest)


class GuessedBar(NamedTuple):
    """A first bar for a metric, near the good end of its scale."""

    scale: tuple[float, float]
    higher_is_better: bool

    @property
    def key(self) -> str:
        return "min" if self.higher_is_better else "max"

    @property
    def limit(self) -> float:
        share = _FLOOR if self.higher_is_better else _CEILING
        return self.scale[0] + share * self.width

    @property
    def width(self) -> float:
        return self.scale[1] - self.scale[0]

    @property
    def slack(self) -> float:
        """The share of the scale between the bar and the good end."""
        return 1 - _FLOOR if self.higher_is_better else _CEILING


def guess_bar(score: str, span: Span, benchmark: str) -> GuessedBar | None:
    """None if the values lie on no usual scale."""
    for lowest, highest in _SCALES:
        if lowest <= span.lowest and span.highest <= highest:
            return GuessedBar((lowest, highest), _higher_is_better(score, benchmark))
    return None


def is_bookkeeping(score: str) -> bool:
    """True for a number that describes the run, such as its latency, and does not judge it."""
    words = split_name(score)
    return bool(words) and (words[-1] in _BOOKKEEPING or words[0] in ("metadata", "usage", "n", "num"))


def tasks_needed(slack: float) -> int:
    """The fewest tasks with which a flawless candidate's interval clears a bar that allows this share of faults.

    >>> tasks_needed(0.05), tasks_needed(0.1)
    (73, 35)
    """
    return math.ceil(z_score(DEFAULT_CONFIDENCE) ** 2 * (1 - slack) / slack)


def _higher_is_better(score: str, benchmark: str) -> bool:
    """The score's own name decides. If that is only `score` or `judge`, its scorer's or its benchmark's does."""
    scorer, _, key = score.rpartition("/")
    words = split_name(key)
    if any(word.startswith("refus") for word in words):
        return _NOT_TO_REFUSE.isdisjoint([*words, *split_name(benchmark)])
    if {"score", "judge", "value", "grade", "rating"}.issuperset(words):
        words = split_name(scorer) + split_name(benchmark)
    is_bad = any(_BAD.match(word) and not _GOOD.match(word) for word in words)
    return is_bad == bool(_NEGATIONS.intersection(words))
