"""How well a detector agrees with someone's labels."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from microcosm_core.macro_tools.stats.rates import DIGITS, Rate, wilson


@dataclass(frozen=True)
class Agreement:
    labelled: int
    precision: Rate
    recall: Rate
    f1: Rate
    """Its `k` is twice the true positives, and its `n` adds the errors of both kinds."""
    accuracy: Rate


def agreement(pairs: Iterable[tuple[bool, bool]]) -> Agreement:
    """Each pair is the detector's answer, then the label. The intervals take the rows to be independent.

    >>> agreement([(True, True), (True, False), (False, False)]).f1.value
    0.666667
    """
    counts = Counter(pairs)
    found, imagined, missed = counts[True, True], counts[True, False], counts[False, True]
    errors = imagined + missed
    # F1 is no share of rows, but it rises with one: that of the true positives among themselves and the errors.
    f1 = _figures(found, found + errors, lambda share: 2 * share / (1 + share))
    return Agreement(
        labelled=counts.total(),
        precision=_rate(found, found + imagined),
        recall=_rate(found, found + missed),
        f1=Rate(2 * found, 2 * found + errors, *f1),
        accuracy=_rate(counts.total() - errors, counts.total()),
    )


def _rate(k: int, n: int) -> Rate:
    return Rate(k, n, *_figures(k, n, float))


def _figures(k: int, n: int, scale: Callable[[float], float]) -> list[float | None]:
    return [round(scale(share), DIGITS) for share in (k / n, *wilson(k / n, n))] if n else [None] * 3
