import numpy as np
import pytest

from wonted.series.calibration import threshold
from wonted.series.easing import EASED_FROM, LASTED_ROWS, eased
from wonted.series.reasons import figures


@pytest.mark.parametrize("draw", ["normal", "exponential", "uniform"])
def test_a_thousand_scores_give_a_threshold_that_one_in_ten_thousand_passes(draw):
    sample = getattr(np.random.default_rng(0), draw)
    limits = [threshold(sample(size=1000), 1, 0)[1] for _ in range(20)]
    assert (limits < sample(size=(20, 50_000)).T).mean() < 2e-4


def test_more_channels_raise_the_threshold():
    scores = np.random.default_rng(0).normal(size=1000)
    assert threshold(scores, 20, 0)[1] > threshold(scores, 1, 0)[1]


def test_scores_that_never_vary_leave_room_under_the_threshold():
    assert threshold(np.array([2, 2, np.nan]), 1, resolution=5) == (2, 7)
    assert threshold(np.zeros(3), 1, resolution=0)[1] > 0


def test_a_lasting_score_is_eased_but_still_alarms_and_a_new_rise_shows():
    scores = np.full((1000, 1), 500.0)
    scores[800] *= 3
    result = eased(scores.copy())[:, 0]
    assert (result[:LASTED_ROWS] == 500).all()
    assert EASED_FROM < result[700] < 100
    assert result[700] == pytest.approx(60.06, abs=0.01)
    assert result[800] == pytest.approx(3 * result[700])


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [(2.4321, 0.15, "2.4"), (1e9 + 0.26, 0.1, "1,000,000,000.3"), (3.14e-9, 1e-9, "3.1e-09")],
)
def test_a_figure_has_the_digits_that_its_spread_calls_for(value, spread, text):
    assert figures(value, spread) == text
