"""Wild cells that are the logger's doing and not the machine's."""

from dataclasses import replace

import numpy as np

from wonted.arrays import Bools, Floats, Ints, runs, where
from wonted.reading.series import Series

# A wild value lies this many times the width of its channel's bulk outside it. The bulk leaves out
# this share at either end.
WILD, BULK = 10, 0.05
# What comes this often is how the channel behaves: like clockwork, if its pauses vary by less
# than this share.
RECURS, REGULAR = 3, 0.05
MOST_LONE_CELLS = 8
# Bounds how far ahead a stream must look to tell a drop-out from a stop.
LONGEST_DROPOUT = 256


def glitches(values: Floats) -> Bools:
    """A lesson's wild values that mark a bad reading, as -9999 does, or are a few lone cells.

    What comes like clockwork, or lasts and varies as a standby pump's current does, is no glitch.
    """
    known = values[~np.isnan(values)]
    low, high = np.quantile(known, [BULK, 1 - BULK], method="nearest") if len(known) else (0, 0)
    with np.errstate(over="ignore"):
        far = WILD * (high - low)
        wild = (np.abs(values - np.clip(values, low, high)) > far) & (low < high)
    visits = runs(wild)
    pauses = np.diff(visits[:, 0])
    marks, counts = np.unique(values[wild], return_counts=True)
    # No real pulse is one cell of the very same value each time, and that far out.
    marked = len(counts) == 1 and counts[0] == len(visits) and abs(marks[0] - low) > WILD * far
    if not marked and len(visits) >= RECURS and pauses.std() < REGULAR * pauses.mean():
        return wild & False
    if wild.sum() == len(visits) <= MOST_LONE_CELLS:
        return wild
    # A mark is one value again and again, where a real level has neighbours.
    return np.isin(values, marks[counts > max(wild.sum() / MOST_LONE_CELLS, 1)])


def longest_dropout(values: Floats) -> int:
    """Up to how many rows zeros are missing data, where a lesson has wild ones that recur."""
    zeros = runs(values == 0)
    if len(zeros) < RECURS or not glitches(values)[zeros[0, 0]]:
        return 0
    return min(2 * int(np.diff(zeros).max()), LONGEST_DROPOUT)


def without_dropouts(series: Series, longest: Ints) -> Series:
    """With holes for the zeros of a drop-out, in every channel that reads zero during it."""
    if not longest.any():
        return series
    zero, dropped = series.values == 0, np.zeros(len(series), bool)
    for c in where(longest):
        lengths = np.diff(runs(zero[:, c])).ravel()
        dropped[zero[:, c]] |= np.repeat(lengths <= longest[c], lengths)
    return replace(series, values=np.where(zero & dropped[:, None], np.nan, series.values))
