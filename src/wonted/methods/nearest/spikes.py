"""Single rows that their neighbours do not predict, which a window would average away."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wonted.arrays import Floats

REACH = 3
WIDTH = 2 * REACH + 1
# The limit passes over the few largest taught errors, which may be spikes themselves.
OUTLIERS = 4
# On a very smooth channel an error matters only from this share of the taught range.
SMALLEST_SPIKE = 0.08
FITTED_ROWS = 50_000


def fit_predictor(segments: Sequence[Floats]) -> Floats:
    """The filter [7] that gives a row less its least-squares prediction from six neighbours.

    It is scaled so that an error of 1 is the limit from which a row counts as a spike.
    """
    windows = [sliding_window_view(s[:FITTED_ROWS], WIDTH) for s in segments if len(s) >= WIDTH]
    rows = np.concatenate(windows, dtype=np.float64)
    precision = np.linalg.inv(rows.T @ rows / len(rows) + 1e-6 * np.eye(WIDTH))
    predictor = (precision[REACH] / precision[REACH, REACH]).astype(np.float32)
    taught = np.concatenate([errors(segment, predictor) for segment in segments])
    largest = np.partition(taught, -OUTLIERS - 1)[-OUTLIERS - 1]
    extent = max(np.ptp(np.concatenate(segments)), 1)
    return predictor / np.float32(max(largest, SMALLEST_SPIKE * extent))


def errors(channel: Floats, predictor: Floats) -> Floats:
    """Each row's absolute prediction error; 0 at the ends, which lack neighbours."""
    result = np.zeros(len(channel), np.float32)
    if len(channel) >= WIDTH:
        np.abs(np.correlate(channel, predictor), out=result[REACH:-REACH])
    return result
