"""Where windows lie, and the mean of those that cover each row.

`segments` are the half-open rows [n, 2] that are unbroken in time. No window reaches out of one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from wonted.arrays import Floats, Ints


def window_starts(segments: Ints, size: int, stride: int = 1) -> Ints:
    """In each segment, a window every stride, and one that ends on its last row if those do not."""
    first, last = (segments[segments[:, 1] - segments[:, 0] >= size] - np.array([0, size])).T
    counts = -(-(last - first) // stride) + 1
    steps = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return np.minimum(first.repeat(counts) + stride * steps, last.repeat(counts))


def row_means(values: Floats, starts: Ints, size: int, rows: int) -> Floats:
    """Each row's mean [..., rows] of the values [..., windows] that cover it, or NaN for none."""
    cover = Cover.of(starts, size, rows)
    return cover.by_row(cover.means(values))


@dataclass(frozen=True, eq=False)
class Cover:
    """All rows, in runs that lie in the same windows: those from `first` and before `stop`."""

    lengths: Ints
    first: Ints
    stop: Ints

    @classmethod
    def of(cls, starts: Ints, size: int, rows: int) -> Self:
        """For windows of `size` rows, whose `starts` are in order."""
        return cls(*_runs(starts, size, rows))

    def means(self, values: Floats) -> Floats:
        """Float32 [..., runs] from values [..., windows]. NaN where there is no window."""
        *leading, windows = values.shape
        flat = np.ascontiguousarray(values, np.float32).reshape(int(np.prod(leading)), windows)
        return _means(flat, self.first, self.stop).reshape(*leading, -1)

    def by_row(self, runs: Floats) -> Floats:
        return runs.repeat(self.lengths, axis=-1)


@njit(cache=True, nogil=True)
def _runs(starts: Ints, size: int, rows: int) -> tuple[Ints, Ints, Ints]:
    runs = np.empty((3, 2 * len(starts) + 1), np.int64)
    count = row = first = stop = 0
    while row < rows:
        while stop < len(starts) and starts[stop] <= row:
            stop += 1
        while first < stop and starts[first] + size <= row:
            first += 1
        end = starts[stop] if stop < len(starts) else rows
        if first < stop:
            end = min(end, starts[first] + size)
        runs[0, count], runs[1, count], runs[2, count] = end - row, first, stop
        count, row = count + 1, end
    return runs[0, :count], runs[1, :count], runs[2, :count]


@njit(cache=True, nogil=True, error_model="numpy")
def _means(values: Floats, first: Ints, stop: Ints) -> Floats:
    """Each is summed afresh, so that its bits do not depend on how the rows were chunked."""
    means = np.empty((len(values), len(first)), np.float32)
    for series in range(len(values)):
        for run in range(len(first)):
            total = np.float32(0)
            for window in range(np.uint64(first[run]), np.uint64(stop[run])):
                total += values[series, window]
            means[series, run] = total / np.float32(stop[run] - first[run])
    return means
