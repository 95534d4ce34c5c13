"""The three views of a window: its level, its shape, and the shape of its steps."""

import numpy as np
from numba import njit

from wonted.arrays import Floats, Ints

LEVEL_FEATURES = 8
EXTREMES = [2, 3, 4, 7]  # the minimum, the maximum, the range and the largest step
SHAPE_FEATURES = 32
# In units of the channel's taught spread. A window flatter than this has no shape to magnify.
FLAT = 1e-3


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def describe(channel: Floats, starts: Ints, size: int) -> tuple[Floats, Floats, Floats]:
    """Each view [windows, features] of the windows of `size` rows that begin at `starts`.

    Level: the mean, spread, minimum, maximum and range, and the root mean square, mean and
    maximum of the absolute steps. Shape: the z-normalised window, averaged down to at most 32
    values. Steps: the same for the differences between neighbouring rows.
    """
    points = min(size, SHAPE_FEATURES)
    pool = size // points
    level = np.empty((len(starts), LEVEL_FEATURES), np.float32)
    shape = np.empty((len(starts), points), np.float32)
    steps = np.empty((len(starts), points), np.float32)
    for index, start in enumerate(starts):
        window = channel[start : start + size]
        total, low, high = np.float32(0), window[0], window[0]
        for row in range(size):
            total += window[row]
            low, high = min(low, window[row]), max(high, window[row])
        mean = total / np.float32(size)
        variance = np.float32(0)
        for row in range(size):
            variance += (window[row] - mean) ** 2
        spread = np.sqrt(variance / np.float32(size))
        squares, travel, leap = np.float32(0), np.float32(0), np.float32(0)
        for row in range(size - 1):
            step = abs(window[row + 1] - window[row])
            squares, travel, leap = squares + step * step, travel + step, max(leap, step)
        jitter = np.sqrt(squares / np.float32(size - 1))

        level[index, 0], level[index, 1] = mean, spread
        level[index, 2], level[index, 3], level[index, 4] = low, high, high - low
        level[index, 5], level[index, 6] = jitter, travel / np.float32(size - 1)
        level[index, 7] = leap

        unit = np.float32(1 / (pool * np.sqrt(points)))
        shape_gain = unit / (spread + np.float32(FLAT))
        steps_gain = unit / (jitter + np.float32(FLAT))
        previous = window[0]
        for point in range(points):
            pooled = latest = np.float32(0)
            for row in range(pool):
                latest = window[np.uint64(point * pool + row)]
                pooled += latest - mean
            shape[index, point] = pooled * shape_gain
            steps[index, point] = (latest - previous) * steps_gain
            previous = latest
    return level, shape, steps
