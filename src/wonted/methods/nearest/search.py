"""Distances from windows to their nearest reference windows.

One kernel forms the distances and keeps the three smallest while they are still in registers. It
subtracts before it squares, so a distance near zero keeps its precision and does not depend on
what else is in the batch, as it would in a float32 matrix product.
"""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from wonted.arrays import Floats, Ints
from wonted.methods import simd
from wonted.methods.simd import LANES, Vector, broadcast, filled, load, maximum, minimum, sqrt

NEIGHBOURS = 3
# References that meet a vector of windows together, so that it is loaded once for all four.
GROUP = 4
# Every view has a multiple of this many features, and the kernel takes so many in one go.
UNROLLED = 8
FAR = np.float32(1e30)


class References(NamedTuple):
    """The windows that others are compared with, in one view. They come in whole groups."""

    points: Floats
    """[channels, groups, features, GROUP]."""
    weights: Floats
    """[channels, references]: what the squared distance to each is multiplied by."""
    rows: Floats
    """Where each starts."""

    @classmethod
    def of(cls, view: Floats, rows: Ints, scaling: Floats | float = 1) -> Self:
        """From a view [channels, features, windows]. Distances are divided by a local `scaling`."""
        (channels, features, count), whole = view.shape, -(-len(rows) // GROUP) * GROUP
        points = np.full((channels, features, whole), np.sqrt(FAR) / 8, np.float32)
        weights = np.ones((channels, whole), np.float32)
        points[..., :count], weights[:, :count] = view, 1 / np.square(scaling)
        grouped = points.reshape(channels, features, -1, GROUP).transpose(0, 2, 1, 3)
        return cls(grouped.copy(), weights, np.resize(rows.astype(np.float32), whole))

    def distances(self, view: Floats, rows: Ints, apart: int) -> Floats:
        """The mean distance [channels, windows] from each window to its three nearest references.

        One that starts fewer than `apart` rows from the window's row is passed over.
        """
        return _distances(np.ascontiguousarray(view), rows, *self, np.float32(apart))


@njit(cache=True, nogil=True, error_model="numpy")
def _distances(
    view: Floats, window_rows: Ints, points: Floats, weights: Floats, rows: Floats, apart: float
) -> Floats:
    """Each lane holds a window."""
    channels, features, windows = view.shape
    distances = np.empty((channels, windows), np.float32)
    lanes = np.zeros((features + 2, LANES), np.float32)  # the features, the row and the result
    for channel in range(channels):
        own_points, own_weights = points[channel], weights[channel]
        for first in range(0, windows, LANES):
            count = min(LANES, windows - first)
            for feature in range(features):
                for lane in range(count):
                    lanes[feature, lane] = view[channel, feature, np.uint64(first + lane)]
            for lane in range(count):
                lanes[features, lane] = window_rows[first + lane]
            best = filled(FAR), filled(FAR), filled(FAR)
            for at in range(0, len(rows), GROUP):
                squares = _squares(lanes, features, own_points, at * features)
                for k in range(GROUP):
                    new = squares[k] * broadcast(own_weights, at + k)
                    if apart:
                        gap = load(lanes, features * LANES) - broadcast(rows, at + k)
                        new = simd.where_less(simd.absolute(gap), filled(apart), filled(FAR), new)
                    best = _smallest(best, new)
            mean = (sqrt(best[0]) + sqrt(best[1]) + sqrt(best[2])) / filled(NEIGHBOURS)
            simd.store(lanes, (features + 1) * LANES, mean)
            for lane in range(count):
                distances[channel, first + lane] = lanes[features + 1, lane]
    return distances


@njit(forceinline=True)
def _squares(lanes: Floats, features: int, points: Floats, at: int) -> tuple[Vector, ...]:
    """The squared distances to the group of references that begins `at` in `points`."""
    a = b = c = d = filled(0)
    for part in range(features // UNROLLED):
        for k in range(UNROLLED):
            feature = part * UNROLLED + k
            value, place = load(lanes, feature * LANES), at + feature * GROUP
            a = a + _square(value - broadcast(points, place))
            b = b + _square(value - broadcast(points, place + 1))
            c = c + _square(value - broadcast(points, place + 2))
            d = d + _square(value - broadcast(points, place + 3))
    return a, b, c, d


@njit(forceinline=True)
def _square(step: Vector) -> Vector:
    return step * step


@njit(forceinline=True)
def _smallest(best: tuple[Vector, ...], new: Vector) -> tuple[Vector, Vector, Vector]:
    """The three smallest of `best` and `new`, in order."""
    one, two, three = best
    return minimum(new, one), minimum(maximum(new, one), two), minimum(maximum(new, two), three)
