"""From the distances of windows to the scores of rows."""

import numpy as np
from numba import njit

from wonted.arrays import Floats, Ints


@njit(cache=True, nogil=True, error_model="numpy")
def add_evidence(
    scores: Floats, excess: Floats, starts: Ints, size: int, weights: Floats, focus: Floats
) -> None:
    """Add to each row's score the mean `excess` [views, windows] of the windows that cover it.

    Each view's mean counts with its weight, and never below 0. A window gives its full excess to
    its row of highest `focus` and less to the others in proportion, so that a long window does
    not smear a sharp fault over the healthy rows around it.
    """
    views, windows = excess.shape
    shares = np.empty((views, windows), np.float32)
    for window, start in enumerate(starts):
        sharpest = np.float32(0)
        for value in focus[start : start + size]:
            sharpest = max(sharpest, value)
        for view in range(views):
            shares[view, window] = excess[view, window] / sharpest

    # Rows [row, stop) are covered by exactly the windows [first, last).
    row = first = last = 0
    while first < windows:
        while last < windows and starts[last] <= row:
            last += 1
        stop = starts[first] + size
        if last < windows:
            stop = min(stop, starts[last])
        evidence = np.float32(0)
        for view in range(views):
            total = np.float32(0)
            for window in range(first, last):
                total += shares[view, window]
            evidence += weights[view] * max(total, np.float32(0))
        evidence /= np.float32(max(last - first, 1))
        for covered in range(row, stop):
            scores[covered] += evidence * focus[covered]
        row = stop
        while first < windows and starts[first] + size <= row:
            first += 1


@njit(cache=True, nogil=True)
def widened(scores: Floats, reach: int) -> Floats:
    """Each row's highest score within `reach` rows either side."""
    result = scores.copy()
    for shift in range(1, min(reach + 1, len(scores))):
        early, late = scores[:-shift], scores[shift:]
        before, after = result[:-shift], result[shift:]
        for row in range(len(early)):
            before[row] = max(before[row], late[row])
        for row in range(len(early)):
            after[row] = max(after[row], early[row])
    return result
