import numpy as np
import pytest
from numpy.testing import assert_allclose

from wonted.methods.windows import row_means, window_starts


def test_windows_stay_within_their_segments_and_reach_each_end():
    segments = np.array([[0, 11], [11, 14], [20, 28]])
    assert window_starts(segments, size=4, stride=2).tolist() == [0, 2, 4, 6, 7, 20, 22, 24]


@pytest.mark.parametrize("count", [0, 1, 12, 90])
def test_a_row_takes_the_mean_of_the_windows_that_cover_it(count):
    random, size, rows = np.random.default_rng(count), 7, 100
    starts = np.sort(random.choice(rows - size + 1, count, replace=False))
    values = random.normal(size=(2, 3, count))
    covers = (starts <= np.arange(rows)[:, None]) & (np.arange(rows)[:, None] < starts + size)
    with np.errstate(invalid="ignore"):
        plain = values @ covers.T / covers.sum(axis=1)
    assert_allclose(row_means(values, starts, size, rows), plain, atol=1e-6)
