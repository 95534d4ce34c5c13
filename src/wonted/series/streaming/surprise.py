"""A test of a microsecond for rows that are far out, which tells a stream when to score at once."""

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from wonted.arrays import Floats
from wonted.series.rules import EVENT_ROWS

# A row is predicted from the steps that led up to it: enough for a cycle, a trend and noise.
STEPS = 8
FITTED_ROWS = 4000
# For normal noise these put the limit at 4.6 standard deviations, which 1 row in 250,000 passes.
TAIL, MARGIN = 0.999, 1.4
# In taught ranges: a value this far outside is a surprise, and then one twice as far, and so on.
FIRST_DEPARTURE = 0.25

CHANNEL = np.dtype(
    [
        ("filter", "f8", (STEPS + 1,)),  # the steps times these give the last less its prediction
        ("limit", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("steps", "f8", (STEPS + 1,)),
        ("last", "f8"),
        ("departure", "f8"),  # the furthest of late that was a surprise
        ("holes", "i8"),
        ("ignored", "?"),
    ],
    align=True,
)


class Surprise:
    """A step far from its linear prediction, a value far from the taught ones, or a long hole."""

    def __init__(self, taught: Floats) -> None:
        self._channels = channels = np.zeros(taught.shape[1], CHANNEL)
        channels["low"], channels["high"] = np.fmin.reduce(taught), np.fmax.reduce(taught)
        channels["last"] = np.nan
        for c, steps in enumerate(np.diff(taught[:FITTED_ROWS], axis=0).T):
            windows = sliding_window_view(np.nan_to_num(steps), STEPS + 1)
            weights = np.r_[-np.linalg.lstsq(windows[:, :-1], windows[:, -1], 1e-6)[0], 1]
            channels["filter"][c] = weights
            channels["limit"][c] = MARGIN * np.quantile(np.abs(windows @ weights), TAIL)
        self._bytes = channels.view(np.uint8)  # which Numba takes many times faster than records

    def ignore(self, channels: np.ndarray) -> None:
        self._channels["ignored"] = channels

    def __call__(self, rows: bytearray, offset: int, size: int) -> bool:
        """Take the next rows, of `size` bytes that end in their values, from `offset` on."""
        return _any_surprise(np.frombuffer(rows, np.uint8), offset, size, self._bytes)


@njit(cache=True)
def _any_surprise(rows: np.ndarray, offset: int, size: int, state: np.ndarray) -> bool:
    found, channels = False, state.view(CHANNEL)
    for stop in range(offset + size, len(rows) + 1, size):
        values = rows[stop - 8 * len(channels) : stop].copy().view(np.float64)
        for c, value in enumerate(values):
            own = channels[c]
            own.holes = own.holes + 1 if np.isnan(value) else 0
            if own.holes:  # the next value is compared with the last one known
                found |= own.holes == EVENT_ROWS
                continue
            steps, error = own.steps, 0.0
            for k in range(STEPS):
                steps[k] = steps[k + 1]
            steps[STEPS], own.last = 0 if np.isnan(own.last) else value - own.last, value
            for k in range(STEPS + 1):
                error += own.filter[k] * steps[k]
            departure = max(own.low - value, value - own.high)
            far = departure > max(2 * own.departure, FIRST_DEPARTURE * (own.high - own.low))
            # It fades, so that a level which swings in and out of the range is one surprise.
            own.departure = departure if far else own.departure * (1 - 1 / FITTED_ROWS)
            found |= (far or not abs(error) <= own.limit) and not own.ignored
    return found
