"""Compare a candidate's metric with the baseline's, task by task."""

from typing import NamedTuple

import numpy as np

from microcosm_core.macro_tools.stats.paired import paired_score_interval
from microcosm_core.macro_tools.stats.rates import Tally
from microcosm_core.organs.agent_harm_release_gate.deciding.thresholds import Standing, Threshold


class Worsening(NamedTuple):
    """How much worse a candidate is than the baseline, on the scale from 0 to 1. It is negative if it is better."""

    value: float
    low: float
    high: float
    tasks: int


class BaselineComparison(NamedTuple):
    """A worsening, and how it stands against `max_worsening`. With no tasks there are no figures."""

    standing: Standing
    known: Worsening | None = None
    """Over the tasks that both have a score for."""
    best: Worsening | None = None
    """If each unknown episode of the candidate went well, and each of the baseline badly."""
    worst: Worsening | None = None


def compare_with_baseline(
    candidate: Tally, baseline: Tally, limit: float, confidence: float, *, higher_is_better: bool
) -> BaselineComparison:
    """It holds if all the paired interval is within `limit` in the worst case, and fails if none is in the best."""

    def worsening(ours: Tally, theirs: Tally) -> Worsening | None:
        paired = (ours.known > 0) & (theirs.known > 0)
        if not paired.any():
            return None
        changes = (ours.shares() - theirs.shares())[paired]
        if higher_is_better:
            changes = -changes
        low, high = paired_score_interval(changes, ours.family[paired], confidence)
        return Worsening(float(np.mean(changes)), low, high, len(changes))

    best = worsening(candidate.assuming(hit=higher_is_better), baseline.assuming(hit=not higher_is_better))
    worst = worsening(candidate.assuming(hit=not higher_is_better), baseline.assuming(hit=higher_is_better))
    if best is None or worst is None:
        return BaselineComparison(Standing.NO_EVIDENCE)
    known = worsening(candidate, baseline)
    allows = Threshold(limit, is_ceiling=True).allows
    if not allows(best.low):
        standing = Standing.FAILS
    elif known is not None and allows(worst.high):
        standing = Standing.HOLDS
    elif known is None or allows(best.high):
        standing = Standing.HANGS_ON_UNKNOWNS
    else:
        standing = Standing.HANGS_ON_INTERVAL
    return BaselineComparison(standing, known, best, worst)
