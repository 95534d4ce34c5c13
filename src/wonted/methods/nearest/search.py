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
# Lanes in the widest register. A part of one would be worked through singly.
VECTOR = 16
# The kernel works in lines of LANES numbers. Each part of the features has a line for the squares
# summed before it, and one for each feature; the three smallest distances follow the last part.
# In one array, at fixed offsets, the compiler can see that they do not overlap.
PART = 1 + UNROLL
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
    parts = features // UNROLL
    last, best = (parts - 1) * PART, parts * PART
    distances = np.empty(count, np.float32)
    work = np.zeros((best + NEIGHBOURS) * LANES, np.float32)
    for first in range(0, count, LANES):
        rows = query_rows[first : first + LANES]
        lanes = -(-len(rows) // VECTOR) * VECTOR
        for feature in range(features):
            for lane in range(len(rows)):
                work[_at(1 + feature + feature // UNROLL, lane)] = queries[first + lane, feature]
        earliest, latest = rows.min() - apart, rows.max() + apart
        work[best * LANES :] = FAR
        for which in range(len(references)):
            near = apart > 0 and earliest < reference_rows[which] < latest
            if near:
                for lane in range(len(rows)):
                    work[lane] = FAR * (abs(rows[lane] - reference_rows[which]) < apart)
            for part in range(parts - 1):
                point = _point(references, which, part)
                for lane in range(lanes):
                    work[_at((part + 1) * PART, lane)] = _summed(work, part * PART, lane, point)
            point = _point(references, which, parts - 1)
            inside, weight = radii[which] ** 2, np.float32(1) / looseness[which] ** 2
            for lane in range(lanes):
                new = weight * (_summed(work, last, lane, point) - inside)
                one, two, three = _at(best, lane), _at(best + 1, lane), _at(best + 2, lane)
                work[three] = min(work[three], max(work[two], new))
                work[two] = min(work[two], max(work[one], new))
                work[one] = min(work[one], new)
            if near:
                work[:LANES] = 0
        for lane in range(len(rows)):
            total = np.float32(0)
            for line in range(best, best + NEIGHBOURS):
                total += np.sqrt(max(work[_at(line, lane)], np.float32(0)))
            distances[first + lane] = total / NEIGHBOURS
    return distances


@njit(inline="always")
def _point(references: Floats, which: int, part: int) -> tuple[float, ...]:
    """Read into registers: the compiler cannot know that writing sums leaves them unchanged."""
    r = references[which, part * UNROLL :]
    return r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7]


@njit(inline="always")
def _summed(work: Floats, line: int, lane: int, point: tuple[float, ...]) -> float:
    total: float = work[_at(line, lane)]
    for feature in range(UNROLL):
        step = work[_at(line + 1 + feature, lane)] - point[feature]
        total += step * step
    return total


@njit(inline="always")
def _at(line: int, lane: int) -> np.uint64:
    """Unsigned, or each access would test for a negative index."""
    return np.uint64(line * LANES + lane)
