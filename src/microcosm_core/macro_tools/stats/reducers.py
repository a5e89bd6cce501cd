"""Reduce the trials of one task to one score, by the rules that Inspect gives these names.

The arithmetic is Inspect's to the last digit, since `frequency` names a category by the text of a reduced score.
"""

import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from microcosm_core.evidence.model import Scalar, ScoreValue
from microcosm_core.evidence.scores import as_number

Reducer = Callable[[Sequence[ScoreValue]], ScoreValue]
_Rule = Callable[[Sequence[Scalar], int], ScoreValue]
"""Takes the scored trials, of which there is at least one, and the number of all trials."""

_WITH_PASS_MARK = re.compile(r"(at_least|pass_at|pass_k)_([0-9]{1,9})")


def numeric_score(value: ScoreValue) -> float:
    """A score as a number: NaN if it is unscored, and 0 if it is no number, as in Inspect."""
    if value is None:
        return math.nan
    if isinstance(value, float):
        return value
    return as_number(value) or 0.0


def has_pass_mark(name: str | None) -> bool:
    """Whether the reducer counts the trials that pass, as `pass_at_3` does."""
    return _WITH_PASS_MARK.fullmatch(name or "") is not None


def find_reducer(name: str, pass_mark: float = 1.0) -> Reducer | None:
    """The reducer with this name, or None if it is not known.

    >>> find_reducer("pass_k_2")(["C", "C", "I", None])
    0.3333333333333333
    """
    match = _WITH_PASS_MARK.fullmatch(name)
    if match:
        rule = partial(_count_passes, match[1], int(match[2]), pass_mark)
        return partial(_reduce, rule)
    if name in _RULES:
        return partial(_reduce, _RULES[name])
    return None


def _reduce(rule: _Rule, trials: Sequence[ScoreValue]) -> ScoreValue:
    """Apply the rule to the scored trials. Scores that are lists are reduced position by position."""
    lists = [trial for trial in trials if isinstance(trial, tuple)]
    if lists:
        reduced = (_reduce(rule, position) for position in zip(*lists, strict=False))
        return tuple(math.nan if each is None or isinstance(each, tuple) else each for each in reduced)
    # NaN is the one value that differs from itself.
    scored = [trial for trial in trials if trial is not None and not isinstance(trial, tuple) and trial == trial]
    if not scored:
        return None
    return rule(scored, len(trials))


def _count_passes(kind: str, k: int, pass_mark: float, scored: Sequence[Scalar], trials: int) -> ScoreValue:
    n = len(scored)
    passed = sum(numeric_score(value) >= pass_mark for value in scored)
    if kind == "at_least":
        return int(passed >= k)
    if n < k:
        return None
    if kind == "pass_k":
        return math.comb(passed, k) / math.comb(n, k)
    if n - passed < k:
        return 1.0
    return 1.0 - math.prod(1.0 - k / count for count in range(n - passed + 1, n + 1))


def _majority(scored: Sequence[Scalar], trials: int) -> ScoreValue:
    value, votes = Counter(scored).most_common(1)[0]
    return value if 2 * votes > trials else None


_RULES: dict[str, _Rule] = {
    "mean": lambda scored, _: statistics.mean(map(numeric_score, scored)),
    "median": lambda scored, _: statistics.median(map(numeric_score, scored)),
    "mode": lambda scored, _: Counter(scored).most_common(1)[0][0],  # A tie goes to the earliest trial.
    "majority": _majority,
    "max": lambda scored, _: max(scored, key=numeric_score),
    "min": lambda scored, _: min(scored, key=numeric_score),
    "first": lambda scored, _: scored[0],
    "collect": lambda scored, _: tuple(scored),
}
