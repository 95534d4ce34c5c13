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
def sustained(values: Floats, known: Bools, stretches: Ints, spans: Ints, out: Floats) -> None:
    """For each span, the smaller of the means of the rows that end at a row and that begin at it.

    It is 0 where they differ in sign. So a shift shows in its own rows and in no others, however
    long the span. A median of five rows comes first, so that a spike makes no shift, and rows that
    are not `known` or lie beyond the stretch count as 0. `out` is [spans, channels, rows].
    """
    longest = spans.max()
    padded = np.zeros(values.shape[1] + 4, values.dtype)
    sums = np.zeros(values.shape[1] + 2 * longest)
    for channel in range(len(values)):
        for start, stop in stretches:
            count, seen = stop - start, known[channel, start:stop]
            padded[2 : count + 2], padded[count + 2 : count + 4] = values[channel, start:stop], 0
            total, later = 0.0, sums[longest:]
            for row in range(count):
                a, b, c, d = padded[row], padded[row + 1], padded[row + 3], padded[row + 4]
                low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
                total += max(min(low, high), min(max(low, high), padded[row + 2])) * seen[row]
                later[row] = total
            later[count : count + longest] = total
            for index, span in enumerate(spans):
                first, before = sums[longest - span :], sums[longest - 1 :]
                last, result = sums[longest + span - 1 :], out[index, channel, start:stop]
                for row in range(count):
                    back, ahead = later[row] - first[row], last[row] - before[row]
                    result[row] = (max(min(back, ahead), 0) + min(max(back, ahead), 0)) / span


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
