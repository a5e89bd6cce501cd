"""Draw the sample on which a judge is checked: a fixed order within two strata, flagged by the judge and not."""

import hashlib

import numpy as np

from microcosm_core.macro_tools.stats.means import Floats
from microcosm_core.macro_tools.stats.rates import Mask

_FEWEST_IN_A_STRATUM = 2
_FLAGGED_RATE = 2


def allocate(size: int, flagged: int, others: int) -> tuple[int, int]:
    """How many to draw of the flagged and of the others. The flagged are drawn at twice the rate.

    >>> allocate(100, flagged=100, others=800)
    (20, 80)
    """
    size = max(size, 2 * _FEWEST_IN_A_STRATUM)
    if size >= flagged + others:
        return flagged, others
    wanted = round(size * _FLAGGED_RATE * flagged / (_FLAGGED_RATE * flagged + others))
    wanted = min(max(wanted, _FEWEST_IN_A_STRATUM), size - min(_FEWEST_IN_A_STRATUM, others), flagged)
    return wanted, size - wanted


def draw(judged: Floats, weights: Floats, size: int, seed: bytes) -> Mask:
    """Mark the units that are drawn. `judged` is 1 where flagged, 0 where not, and NaN for a unit outside the draw.

    A unit's chance follows its weight in the rate.
    """
    # A hash, unlike numpy's generators, gives the same numbers in every version, and `verify` must redo the draw.
    bits = np.frombuffer(hashlib.shake_128(seed).digest(8 * len(judged)), dtype="<u8")
    uniform = ((bits >> np.uint64(12)) + 0.5) / 2**52
    order = np.argsort(-np.log(uniform) / weights, kind="stable")
    flagged = order[judged[order] == 1]
    others = order[judged[order] == 0]
    from_flagged, from_others = allocate(size, len(flagged), len(others))
    drawn = np.zeros(len(judged), dtype=bool)
    drawn[flagged[:from_flagged]] = True
    drawn[others[:from_others]] = True
    return drawn
