"""A test of a microsecond for rows that are far out, which tells a stream when to score at once."""

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from wonted.arrays import Bools, Floats, Ints
from wonted.series.rules import EVENT_ROWS

# A row is predicted from the steps that led up to it: enough for a cycle, a trend and noise.
STEPS = 8
FITTED_ROWS = 4000
# For normal noise these put the limit at 4.6 standard deviations, which 1 row in 250,000 passes.
TAIL, MARGIN = 0.999, 1.4


class Surprise:
    """Each channel's step against its linear prediction from the steps before, and its holes."""

    def __init__(self, taught: Floats) -> None:
        steps = np.diff(taught[:FITTED_ROWS], axis=0)
        channels = steps.shape[1]
        self._filters, self._limit = np.ones((channels, STEPS + 1)), np.zeros(channels)
        for channel, own in enumerate(steps.T):
            windows = sliding_window_view(np.nan_to_num(own), STEPS + 1)
            filters = self._filters[channel]
            filters[:-1] = -np.linalg.lstsq(windows[:, :-1], windows[:, -1], 1e-6)[0]
            self._limit[channel] = MARGIN * np.quantile(np.abs(windows @ filters), TAIL)
        self._steps, self._last = np.zeros((channels, STEPS + 1)), np.full(channels, np.nan)
        self._holes = np.zeros(channels, int)
        self.ignored = np.zeros(channels, bool)
        """The channels whose surprises do not count."""

    def __call__(self, rows: bytearray, offset: int, size: int) -> bool:
        """Take the next rows, of `size` bytes that end in their values, from `offset` on."""
        state = self._filters, self._limit, self._steps, self._last, self._holes, self.ignored
        return _any_surprise(np.frombuffer(rows, np.uint8), offset, size, *state)


@njit(cache=True)
def _any_surprise(
    rows: np.ndarray,
    offset: int,
    size: int,
    filters: Floats,
    limit: Floats,
    steps: Floats,
    last: Floats,
    holes: Ints,
    ignored: Bools,
) -> bool:
    found = False
    for stop in range(offset + size, len(rows) + 1, size):
        values = rows[stop - 8 * len(last) : stop].copy().view(np.float64)
        for c, value in enumerate(values):
            holes[c] = holes[c] + 1 if np.isnan(value) else 0
            if holes[c]:  # the next value is compared with the last one known
                found |= holes[c] == EVENT_ROWS
                continue
            for k in range(STEPS):
                steps[c, k] = steps[c, k + 1]
            steps[c, STEPS], last[c] = 0 if np.isnan(last[c]) else value - last[c], value
            error = 0.0
            for k in range(STEPS + 1):
                error += filters[c, k] * steps[c, k]
            found |= not (abs(error) <= limit[c] or ignored[c])
    return found
