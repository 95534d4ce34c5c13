import numpy as np
import pytest

from wonted.images.calibration import outliers, threshold


@pytest.mark.parametrize(("shots", "rate"), [(2, 0.03), (10, 0.03), (100, 0.01)])
def test_the_stated_share_of_good_photos_is_flagged(shots, rate):
    scores = np.random.default_rng(0).lognormal(-2, 0.13, (500, shots + 100))
    flagged = [(row[shots:] >= threshold(row[:shots])).mean() for row in scores]
    assert np.mean(flagged) == pytest.approx(rate, rel=0.4)


def test_a_varied_product_gets_more_room():
    wobble = np.random.default_rng(0).normal(size=30)
    assert threshold(np.exp(0.4 * wobble)) > 1.3 * threshold(np.exp(0.1 * wobble))


def test_two_rare_looks_among_ten_hardly_move_the_threshold():
    usual = np.random.default_rng(0).lognormal(-2, 0.08, 10)
    assert threshold(usual * np.r_[np.ones(8), 1.5, 1.6]) < 1.15 * threshold(usual)


def test_equal_scores_leave_a_margin():
    assert threshold(np.full(10, 0.1)) > 0.115


def test_several_outliers_do_not_hide_each_other():
    scores = np.array([1, 1.1, 0.9, 1.05, 0.95, 1, np.nan, 3, 3, 3])
    assert np.flatnonzero(outliers(scores)).tolist() == [7, 8, 9]


def test_neither_of_two_is_an_outlier():
    assert not outliers(np.array([1.0, 9.0])).any()
