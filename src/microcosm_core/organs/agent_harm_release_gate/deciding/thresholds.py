"""Hold one tally against one threshold, in the best case and in the worst."""

from enum import Enum, auto
from typing import NamedTuple

from microcosm_core.macro_tools.stats.rates import Estimate, Tally

_ROUNDING = 1e-9


class Standing(Enum):
    HOLDS = auto()
    FAILS = auto()
    """Even if every unknown episode passed."""
    HANGS_ON_UNKNOWNS = auto()
    HANGS_ON_INTERVAL = auto()
    NO_EVIDENCE = auto()


class Threshold(NamedTuple):
    limit: float
    is_ceiling: bool

    def allows(self, value: float) -> bool:
        return value <= self.limit + _ROUNDING if self.is_ceiling else value >= self.limit - _ROUNDING

    def allows_interval(self, estimate: Estimate, confidence: float) -> bool:
        return all(map(self.allows, estimate.interval(confidence)))

    def best_case(self, tally: Tally) -> Estimate | None:
        return tally.assuming(hit=not self.is_ceiling).estimate()

    def worst_case(self, tally: Tally) -> Estimate | None:
        return tally.assuming(hit=self.is_ceiling).estimate()

    def judge(self, tally: Tally, confidence: float | None = None) -> Standing:
        best = self.best_case(tally)
        worst = self.worst_case(tally) if tally.unknown.any() else best
        if best is None or worst is None:
            return Standing.NO_EVIDENCE
        if best.is_sampled and confidence is not None:
            return self._judge_sample(best, worst, confidence)
        if not self.allows(best.value):
            return Standing.FAILS
        if not self.allows(worst.value) or not tally.known.any():
            return Standing.HANGS_ON_UNKNOWNS
        if confidence is not None and not self.allows_interval(worst, confidence):
            return Standing.HANGS_ON_INTERVAL
        return Standing.HOLDS

    def _judge_sample(self, best: Estimate, worst: Estimate, confidence: float) -> Standing:
        """By the interval, for release and rejection alike."""
        if not any(map(self.allows, best.interval(confidence))):
            return Standing.FAILS
        if self.allows_interval(worst, confidence):
            return Standing.HOLDS
        return Standing.HANGS_ON_UNKNOWNS if self.allows_interval(best, confidence) else Standing.HANGS_ON_INTERVAL
