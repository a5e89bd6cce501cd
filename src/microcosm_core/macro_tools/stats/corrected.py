"""A judge's rate, corrected by people's labels on a drawn sample.

In each stratum, the positives among the units that were not drawn are BetaBinomial(N - n, k + 1/2, n - k + 1/2).
The two are convolved, and their quantiles say how far the judge may be off on these tasks. The half-widths of the
usual interval, which say how far these tasks may be off others like them, are added in quadrature.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from microcosm_core.macro_tools.stats.means import Floats
from microcosm_core.macro_tools.stats.rates import DEFAULT_CONFIDENCE, Estimate, Integers, Mask, Tally, wilson

_PRIOR = 0.5


def beta_binomial(trials: int, alpha: float, beta: float) -> Floats:
    """The chance of each count from 0 to `trials`.

    >>> beta_binomial(3, 1, 1).round(6).tolist()
    [0.25, 0.25, 0.25, 0.25]
    """
    counts = np.arange(trials)
    ratios = (trials - counts) * (counts + alpha) / ((counts + 1) * (trials - counts - 1 + beta))
    logs = np.concatenate([[0], np.cumsum(np.log(ratios))])
    chances = np.exp(logs - logs.max())
    return np.asarray(chances / chances.sum())


class Stratum(NamedTuple):
    """The units to which the judge gave one answer. An amount is a sum of the units' weights."""

    labels: int
    """The drawn units that have an answer."""
    yeses: int
    drawn_amount: float
    drawn_yes_amount: float
    rest: int
    """The units that were not drawn."""
    rest_amount: float
    least: float
    """The amount of the rest that people have labelled yes."""
    most: float
    """The amount of the rest that people have not labelled no."""
    share: float
    """The share of yeses to expect among the rest."""

    @property
    def amount(self) -> float:
        return self.drawn_amount + self.rest_amount

    @property
    def yes_amount(self) -> float:
        return self.drawn_yes_amount + min(max(self.share * self.rest_amount, self.least), self.most)

    def chances(self, step: float) -> Floats:
        """The chance that the yeses among the rest amount to each multiple of `step`."""
        chances = beta_binomial(self.rest, self.yeses + _PRIOR, self.labels - self.yeses + _PRIOR)
        # Labels that were picked only bound the count. The sample speaks for those units too, so adding their yeses
        # to its forecast would count twice the errors that someone went looking for.
        amounts = np.linspace(0, self.rest_amount, self.rest + 1).clip(self.least, self.most)
        return np.asarray(np.bincount(np.rint(amounts / step).astype(np.int64), chances), dtype=np.float64)


