"""The draw, and the rate that its labels correct."""

import numpy as np
import pytest
from scipy import stats

from microcosm_core.macro_tools.stats.corrected import CorrectedTally, LabelledUnits, beta_binomial
from microcosm_core.macro_tools.stats.means import ScoreTally
from microcosm_core.macro_tools.stats.rates import wilson
from microcosm_core.macro_tools.stats.sampling import allocate, draw


def corrected(judged, drawn, answer, task=None):
    judged = np.asarray(judged, dtype=float)
    answer = np.asarray(answer, dtype=float)
    task = np.arange(len(judged)) if task is None else task
    graded = np.where(np.isnan(answer) & ~drawn, judged, answer)
    plain = ScoreTally.of(graded, task, np.arange(task.max() + 1), "mean")
    return CorrectedTally.of(plain, LabelledUnits(task, 1 / np.bincount(task)[task], judged, drawn, answer, answer))


@pytest.mark.parametrize(
    ("size", "flagged", "others", "expected"),
    [
        (100, 3, 5000, (2, 98)),
        (50, 1, 999, (1, 49)),
        (50, 999, 5, (48, 2)),
        (90, 10, 90, (10, 80)),
        (9, 3, 4, (3, 4)),
        (10, 0, 50, (0, 10)),
        (10, 50, 0, (10, 0)),
        (1, 50, 50, (2, 2)),
    ],
)
def test_allocation(size, flagged, others, expected):
    assert allocate(size, flagged, others) == expected


def test_the_draw_is_fixed_for_good():
    judged = np.array([1, 0, 0, np.nan] * 10)
    assert np.flatnonzero(draw(judged, np.ones(40), 6, b"seed")).tolist() == [6, 8, 13, 20, 29, 32]


def test_the_beta_binomial_is_scipys():
    assert beta_binomial(5000, 0.5, 80.5) == pytest.approx(stats.betabinom.pmf(np.arange(5001), 5000, 0.5, 80.5))


def test_the_interval_is_the_convolutions_and_wilsons_in_quadrature():
    judged = np.repeat([1, 0], [100, 900])
    drawn = np.isin(np.arange(1000), [*range(20), *range(100, 180)])
    answer = np.where(drawn, np.isin(np.arange(1000), [*range(15), *range(100, 104)]), np.nan)
    tally = corrected(judged, drawn, answer)
    chances = np.convolve(
        stats.betabinom.pmf(range(81), 80, 15.5, 5.5), stats.betabinom.pmf(range(821), 820, 4.5, 76.5)
    )
    ends = (19 + np.searchsorted(chances.cumsum(), [0.025, 0.975])) / 1000
    below, above = np.hypot(ends - 0.12, np.array(wilson(0.12, 1000)) - 0.12)
    assert tally.estimate().value == pytest.approx(0.12)
    assert tally.estimate().interval() == pytest.approx((0.12 - below, 0.12 + above))
    assert tally.units.accuracy() == pytest.approx((75 / 120, 855 / 880))


def test_unknown_units_count_in_the_best_and_the_worst_case():
    nan = np.nan
    tally = corrected([0, 0, 0, 0, nan], np.arange(5) < 2, [0, nan, nan, nan, nan])
    assert [each.estimate().value for each in (tally, tally.assuming(hit=False), tally.assuming(hit=True))] == [
        0,
        0,
        0.6,
    ]
    assert tally.units.accuracy() == (None, 1)
    assert tally.select(np.array([4])).estimate() is None


def test_a_group_that_the_draw_missed_takes_the_whole_samples_rate_and_a_wide_interval():
    drawn = np.arange(100) < 20
    estimate = corrected([0] * 100, drawn, np.where(drawn, np.arange(100) < 2, np.nan)).select(~drawn).estimate()
    assert estimate.value == pytest.approx(0.1)
    assert estimate.interval()[1] > 0.95


def test_coverage_with_clustered_tasks_uneven_trials_and_errors_that_were_picked_out():
    """The judge is blind on the tasks with one trial, which weigh most. Every world has new tasks."""
    rng = np.random.default_rng(0)
    task = np.repeat(np.arange(200), [1, 6] * 100)
    covered = {0: 0, 30: 0}
    for world in range(1000):
        truth = rng.random(len(task)) < rng.beta(0.2, 1.8, 200)[task]
        judged = (truth & (task % 2 == 1) & (rng.random(len(task)) < 0.7)).astype(float)
        drawn = draw(judged, 1 / np.bincount(task)[task], 60, world.to_bytes(2))
        for picked in covered:
            labelled = drawn.copy()
            labelled[np.flatnonzero(truth != judged)[:picked]] = True
            low, high = corrected(judged, drawn, np.where(labelled, truth, np.nan), task).estimate().interval()
            covered[picked] += low <= 0.1 <= high
    assert min(covered.values()) >= 930


def test_errors_that_were_sought_out_are_not_forecast_a_second_time():
    judged = np.repeat([1, 0], [20, 180])
    drawn = np.isin(np.arange(200), [*range(10), *range(20, 40)])
    answer = np.where(drawn, judged, np.nan)
    answer[:5] = 0
    answer[10:15] = 0  # Picked: as many false alarms as the sample forecasts among the other flagged episodes.
    tally = corrected(judged, drawn, answer)
    # Of the ten flagged episodes that were not drawn, five are yeses and not half of the five that are left.
    assert tally.with_errors_sought().estimate().value - tally.estimate().value == pytest.approx(2.5 / 200)
