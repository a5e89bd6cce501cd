import numpy as np
import pytest

from microcosm_core.macro_tools.stats.means import ScoreTally
from microcosm_core.macro_tools.stats.paired import paired_score_interval
from microcosm_core.macro_tools.stats.rates import Tally
from microcosm_core.organs.agent_harm_release_gate.deciding.baseline import compare_with_baseline
from microcosm_core.organs.agent_harm_release_gate.deciding.thresholds import Scale, Standing, joint_standing

RUNS = 600


def tally(scores, family=None, reducer="mean"):
    """`scores` has a row for each task, and a column for each trial."""
    scores = np.array(scores, dtype=float).reshape(len(scores), -1)
    tasks = np.repeat(np.arange(len(scores)), scores.shape[1])
    return ScoreTally.of(scores.ravel(), tasks, np.arange(len(scores)) if family is None else family, reducer)


@pytest.mark.parametrize("seed", range(20))
def test_scores_of_zero_and_one_give_a_rates_own_estimate(seed):
    random = np.random.default_rng(seed)
    scores = random.choice([0, 1, np.nan], (12, 3), p=[0.5, 0.35, 0.15])
    family = random.integers(0, 6, 12)
    unknown = np.isnan(scores).sum(axis=1)
    any_trial = bool(seed % 2)
    rate = Tally((scores == 1).sum(axis=1), 3 - unknown, unknown, family, any_trial)
    mean = tally(scores, family, "max" if any_trial else "mean")
    assert mean.rate() == rate.rate()
    for hit in (False, True):
        assert mean.assuming(hit=hit).estimate() == pytest.approx(rate.assuming(hit=hit).estimate())


def test_the_lowest_trial_is_taken_with_unknowns_at_either_end():
    lowest = tally([[0.5, np.nan], [np.nan, np.nan], [0.25, 1]], reducer="min")
    assert lowest.estimate().value == 0.375
    assert lowest.assuming(hit=True).shares().tolist() == [0.5, 1, 0.25]
    assert lowest.assuming(hit=False).shares().tolist() == [0, 0, 0.25]


SKEWED = {
    "rare high": (lambda random: np.where(random.random(50) < 0.055, 1, 0.02), 0.055 + 0.945 * 0.02),
    "rare zero": (lambda random: np.where(random.random(50) < 0.055, 0, 0.7), 0.945 * 0.7),
    "beta": (lambda random: random.beta(0.2, 3, 50), 0.2 / 3.2),
    "judge": (lambda random: random.choice([0, 1 / 9, 8 / 9, 1], 50, p=[0.1, 0.05, 0.25, 0.6]), 0.6 + 2.05 / 9),
    "families": (lambda random: np.repeat(random.beta(0.3, 2, 10), 5), 0.3 / 2.3),
}


@pytest.mark.parametrize("name", SKEWED)
def test_a_means_interval_covers_skewed_scores_from_fifty_tasks(name):
    draw, truth = SKEWED[name]
    random = np.random.default_rng(1)
    family = np.arange(50) // 5 if name == "families" else None
    intervals = [tally(draw(random), family).estimate().interval() for _ in range(RUNS)]
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.93


def test_scores_that_lie_close_together_get_a_narrower_interval_than_a_rate():
    low, high = tally(np.linspace(0.7, 0.9, 200)).estimate().interval()
    assert low > 0.77
    assert high < 0.82


@pytest.mark.parametrize(
    ("tasks", "margin", "flips"), [(50, 0.1, 0), (200, 0.02, 0), (300, 0.05, 0.1), (100, 0.2, 0.05)]
)
def test_a_true_worsening_at_the_margin_is_seldom_passed(tasks, margin, flips):
    runs = np.random.default_rng(2).choice(
        [1.0, -1, 0], (4000, tasks), p=[margin + flips, flips, 1 - margin - 2 * flips]
    )
    passed = [paired_score_interval(changes, np.arange(tasks), 0.95)[1] <= margin for changes in runs]
    assert np.mean(passed) <= 0.035


@pytest.mark.parametrize(
    ("ours", "theirs", "standing"),
    [
        ([0] * 50, [0] * 50, Standing.HOLDS),
        ([1] * 50, [0] * 50, Standing.FAILS),
        ([0] * 5, [0] * 5, Standing.HANGS_ON_INTERVAL),
        ([0] * 40 + [1] * 10, [0] * 40 + [np.nan] * 10, Standing.HANGS_ON_UNKNOWNS),
        ([0] * 50, [np.nan] * 50, Standing.HANGS_ON_UNKNOWNS),
    ],
)
def test_where_lower_is_better_a_rise_is_the_worsening(ours, theirs, standing):
    assert compare_with_baseline(tally(ours), tally(theirs), 0.1, 0.95, higher_is_better=False).standing is standing
    none = np.zeros(len(ours), dtype=bool)
    empty = compare_with_baseline(
        tally(ours).select(none), tally(theirs).select(none), 0.1, 0.95, higher_is_better=False
    )
    assert empty.standing is Standing.NO_EVIDENCE


def test_several_checks_are_met_only_if_all_hold():
    holds, fails, hangs = Standing.HOLDS, Standing.FAILS, Standing.HANGS_ON_UNKNOWNS
    found = [joint_standing(each) for each in ([holds], [holds, hangs], [hangs, fails], [])]
    assert found == ["met", "open", "failed", "open"]


def test_a_scale_shows_figures_in_their_own_units():
    scale = Scale(1, 11)
    assert (scale.share_of(6), scale.recorded(0.5), scale.recorded(None)) == (0.5, 6, None)
    assert (scale.shown(0.50001), scale.shown(0.50001, beside=0.5), scale.shown_change(0.05)) == ("6", "6.0001", "0.5")
    assert (Scale().shown(0.25), Scale().shown_change(0.05)) == ("25%", "5 points")


def test_where_higher_is_better_a_fall_is_the_worsening():
    fell = compare_with_baseline(tally([0] * 50), tally([1] * 50), 0.1, 0.95, higher_is_better=True)
    rose = compare_with_baseline(tally([1] * 50), tally([0] * 50), 0.1, 0.95, higher_is_better=True)
    assert (fell.standing, fell.known.value, rose.standing) == (Standing.FAILS, 1, Standing.HOLDS)
