"""Distances from windows to their nearest reference windows.

One kernel forms the distances and keeps the three smallest while they are still in registers. It
subtracts before it squares, so a distance near zero keeps its precision and does not depend on
what else is in the batch, as it would in a float32 matrix product.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from wonted.arrays import Floats, Ints
from wonted.methods.simd import LANES, Vector, filled, load, store, where_less

NEIGHBOURS = 3
# References that meet a vector of queries together, so that it is loaded once for all four.
GROUP = 4
FAR = np.float32(1e30)


class References(NamedTuple):
    """The windows that others are compared with, in one view. They come in whole groups."""

    points: Floats
    """[references, features]."""
    rows: Floats
    """Where each starts."""
    weights: Floats
    """What the squared distance to each is multiplied by."""

    @classmethod
    def at(cls, points: Floats, rows: Ints, scaling: Floats | float = 1) -> "References":
        """The distance to each is divided by its local `scaling`."""
        count, whole = len(points), -(-len(points) // GROUP) * GROUP
        padded = cls(
            np.full((whole, points.shape[1]), np.sqrt(FAR) / 8, np.float32),
            np.zeros(whole, np.float32),
            np.ones(whole, np.float32),
        )
        padded.points[:count], padded.rows[:count] = points, rows
        padded.weights[:count] = 1 / np.square(scaling)
        return padded

    def distances(self, queries: Floats, rows: Ints, apart: int) -> Floats:
        """The mean distance from each query [n, features] to its three nearest references.

        One that starts fewer than `apart` rows from the query's row is passed over.
        """
        return _distances(queries, rows, *self, np.float32(apart))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _distances(
    queries: Floats, query_rows: Ints, points: Floats, rows: Floats, weights: Floats, apart: float
) -> Floats:
    features = queries.shape[1]
    distances = np.empty(len(queries), np.float32)
    lanes = np.zeros((features + 1, LANES), np.float32)  # the queries' features, and their rows
    nearest = np.empty((NEIGHBOURS, LANES), np.float32)
    for first in range(0, len(queries), LANES):
        count = min(LANES, len(queries) - first)
        for lane in range(count):
            lanes[features, lane] = query_rows[first + lane]
            for feature in range(features):
                lanes[feature, lane] = queries[first + lane, feature]
        best: tuple[Vector, ...] = filled(FAR), filled(FAR), filled(FAR)
        for at in range(0, len(points), GROUP):
            a = b = c = d = filled(0)
            for feature in range(features):
                value = load(lanes, feature * LANES)
                a = a + _square(value - filled(points[at, feature]))
                b = b + _square(value - filled(points[at + 1, feature]))
                c = c + _square(value - filled(points[at + 2, feature]))
                d = d + _square(value - filled(points[at + 3, feature]))
            own = load(lanes, features * LANES)
            best = _kept(best, a * filled(weights[at]), own, rows[at], apart)
            best = _kept(best, b * filled(weights[at + 1]), own, rows[at + 1], apart)
            best = _kept(best, c * filled(weights[at + 2]), own, rows[at + 2], apart)
            best = _kept(best, d * filled(weights[at + 3]), own, rows[at + 3], apart)
        for rank in range(NEIGHBOURS):
            store(nearest, rank * LANES, best[rank])
        for lane in range(count):
            total = (
                np.sqrt(nearest[0, lane]) + np.sqrt(nearest[1, lane]) + np.sqrt(nearest[2, lane])
            )
            distances[first + lane] = total / np.float32(NEIGHBOURS)
    return distances


@njit(inline="always")
def _square(step: Vector) -> Vector:
    return step * step


@njit(inline="always")
def _kept(
    best: tuple[Vector, ...], new: Vector, rows: Vector, row: float, apart: float
) -> tuple[Vector, ...]:
    """The three smallest of `best` and `new`, in order. A reference too near in time is FAR."""
    if apart:
        new = where_less(_square(rows - filled(row)), filled(apart * apart), filled(FAR), new)
    one, two, three = best
    second, third = where_less(new, one, one, new), where_less(new, two, two, new)
    return (
        where_less(new, one, new, one),
        where_less(second, two, second, two),
        where_less(third, three, third, three),
    )
