"""The four views of a window, and the units in which they are compared.

The views are its level, its texture, its shape, and the shape of its steps.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from wonted.arrays import Floats, Ints
from wonted.methods.simd import LANES, Vector, absolute, filled, load, maximum, minimum, sqrt, store

LEVEL_FEATURES = TEXTURE_FEATURES = 8
EXTREMES = [2, 3, 4, 7]  # the minimum, the maximum, the range and the largest step
# Twice as many found no more on TSB-AD's tuning files, and half as many found less.
SHAPE_FEATURES = 16
# In standard deviations of the channel. A window flatter than this has no shape to magnify.
FLAT = np.float32(1e-3)
# A level feature that hardly varied counts as if it varied this share as much as the liveliest.
LEVEL_FLOOR = 0.1
# Movement under this share of the taught mean is as good as none.
TEXTURE_FLOOR = 0.1
# The least variance of any mix of the texture's logarithms: about 4% either way.
TEXTURE_RIDGE = 0.002


class Views(NamedTuple):
    """Each is [channels, features, windows]."""

    level: Floats
    """The mean, standard deviation, minimum, maximum and range, and the root mean square, mean and
    maximum of the absolute steps."""
    texture: Floats
    """How much it moves at each pace: the standard deviation, the root mean square and mean of the
    absolute steps and of their changes, and the root mean square difference at three lags."""
    shape: Floats
    """The z-normalised window, averaged down to at most SHAPE_FEATURES values."""
    steps: Floats
    """The same for the differences between neighbouring rows."""

    @classmethod
    def of(cls, channels: Floats, starts: Ints, size: int) -> Self:
        """The views of the windows of `size` rows that begin at `starts` in [channels, rows]."""
        return cls(*(view[..., : len(starts)] for view in _describe(channels, starts, size)))


@dataclass(frozen=True)
class Metric:
    """The units of each channel's views."""

    gain: Floats
    """[channels, level features]: what brings each to a common standard deviation."""
    floor: Floats
    """[channels, texture features]: added before the logarithm."""
    whitening: Floats
    """[channels, texture features, texture features]. It also takes out what they share, the
    amplitude, which leaves how rough or smooth a window is."""

    @classmethod
    def learn(cls, references: Views, quantum: Floats) -> Self:
        deviation = references.level.std(axis=2)
        # Every long window of a count may have the same maximum, and yet one more is no surprise.
        deviation[:, EXTREMES] = np.maximum(deviation[:, EXTREMES], quantum[:, None])
        gain = 1 / np.maximum(deviation, LEVEL_FLOOR * deviation.max(axis=1, keepdims=True) + FLAT)

        floor = TEXTURE_FLOOR * references.texture.mean(axis=2) + FLAT
        identity = np.eye(TEXTURE_FEATURES)
        centring = identity - 1 / TEXTURE_FEATURES
        logs = centring @ np.log(references.texture + floor[..., None])
        logs -= logs.mean(axis=2, keepdims=True)
        covariance = logs @ logs.mT / (logs.shape[2] - 1)
        whitening = np.linalg.cholesky(np.linalg.inv(covariance + TEXTURE_RIDGE * identity))
        return cls(gain, floor, (centring @ whitening).astype(np.float32))

    def __call__(self, views: Views) -> Views:
        texture = _mixed(np.log(views.texture + self.floor[..., None]), self.whitening)
        return views._replace(level=views.level * self.gain[..., None], texture=texture)


@njit(cache=True, nogil=True, error_model="numpy")
def _describe(channels: Floats, starts: Ints, size: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Each lane holds a window. The last is repeated, so that no lane is empty."""
    points, count = min(size, SHAPE_FEATURES), -(-len(starts) // LANES) * LANES
    pool = size // points
    level = np.empty((len(channels), LEVEL_FEATURES, count), np.float32)
    texture = np.empty((len(channels), TEXTURE_FEATURES, count), np.float32)
    shape = np.empty((len(channels), points, count), np.float32)
    steps = np.empty((len(channels), points, count), np.float32)
    window = np.empty((size, LANES), np.float32)
    for c in range(len(channels)):
        for first in range(0, count, LANES):
            for lane in range(LANES):
                start = starts[min(first + lane, len(starts) - 1)]
                for row in range(size):
                    window[row, lane] = channels[c, np.uint64(start + row)]

            total = low = high = _row(window, 0)
            for row in range(1, size):
                value = _row(window, row)
                total, low, high = total + value, minimum(low, value), maximum(high, value)
            mean, squares = total / filled(size), filled(0)
            for row in range(size):
                centred = _row(window, row) - mean
                squares = squares + centred * centred
            deviation = sqrt(squares / filled(size))
            jitter, travel, leap = _differences(window, 1)
            levels = mean, deviation, low, high, high - low, jitter, travel, leap
            for k in range(LEVEL_FEATURES):
                _put(level, c, k, first, levels[k])

            lags = int(size**0.25), int(size**0.5), min(int(size**0.75), size // 2)
            paces = (deviation, jitter, travel, *_bends(window))
            for k in range(len(paces)):
                _put(texture, c, k, first, paces[k])
            for k in range(len(lags)):
                _put(texture, c, len(paces) + k, first, _differences(window, lags[k])[0])

            unit = filled(1 / (pool * np.sqrt(points)))
            shape_gain = unit / (deviation + filled(FLAT))
            steps_gain = unit / (jitter + filled(FLAT))
            previous = _row(window, 0)
            for point in range(points):
                pooled = filled(0)
                for row in range(point * pool, (point + 1) * pool):
                    pooled = pooled + (_row(window, row) - mean)
                latest = _row(window, (point + 1) * pool - 1)
                _put(shape, c, point, first, pooled * shape_gain)
                _put(steps, c, point, first, (latest - previous) * steps_gain)
                previous = latest
    return level, texture, shape, steps


@njit(forceinline=True)
def _row(window: Floats, row: int) -> Vector:
    return load(window, row * LANES)


@njit(forceinline=True)
def _put(view: Floats, channel: int, feature: int, first: int, values: Vector) -> None:
    store(view, (channel * view.shape[1] + feature) * view.shape[2] + first, values)


@njit(forceinline=True)
def _differences(window: Floats, lag: int) -> tuple[Vector, Vector, Vector]:
    """The root mean square, mean and maximum of the absolute differences at a lag."""
    squares = total = most = filled(0)
    for row in range(lag, len(window)):
        step = absolute(_row(window, row) - _row(window, row - lag))
        squares, total, most = squares + step * step, total + step, maximum(most, step)
    count = filled(len(window) - lag)
    return sqrt(squares / count), total / count, most


@njit(forceinline=True)
def _bends(window: Floats) -> tuple[Vector, Vector]:
    """The root mean square and mean of the absolute second differences."""
    squares = total = filled(0)
    for row in range(2, len(window)):
        middle = _row(window, row - 1)
        bend = absolute((_row(window, row) - middle) - (middle - _row(window, row - 2)))
        squares, total = squares + bend * bend, total + bend
    count = filled(len(window) - 2)
    return sqrt(squares / count), total / count


@njit(cache=True, nogil=True)
def _mixed(features: Floats, matrices: Floats) -> Floats:
    """`matrices.mT @ features`, with the same bits for a window in any batch."""
    result = np.empty_like(features)
    for c in range(len(features)):
        for column in range(TEXTURE_FEATURES):
            for window in range(features.shape[2]):
                total = np.float32(0)
                for k in range(TEXTURE_FEATURES):
                    total += features[c, k, window] * matrices[c, k, column]
                result[c, column, window] = total
    return result
