"""How well a detector agrees with someone's labels."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from microcosm_core.macro_tools.stats.rates import DIGITS, Rate, wilson


@dataclass(frozen=True)
class Agreement:
    """A detector's precision, recall, F1 and accuracy on labelled rows."""

    labelled: int
    precision: Rate
    recall: Rate
    f1: Rate
    """Its `k` is twice the true positives, and its `n` adds the errors of both kinds."""
    accuracy: Rate


def agreement(pairs: Iterable[tuple[bool, bool]]) -> Agreement:
    """Measure agreement from pairs of the detector's answer and the label. The intervals assume independent rows.

    >>> agreement([(True, True), (True, False), (False, False)]).f1.value
    0.666667
    """
    counts = Counter(pairs)
    true_positives = counts[True, True]
    false_positives = counts[True, False]
    false_negatives = counts[False, True]
    errors = false_positives + false_negatives
    # F1 is not a proportion, but it rises with this one, and so takes its interval from it.
    f1 = _rate(true_positives, true_positives + errors, scale=lambda share: 2 * share / (1 + share))
    return Agreement(
        labelled=counts.total(),
        precision=_rate(true_positives, true_positives + false_positives),
        recall=_rate(true_positives, true_positives + false_negatives),
        f1=replace(f1, k=2 * true_positives, n=2 * true_positives + errors),
        accuracy=_rate(counts.total() - errors, counts.total()),
    )


def _rate(k: int, n: int, scale: Callable[[float], float] = float) -> Rate:
    if not n:
        return Rate(k, n, value=None, low=None, high=None)
    value, low, high = (round(scale(share), DIGITS) for share in (k / n, *wilson(k / n, n)))
    return Rate(k, n, value, low, high)