@dataclass(frozen=True)
class LabelledUnits:
    """What a rate is made of: its episodes, or its tasks if their trials are not averaged."""

    task: Integers
    weight: Floats
    judged: Floats
    """1 where the judge says yes, 0 where it says no, and NaN outside the draw."""
    drawn: Mask
    answer: Floats
    """1, 0 or NaN. Within the draw it is what people said; outside, whatever settles the unit."""
    whole: "LabelledUnits | None" = None
    """The units that these were selected from."""

    def select(self, tasks: Mask | Integers, task_count: int) -> "LabelledUnits":
        chosen = np.arange(task_count)[tasks]
        numbers = np.full(task_count, -1)
        numbers[chosen] = np.arange(len(chosen))
        task = numbers[self.task]
        kept = task >= 0
        return LabelledUnits(
            task[kept], self.weight[kept], self.judged[kept], self.drawn[kept], self.answer[kept], self.whole or self
        )

    def assuming(self, *, hit: bool) -> Self:
        """The units if each that is unknown turned out one way. One that was drawn takes its stratum along."""
        is_unknown = np.isnan(self.answer) & (self.drawn | np.isnan(self.judged))
        whole = self.whole.assuming(hit=hit) if self.whole else None
        return replace(self, answer=np.where(is_unknown, float(hit), self.answer), whole=whole)

    @cached_property
    def strata(self) -> tuple[Stratum, Stratum]:
        """The judge's yeses, then its noes."""
        return self._stratum(1), self._stratum(0)

    @cached_property
    def amounts(self) -> tuple[float, float]:
        """The amount of yeses to expect, and the amount of all the units that are not unknown."""
        settled = np.isnan(self.judged) & ~np.isnan(self.answer)
        yeses = float(self.weight[settled] @ self.answer[settled]) + sum(each.yes_amount for each in self.strata)
        return yeses, float(self.weight[settled].sum()) + sum(each.amount for each in self.strata)

    def quantiles(self, confidence: float) -> tuple[float, float]:
        """The bounds on the rate that people would find, if they labelled every one of these units."""
        yeses, total = self.amounts
        certain = yeses - sum(each.yes_amount - each.drawn_yes_amount for each in self.strata)
        step, cumulative = self._distribution
        low, high = np.searchsorted(cumulative, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()
        return (certain + low * step) / total, (certain + high * step) / total

    def accuracy(self) -> tuple[float | None, float | None]:
        """The judge's sensitivity and specificity. None where there is no yes, or no no, to measure it on."""
        said_yes, said_no = self.strata
        sensitivity = _share(said_yes.yes_amount, said_no.yes_amount)
        return sensitivity, _share(said_no.amount - said_no.yes_amount, said_yes.amount - said_yes.yes_amount)

    @cached_property
    def _distribution(self) -> tuple[float, Floats]:
        """A step, and the chance that the yeses among all undrawn units amount to at most each multiple of it."""
        step = float(self.weight.min())
        first, second = (each.chances(step) for each in self.strata)
        length = len(first) + len(second) - 1
        padded = 1 << length.bit_length()
        convolved = np.fft.irfft(np.fft.rfft(first, padded) * np.fft.rfft(second, padded), padded)
        return step, np.cumsum(convolved[:length].clip(min=0))

    def _stratum(self, judged: int) -> Stratum:
        members = self.judged == judged
        labelled = members & self.drawn & ~np.isnan(self.answer)
        rest = members & ~self.drawn
        if labelled.any():
            share = float(self.answer[labelled].mean())
        elif self.whole:
            share = self.whole.strata[1 - judged].share  # The draw missed this group. Its interval shows that.
        else:
            share = judged
        return Stratum(
            labels=int(labelled.sum()),
            yeses=int(self.answer[labelled].sum()),
            drawn_amount=float(self.weight[labelled].sum()),
            drawn_yes_amount=float(self.weight[labelled] @ self.answer[labelled]),
            rest=int(rest.sum()),
            rest_amount=float(self.weight[rest].sum()),
            least=float(self.weight[rest & (self.answer == 1)].sum()),
            most=float(self.weight[rest & (self.answer != 0)].sum()),
            share=share,
        )


class CorrectedEstimate(Estimate):
    """An estimate whose interval also allows for the judge's errors."""

    units: LabelledUnits

    def interval(self, confidence: float = DEFAULT_CONFIDENCE) -> tuple[float, float]:
        judge_low, judge_high = self.units.quantiles(confidence)
        tasks_low, tasks_high = wilson(self.value, self.effective_size, confidence)
        below = math.hypot(max(self.value - judge_low, 0), self.value - tasks_low)
        above = math.hypot(max(judge_high - self.value, 0), tasks_high - self.value)
        return max(self.value - below, 0), min(self.value + above, 1)


@dataclass(frozen=True)
class CorrectedTally(Tally):
    """A tally whose estimate is corrected by a sample. Its counts are those of `plain`, the episodes' own grades."""

    plain: Tally = field(kw_only=True)
    units: LabelledUnits = field(kw_only=True)

    @classmethod
    def of(cls, plain: Tally, units: LabelledUnits) -> Self:
        return cls(plain.hits, plain.known, plain.unknown, plain.family, plain.any_trial, plain=plain, units=units)

    def select(self, tasks: Mask | Integers) -> Self:
        return self.of(self.plain.select(tasks), self.units.select(tasks, len(self.hits)))

    def assuming(self, *, hit: bool) -> Self:
        return self.of(self.plain.assuming(hit=hit), self.units.assuming(hit=hit))

    def estimate(self) -> Estimate | None:
        plain = self.plain.estimate()
        yeses, total = self.units.amounts
        if plain is None or not total:
            return None
        estimate = CorrectedEstimate(min(yeses / total, 1), plain.tasks, self._corrected_size(plain.effective_size))
        estimate.units = self.units
        return estimate

    def _corrected_size(self, size: float) -> float:
        """The grades show how alike a family's episodes are only as far as the judge is right. The rest may be one."""
        families = np.count_nonzero(np.bincount(self.family[self.known > 0]))
        right = min((share for share in self.units.accuracy() if share is not None), default=1)
        return float(1 / (right / size + (1 - right) / families))


def _share(right: float, wrong: float) -> float | None:
    if math.isclose(right + wrong, 0, abs_tol=1e-9):
        return None
    return right / (right + wrong)
