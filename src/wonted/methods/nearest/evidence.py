"""From the distances of one channel's windows to the scores of its rows.

Every term is at least 0, and in units of the held-out windows' spread. The constants were chosen
on TSB-AD's tuning files and on SKAB; docs/series.md says what each term is for.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from wonted.arrays import Floats, Ints, rolling_max, rolling_min

# Level, texture, shape and steps. The first two have long tails on normal rows, so they weigh less.
VIEW_WEIGHTS = np.array([0.5, 0.3, 1.2, 1.2], np.float32)
# An excess counts from here, or chance in the many views and sizes would add up.
DEAD_BAND = 0.75
# Evidence past this grows as its square root, so that one window size cannot outvote the rest.
DAMPED_FROM = 100.0

# Chance makes short excursions and a fault lasts: evidence that holds for this many rows either
# side adds up to LASTING_MOST, and half of that when it is LASTING_HALF.
LASTING_ROWS = 75
LASTING_MOST = 8
LASTING_HALF = 6


@dataclass(frozen=True)
class Curve:
    """One channel's windows of one size."""

    size: int
    starts: Ints
    excess: Floats
    """[views, windows]: each distance, in held-out spreads above the held-out mean."""


def reach(sizes: Sequence[int]) -> int:
    """The rows either side of a row that its score depends on."""
    return max(2 * LASTING_ROWS + sizes[0], sizes[-1])


def row_scores(curves: Sequence[Curve], rows: int, sizes: Sequence[int]) -> Floats:
    """Each row's statistic from all `sizes`. One that is longer than the segment adds nothing."""
    evidence = [_by_row(c.excess, c.starts, c.size, rows, VIEW_WEIGHTS) for c in curves]
    steady = rolling_min(evidence[0], LASTING_ROWS, LASTING_ROWS)
    lasting = rolling_max(steady, LASTING_ROWS, LASTING_ROWS)
    mean = np.sum(evidence, axis=0) / np.float32(len(sizes))
    return mean + LASTING_MOST * lasting / (lasting + LASTING_HALF)


@njit(cache=True, nogil=True, error_model="numpy")
def _by_row(excess: Floats, starts: Ints, size: int, rows: int, weights: Floats) -> Floats:
    """Each row's mean excess over the windows that cover it, past DEAD_BAND, summed over views."""
    views, windows = excess.shape
    evidence = np.zeros(rows, np.float32)
    # Rows [row, stop) are covered by exactly the windows [first, last).
    row = first = last = 0
    while first < windows:
        while last < windows and starts[last] <= row:
            last += 1
        stop = starts[first] + size
        if last < windows:
            stop = min(stop, starts[last])
        total = 0.0
        for view in range(views):
            summed = 0.0
            for window in range(first, last):
                summed += excess[view, window]
            total += weights[view] * max(summed / max(last - first, 1) - DEAD_BAND, 0.0)
        damped = 2 * total / (1 + np.sqrt(1 + 2 * total / DAMPED_FROM))
        for covered in range(row, stop):
            evidence[covered] = damped
        row = stop
        while first < windows and starts[first] + size <= row:
            first += 1
    return evidence
