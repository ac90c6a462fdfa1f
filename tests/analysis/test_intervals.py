import numpy as np
import pytest
from scipy import stats

from opinionlab.analysis.effects import effects
from opinionlab.analysis.intervals import grouped
from opinionlab.analysis.skill import skill


def skewed(rng, size):
    return rng.choice([1.0, 2, 3, 4, 5], size, p=[0.08, 0.09, 0.15, 0.35, 0.33])


def assert_one_in_twenty(alarms):
    assert stats.binomtest(int(np.sum(alarms)), len(alarms), 0.05).pvalue > 1e-4


def test_one_group_has_students_and_wilsons_intervals():
    scores = skewed(np.random.default_rng(0), 40)
    group, counted = grouped(np.zeros(40, int), np.arange(40)), np.ones(40, bool)
    mean, share = group.means(scores, (1, 5), 0.9), group.shares("low", scores < 3, counted, 0.9)
    student = stats.ttest_1samp(scores, 0).confidence_interval(0.9)
    wilson = stats.binomtest(int((scores < 3).sum()), 40).proportion_ci(0.9, "wilson")
    np.testing.assert_allclose([*mean["score_lower"], *mean["score_upper"]], student)
    np.testing.assert_allclose([*share["low_lower"], *share["low_upper"]], wilson)
    assert np.isnan(mean["difference"])


@pytest.mark.parametrize(("size", "n_copies"), [(6, 1), (60, 1), (30, 4)])
def test_groups_that_hold_nothing_differ_one_time_in_twenty(size, n_copies):
    rng, n_groups = np.random.default_rng(size), 2000
    copies = np.arange(size * n_groups).repeat(n_copies)
    scores = np.where(rng.random(size * n_groups) < 0.2, np.nan, skewed(rng, size * n_groups))
    found = grouped(copies % n_groups, copies).means(scores[copies], (1, 5), 0.95)
    alarms = (found["difference_lower"] > 0) | (found["difference_upper"] < 0)
    np.testing.assert_array_equal(alarms, found["p_value"] < 0.05)
    assert_one_in_twenty(alarms) if size > 6 else np.testing.assert_array_less(alarms.mean(), 0.06)


def test_two_groups_of_unlike_spread_share_one_honest_interval():
    rng, numbers = np.random.default_rng(0), np.repeat([0, 1], [1000, 200])
    groups, spreads = grouped(numbers, np.arange(1200)), np.array([0.5, 1.5])[numbers]
    p_values = np.array(
        [groups.means(rng.normal(3, spreads), (1, 5), 0.95)["p_value"] for _ in range(800)]
    )
    np.testing.assert_allclose(*p_values.T)
    assert_one_in_twenty(p_values[:, 0] < 0.05)


def test_copies_do_not_hide_skill():
    labels = np.append(skewed(np.random.default_rng(0), 300), [1] * 60)
    guesses = np.append(labels[:300] / 2 + 1.9, [1] * 60)
    assert skill(guesses, labels, np.minimum(np.arange(360), 300)).beats_mean


def test_effects_cover_the_planted_ones_under_uneven_noise():
    rng, planted, misses = np.random.default_rng(0), np.array([0, -1, 0.5]), []
    for _ in range(600):
        lengths = rng.normal(size=400)
        marks = rng.random((400, 3)) < [0.15, 0.3, 0.5] + 0.1 * lengths[:, None]
        ratings = marks @ planted + lengths + rng.normal(size=400) * (1 + 2 * marks[:, 0])
        found = effects("x", marks, lengths, ratings, 0.95)
        misses += [*((found["x_lower"] > planted) | (found["x_upper"] < planted))]
    assert_one_in_twenty(misses)


def test_an_effect_that_the_data_cannot_tell_is_nan():
    rng = np.random.default_rng(0)
    twin, other = rng.random((2, 200)) < 0.5
    marks = np.column_stack([twin, twin, other, np.arange(200) < 3, np.ones(200, bool)])
    found = effects("x", marks, rng.normal(size=200), rng.normal(size=200), 0.95)
    assert np.isnan(found["x"]).tolist() == [True, True, False, True, True]
