"""A judge's rate, corrected by people's labels on a drawn sample.

In each stratum, the positives among the units with no label are BetaBinomial(N - n, k + 1/2, n - k + 1/2).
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
    """The drawn units on which people have an answer."""
    yeses: int
    drawn_amount: float
    drawn_yes_amount: float
    rest: int
    """The units that were not drawn."""
    rest_amount: float
    picked: int
    """Those of the rest that a label settles."""
    least: float
    """The amount of the rest that is labelled yes."""
    most: float
    """The amount of the rest that is not labelled no."""
    share: float
    """The share of yeses to expect among the rest."""
    errors_sought: bool
    """True if picked labels only bound the rest. The sample forecasts the errors that someone went looking for."""

    @property
    def amount(self) -> float:
        return self.drawn_amount + self.rest_amount

    @property
    def yes_amount(self) -> float:
        if self.errors_sought:
            return self.drawn_yes_amount + min(max(self.share * self.rest_amount, self.least), self.most)
        return self.drawn_yes_amount + self.least + self.share * (self.most - self.least)

    @property
    def sampled_yes_amount(self) -> float:
        """By the drawn labels alone."""
        return self.drawn_yes_amount + self.share * self.rest_amount

    def chances(self, step: float) -> Floats:
        """The chance that the yeses among the rest amount to each multiple of `step`."""
        if self.errors_sought:
            amounts = np.linspace(0, self.rest_amount, self.rest + 1).clip(self.least, self.most)
        else:
            amounts = np.linspace(self.least, self.most, self.rest - self.picked + 1)
        chances = beta_binomial(len(amounts) - 1, self.yeses + _PRIOR, self.labels - self.yeses + _PRIOR)
        return np.asarray(np.bincount(np.rint(amounts / step).astype(np.int64), chances), dtype=np.float64)


@dataclass(frozen=True)
class LabelledUnits:
    """What a rate is made of: its episodes, or its tasks if their trials are not averaged."""

    task: Integers
    weight: Floats
    judged: Floats
    """1 where the judge says yes, 0 where it says no, and NaN for a unit that the sample does not speak for."""
    drawn: Mask
    answer: Floats
    """1, 0 or NaN: whatever settles the unit itself."""
    people: Floats
    """What people said. Only that on the drawn units is read, and it speaks for their strata."""
    whole: "LabelledUnits | None" = None
    """The units that these were selected from."""
    errors_sought: bool = False

    def select(self, tasks: Mask | Integers, task_count: int) -> "LabelledUnits":
        chosen = np.arange(task_count)[tasks]
        numbers = np.full(task_count, -1)
        numbers[chosen] = np.arange(len(chosen))
        task = numbers[self.task]
        kept = task >= 0
        return replace(
            self,
            task=task[kept],
            weight=self.weight[kept],
            judged=self.judged[kept],
            drawn=self.drawn[kept],
            answer=self.answer[kept],
            people=self.people[kept],
            whole=self.whole or self,
        )

    def assuming(self, *, hit: bool) -> Self:
        """The units if each that is unknown turned out one way. One that people left so takes its stratum along."""
        is_unknown = np.isnan(self.answer) & (self.drawn | np.isnan(self.judged))
        return replace(
            self,
            answer=np.where(is_unknown, float(hit), self.answer),
            people=np.nan_to_num(self.people, nan=float(hit)),
            whole=self.whole.assuming(hit=hit) if self.whole else None,
        )

    @property
    def with_errors_sought(self) -> Self:
        """The units if the picked labels came from a search for the judge's errors, which would count those twice."""
        if not any(each.picked for each in self.strata):
            return self
        return replace(self, errors_sought=True)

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

    def interval(self, size: float, confidence: float) -> tuple[float, float]:
        """The bounds on the rate, if these units are worth `size` independent ones."""
        yeses, total = self.amounts
        value = min(yeses / total, 1)
        certain = yeses - sum(each.yes_amount - each.drawn_yes_amount for each in self.strata)
        step, cumulative = self._distribution
        low, high = np.searchsorted(cumulative, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()
        tasks_low, tasks_high = wilson(value, size, confidence)
        below = math.hypot(max(value - (certain + low * step) / total, 0), value - tasks_low)
        above = math.hypot(max((certain + high * step) / total - value, 0), tasks_high - value)
        return max(value - below, 0), min(value + above, 1)

    def accuracy(self) -> tuple[float | None, float | None]:
        """The judge's sensitivity and specificity. None where there is no yes, or no no, to measure it on."""
        said_yes, said_no = self.strata
        found = said_yes.sampled_yes_amount
        missed = said_no.sampled_yes_amount
        return _share(found, missed), _share(said_no.amount - missed, said_yes.amount - found)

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
        is_settled = ~np.isnan(self.answer)
        said = self.people[members & self.drawn & ~np.isnan(self.people)]
        drawn = members & self.drawn & is_settled
        rest = members & ~self.drawn
        if said.size:
            share = float(said.mean())
        elif self.whole:
            share = self.whole.strata[1 - judged].share  # The draw missed this group. Its interval shows that.
        else:
            share = judged
        return Stratum(
            labels=len(said),
            yeses=int(said.sum()),
            drawn_amount=float(self.weight[drawn].sum()),
            drawn_yes_amount=float(self.weight[drawn] @ self.answer[drawn]),
            rest=int(rest.sum()),
            rest_amount=float(self.weight[rest].sum()),
            picked=int((rest & is_settled).sum()),
            least=float(self.weight[rest & (self.answer == 1)].sum()),
            most=float(self.weight[rest & (self.answer != 0)].sum()),
            share=share,
            errors_sought=self.errors_sought,
        )


class CorrectedEstimate(Estimate):
    """An estimate whose interval also allows for the judge's errors."""

    units: LabelledUnits

    def interval(self, confidence: float = DEFAULT_CONFIDENCE) -> tuple[float, float]:
        """It holds however the labels beyond the sample were picked."""
        low, high = self.units.interval(self.effective_size, confidence)
        sought = self.units.with_errors_sought
        if sought is self.units:
            return low, high
        other_low, other_high = sought.interval(self.effective_size, confidence)
        return min(low, other_low), max(high, other_high)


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

    def with_errors_sought(self) -> Self:
        return self.of(self.plain, self.units.with_errors_sought)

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
