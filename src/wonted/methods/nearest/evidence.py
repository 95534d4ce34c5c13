"""From the distances of windows to the scores of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from wonted.arrays import Floats, Ints, highest, lowest

WEIGHTS = np.array([0.7, 1, 1], np.float32)
SPIKE_WEIGHT = 2
DAMPING = 100.0
WIDEN = 6
LASTING = 64
LASTING_WEIGHT = 1.6
FINE = 2
LCAP = 6
QUIET = 6.0
G_A, G_R = 3.0, 0.1


@dataclass(frozen=True)
class Curve:
    """One channel's windows of one size."""

    size: int
    starts: Ints
    excess: Floats
    """[views, windows]: each distance in held-out spreads above the held-out mean."""


def combine(curves: Sequence[Curve], errors: Floats, sizes: int, gate=True) -> Floats:
    spikes = SPIKE_WEIGHT * np.maximum(errors - 1, 0)
    evidence = [_by_row(c.excess, c.starts, c.size, len(errors), WEIGHTS, DAMPING) for c in curves]
    lasting = highest(lowest(highest(evidence[0], WIDEN, WIDEN), LASTING, LASTING), LASTING, LASTING)
    lasting = lasting / (1 + lasting / np.float32(LCAP))
    scores = highest(sum(evidence) / np.float32(sizes) + spikes, WIDEN, WIDEN) + np.float32(LASTING_WEIGHT) * lasting
    if not gate:
        return scores
    fine = highest(sum(evidence[:FINE]) / np.float32(FINE) + spikes, WIDEN, WIDEN)
    peak = highest(fine, curves[-1].size, curves[-1].size)
    needed = np.minimum(G_R * peak - G_A, QUIET)
    own = np.clip(fine - needed + 1, 0, 1) * np.clip((scores - QUIET) * 4 + 1, 0, 1)
    calm = np.where(scores < QUIET / 2, scores, QUIET - QUIET**2 / 4 / np.maximum(scores, 1))
    return calm + own * (scores - calm)


@njit(cache=True, nogil=True, error_model="numpy")
def _by_row(
    excess: Floats, starts: Ints, size: int, rows: int, weights: Floats, damping: float
) -> Floats:
    """Each row's mean excess over the windows that cover it: at least 0, summed over views."""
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
            total += weights[view] * max(summed, 0.0)
        total /= max(last - first, 1)
        damped = 2 * total / (1 + np.sqrt(1 + 2 * total / damping))
        for covered in range(row, stop):
            evidence[covered] = damped
        row = stop
        while first < windows and starts[first] + size <= row:
            first += 1
    return evidence
