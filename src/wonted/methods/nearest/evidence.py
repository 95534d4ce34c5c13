"""From the distances of one channel's windows to the scores of its rows.

Every term is at least 0, and in units of the held-out windows' spread. The constants were chosen
on TSB-AD's tuning files and on SKAB; docs/series.md says what each term is for.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from wonted.arrays import Floats, Ints, highest, lowest

# Level, texture, shape and steps. The first two have long tails on normal rows, so they weigh less.
VIEW_WEIGHTS = np.array([0.5, 0.3, 1.2, 1.2], np.float32)
# An excess counts from here, or chance in the many views and sizes would add up.
DEAD_BAND = 0.75
# Evidence past this grows as its square root, so that one window size cannot outvote the rest.
DAMPED_FROM = 100.0
SPIKE_WEIGHT = 2
# A spike counts for at most this many times the shortest windows' evidence, so that one which a
# later lesson has shown to be normal counts for nothing.
SPIKE_BACKING = 2
# A score holds for this many rows either side, so that it does not flicker within a fault.
HELD_ROWS = 3
# Further out, a row that is within this factor of a nearby peak shares it: they are one event.
SHARED_ROWS = 40
SHARED_RATIO = 1.2

# Chance makes short excursions and a fault lasts: evidence that holds for this many rows either
# side adds up to LASTING_MOST, and half of that when it is LASTING_HALF.
LASTING_ROWS = 75
LASTING_MOST = 15
LASTING_HALF = 6

# The shortest sizes, which place a fault's edges, and the share of their nearby peak from which
# a row is part of the fault.
FINE_SIZES = 3
EDGE_SHARE = 0.15
# Under any threshold: see RESOLUTION.
QUIET = 6


@dataclass(frozen=True)
class Curve:
    """One channel's windows of one size."""

    size: int
    starts: Ints
    excess: Floats
    """[views, windows]: each distance, in held-out spreads above the held-out mean."""


def reach(sizes: Sequence[int]) -> int:
    """The rows either side of a row that its score depends on."""
    own = SHARED_ROWS + max(2 * LASTING_ROWS + sizes[0], sizes[-1])
    return HELD_ROWS + max(own, sizes[-1] + sizes[:FINE_SIZES][-1])


def row_scores(
    curves: Sequence[Curve], errors: Floats, sizes: Sequence[int]
) -> tuple[Floats, Floats]:
    """Each row's score from all `sizes`, and from the finest alone.

    `errors` are prediction errors in units of the spike limit. A size that has no curve, being
    longer than the segment, adds nothing.
    """
    evidence = [_by_row(c.excess, c.starts, c.size, len(errors), VIEW_WEIGHTS) for c in curves]
    spikes = np.clip(SPIKE_WEIGHT * (errors - 1), 0, SPIKE_BACKING * evidence[0])
    steady = lowest(_held(evidence[0]), LASTING_ROWS, LASTING_ROWS)
    lasting = highest(steady, LASTING_ROWS, LASTING_ROWS)
    scores = _held(spikes + sum(evidence) / np.float32(len(sizes)))
    fine = _held(spikes + sum(evidence[:FINE_SIZES]) / np.float32(FINE_SIZES))
    scores += LASTING_MOST * lasting / (lasting + LASTING_HALF)
    return np.minimum(highest(scores, SHARED_ROWS, SHARED_ROWS), SHARED_RATIO * scores), fine


def with_sharp_edges(scores: Floats, fine: Floats, longest: int) -> Floats:
    """Keep under QUIET the healthy rows that only share a long window with a fault.

    They stay in order of their scores, as do the rows that are under QUIET anyway. Both
    conditions are ramps, so that rounding cannot flip a row from one side to the other.
    """
    needed = np.minimum(EDGE_SHARE * highest(fine, longest, longest) - 1, QUIET)
    loud = np.clip(fine - needed + 1, 0, 1) * np.clip(4 * (scores - QUIET) + 1, 0, 1)
    quiet = np.where(scores < QUIET / 2, scores, QUIET - QUIET**2 / 4 / np.maximum(scores, 1))
    return quiet + loud * (scores - quiet)


def _held(values: Floats) -> Floats:
    return highest(values, HELD_ROWS, HELD_ROWS)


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
