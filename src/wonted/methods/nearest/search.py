"""Distances from windows to their nearest reference windows.

One kernel forms the distances and keeps the three smallest while they are still in the
first-level cache. It subtracts before it squares, so a distance near zero keeps its precision and
does not depend on what else is in the batch, as it would in a float32 matrix product.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from wonted.arrays import Floats, Ints

NEIGHBOURS = 3
# Features are summed eight at a time, which the compiler unrolls; every view has a multiple of it.
UNROLL = 8
# Queries that meet each reference together: 32 features of each fill 32 KB of cache.
LANES = 256
FAR = np.float32(1e30)


class References(NamedTuple):
    """The windows that others are compared with, in one view."""

    points: Floats
    """[references, features]."""
    rows: Ints
    """Where each starts."""
    radii: Floats
    """A reference is a ball, and the distance to it is along a tangent: 0 from inside."""
    looseness: Floats
    """What the distance to each is divided by."""

    @classmethod
    def at(
        cls, points: Floats, rows: Ints, radii: Floats | float = 0, looseness: Floats | float = 1
    ) -> "References":
        each = (np.full(len(points), value, np.float32) for value in (radii, looseness))
        return cls(points, rows, *each)

    def distances(self, queries: Floats, rows: Ints, apart: int) -> Floats:
        """The mean distance from each query [n, features] to its three nearest references.

        One that starts fewer than `apart` rows from the query's row is passed over.
        """
        return _distances(queries, rows, *self, apart)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _distances(
    queries: Floats,
    query_rows: Ints,
    references: Floats,
    reference_rows: Ints,
    radii: Floats,
    looseness: Floats,
    apart: int,
) -> Floats:
    count, features = queries.shape
    distances = np.empty(count, np.float32)
    block = np.empty((features, LANES), np.float32)
    squares = np.empty(LANES, np.float32)
    best = np.empty((NEIGHBOURS, LANES), np.float32)
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for lane in range(lanes):
            for feature in range(features):
                block[feature, lane] = queries[first + lane, feature]
        rows = query_rows[first : first + lanes]
        earliest, latest = rows.min() - apart, rows.max() + apart
        best[:] = FAR
        for which in range(len(references)):
            squares[:] = -radii[which] * radii[which]
            if apart and earliest < reference_rows[which] < latest:
                for lane in range(lanes):
                    squares[lane] += FAR * (abs(rows[lane] - reference_rows[which]) < apart)
            for part in range(0, features, UNROLL):
                _add_squares(squares, block[part:], references[which, part:], lanes)
            _keep_smallest(best, squares, np.float32(1) / looseness[which] ** 2, lanes)
        for lane in range(lanes):
            total = np.float32(0)
            for neighbour in range(NEIGHBOURS):
                total += np.sqrt(max(best[neighbour, lane], np.float32(0)))
            distances[first + lane] = total / NEIGHBOURS
    return distances


@njit(inline="always")
def _add_squares(squares: Floats, block: Floats, reference: Floats, lanes: int) -> None:
    # Read into registers first: the compiler cannot know that `squares` leaves them unchanged.
    r = reference
    point = r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7]
    for lane in range(lanes):
        total = squares[lane]
        for feature in range(UNROLL):
            step = block[feature, lane] - point[feature]
            total += step * step
        squares[lane] = total


@njit(inline="always")
def _keep_smallest(best: Floats, squares: Floats, weight: float, lanes: int) -> None:
    for lane in range(lanes):
        one, two, three, new = best[0, lane], best[1, lane], best[2, lane], weight * squares[lane]
        best[0, lane] = min(one, new)
        best[1, lane] = min(two, max(one, new))
        best[2, lane] = min(three, max(two, new))
