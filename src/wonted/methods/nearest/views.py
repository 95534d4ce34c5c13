"""The four views of a window: its level, its texture, its shape, and the shape of its steps."""

from typing import NamedTuple

import numpy as np
from numba import njit

from wonted.arrays import Floats, Ints

LEVEL_FEATURES = TEXTURE_FEATURES = 8
EXTREMES = [2, 3, 4, 7]  # the minimum, the maximum, the range and the largest step
SHAPE_FEATURES = 32
# In units of the channel's taught spread. A window flatter than this has no shape to magnify.
FLAT = np.float32(1e-3)


class Views(NamedTuple):
    """Each is [windows, features]."""

    level: Floats
    """The mean, spread, minimum, maximum and range, and the root mean square, mean and maximum
    of the absolute steps."""
    texture: Floats
    """How much it moves at each pace: the spread, the root mean square and mean of the absolute
    steps and of their changes, and the root mean square difference at three longer lags."""
    shape: Floats
    """The z-normalised window, averaged down to at most 32 values."""
    steps: Floats
    """The same for the differences between neighbouring rows."""


def describe(channel: Floats, starts: Ints, size: int) -> Views:
    """The views of the windows of `size` rows that begin at `starts`."""
    return Views(*_describe(channel, starts, size))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _describe(channel: Floats, starts: Ints, size: int) -> tuple[Floats, Floats, Floats, Floats]:
    points = min(size, SHAPE_FEATURES)
    pool = size // points
    paces = int(size**0.25), int(size**0.5), min(int(size**0.75), size // 2)
    level = np.empty((len(starts), LEVEL_FEATURES), np.float32)
    texture = np.empty((len(starts), TEXTURE_FEATURES), np.float32)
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

        squares, travel = np.float32(0), np.float32(0)
        for row in range(size - 2):
            bend = abs(window[row + 2] - 2 * window[row + 1] + window[row])
            squares, travel = squares + bend * bend, travel + bend
        texture[index, 0], texture[index, 1], texture[index, 2] = spread, jitter, level[index, 6]
        texture[index, 3] = np.sqrt(squares / np.float32(size - 2))
        texture[index, 4] = travel / np.float32(size - 2)
        for k in range(3):
            lag = paces[k]
            later = window[lag:]
            squares = np.float32(0)
            for row in range(size - lag):
                squares += (later[row] - window[row]) ** 2
            texture[index, 5 + k] = np.sqrt(squares / np.float32(size - lag))

        unit = np.float32(1 / (pool * np.sqrt(points)))
        shape_gain = unit / (spread + FLAT)
        steps_gain = unit / (jitter + FLAT)
        previous = window[0]
        for point in range(points):
            pooled = latest = np.float32(0)
            for row in range(pool):
                latest = window[np.uint64(point * pool + row)]
                pooled += latest - mean
            shape[index, point] = pooled * shape_gain
            steps[index, point] = (latest - previous) * steps_gain
            previous = latest
    return level, texture, shape, steps
