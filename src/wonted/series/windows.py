"""Moving means and maxima along the rows of [channels, rows] arrays.

`stretches` are the half-open rows [n, 2] that are unbroken in time. No mean reaches out of one.
"""

import numpy as np
from numba import njit

from wonted.arrays import Bools, Floats, Ints


@njit(cache=True, nogil=True, error_model="numpy")
def trailing_mean(values: Floats, stretches: Ints, rows: int) -> Floats:
    """The mean of each row and those before it: `rows` in all, or as many as there are."""
    means = np.zeros_like(values)
    for channel in range(len(values)):
        for start, stop in stretches:
            x, mean, total = values[channel, start:stop], means[channel, start:stop], 0.0
            for row in range(len(x)):
                total += x[row]
                if row >= rows:
                    total -= x[row - rows]
                mean[row] = total / min(row + 1, rows)
    return means


@njit(cache=True, nogil=True, error_model="numpy")
def sustained(values: Floats, known: Bools, stretches: Ints, rows: int, most: Floats) -> Floats:
    """The smaller of the means of the `rows` that end at a row and of those that begin at it.

    It is 0 where they differ in sign. So a shift shows in its own rows and in no others, however
    long the window. Values count up to `most` [channels], so one spike makes no shift. A mean of
    fewer known rows is shrunk to the standard error of a full one.
    """
    result = np.zeros_like(values)
    weights = 1 / np.sqrt(rows * np.maximum(np.arange(rows + 1), 1))
    # Running sums, padded so that no window needs a test for the ends.
    sums = np.zeros(values.shape[1] + 2 * rows)
    counts = np.zeros(len(sums), np.uint32)
    for channel in range(len(values)):
        bound = most[channel]
        for start, stop in stretches:
            x, seen = values[channel, start:stop], known[channel, start:stop]
            total, count = 0.0, 0
            later_sums, later_counts = sums[rows:], counts[rows:]
            for row in range(len(x)):
                total += min(max(x[row], -bound), bound) * seen[row]
                count += seen[row]
                later_sums[row], later_counts[row] = total, count
            later_sums[len(x) : len(x) + rows] = total
            later_counts[len(x) : len(x) + rows] = count
            before_sums, before_counts = sums[rows - 1 :], counts[rows - 1 :]
            last_sums, last_counts = sums[2 * rows - 1 :], counts[2 * rows - 1 :]
            out = result[channel, start:stop]
            for row in range(len(x)):
                back = (later_sums[row] - sums[row]) * weights[later_counts[row] - counts[row]]
                ahead = last_sums[row] - before_sums[row]
                ahead *= weights[last_counts[row] - before_counts[row]]
                out[row] = max(min(back, ahead), 0) + min(max(back, ahead), 0)
    return result


def count_near(marked: Bools, before: int, after: int) -> Ints:
    """How many cells are marked from `before` rows earlier to `after` rows later."""
    padded = np.pad(marked, [(0, 0)] * (marked.ndim - 1) + [(before + 1, after)])
    counts = padded.cumsum(axis=-1, dtype=np.int32)
    return counts[..., before + after + 1 :] - counts[..., : marked.shape[-1]]


def ages(stretches: Ints, rows: int) -> Ints:
    """How many rows of its stretch precede each row; -1 outside any."""
    result = np.full(rows, -1)
    lengths = stretches[:, 1] - stretches[:, 0]
    within = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    result[within + np.repeat(stretches[:, 0], lengths)] = within
    return result


def mean_where(values: Floats, seen: Bools) -> Floats:
    """The mean of each row of cells over those that are `seen`; 0 where none is."""
    return (values * seen).sum(axis=-1) / np.maximum(seen.sum(axis=-1), 1)
