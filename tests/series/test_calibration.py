import numpy as np
import pytest

from wonted.series.calibration import Calibration, independent_values
from wonted.series.reasons import figures


def alarms_from(held_out, resolution=0, tests=1):
    calibration = Calibration.of(held_out[None], resolution, tests)
    return (calibration.zero + calibration.limit).item()


@pytest.mark.parametrize("draw", ["normal", "exponential", "uniform"])
def test_a_thousand_scores_give_a_threshold_that_one_in_ten_thousand_passes(draw):
    sample = getattr(np.random.default_rng(0), draw)
    limits = [alarms_from(sample(size=1000)) for _ in range(20)]
    assert (limits < sample(size=(20, 50_000)).T).mean() < 2e-4


def test_more_statistics_raise_each_ones_limit():
    scores = np.random.default_rng(0).normal(size=1000)
    assert alarms_from(scores, tests=20) > alarms_from(scores)


def test_scores_that_never_vary_leave_room_under_the_threshold():
    assert alarms_from(np.array([2, 2, np.nan]), resolution=5) == 7
    assert alarms_from(np.zeros(3)) > 0


def test_a_drift_holds_few_independent_values_and_noise_or_a_wave_many():
    noise = np.random.default_rng(0).normal(size=3000)
    assert independent_values(noise.cumsum()) < 8
    assert min(map(independent_values, (noise, np.sin(np.arange(3000) / 5)))) > 1000


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [(2.4321, 0.15, "2.4"), (1e9 + 0.26, 0.1, "1,000,000,000.3"), (3.14e-9, 1e-9, "3.1e-09")],
)
def test_a_figure_has_the_digits_that_its_spread_calls_for(value, spread, text):
    assert figures(value, spread) == text
