"""VUS-PR: a ranking figure that gives part credit near a fault."""

import math

import numpy as np
from numpy.typing import ArrayLike

from wonted.arrays import Bools, Floats, Ints, runs
from wonted.evaluation.metrics.ranking import at_least, paired

# These are TSB-AD's (Liu and Paparrizos 2024), so that figures compare with the published ones.
THRESHOLDS = 250
PERIOD_ROWS = 20_000
PERIOD_LAGS = range(3, 401)
PLAUSIBLE_PERIODS = range(6, 304)
DEFAULT_TOLERANCE = 125


def vus_pr(labels: ArrayLike, scores: ArrayLike, tolerance: int) -> float:
    """The volume under the precision-recall surface (Paparrizos et al. 2022).

    It is the mean average precision over buffers of 0 to `tolerance` rows, half on each side of
    every fault. An alarm in a buffer earns part of the credit, and recall is scaled by the share
    of faults that have any alarm.
    """
    faulty, ranked = paired(labels, scores)
    if not faulty.any():
        return math.nan
    ascending = np.sort(ranked)
    thresholds = ascending[::-1][np.linspace(0, len(ranked) - 1, THRESHOLDS).astype(int)]
    # Each row is filed once, under the first threshold that it passes. Running sums do the rest.
    levels = np.searchsorted(-thresholds, -ranked)
    faults = runs(faulty)

    credit = _buffer_credit(levels, faulty, faults, tolerance).cumsum(axis=1)
    hits = credit + np.bincount(levels[faulty], minlength=THRESHOLDS).cumsum()
    found = _share_found(levels, faults, tolerance // 2)[np.arange(tolerance + 1) // 2]
    recall = np.minimum(hits / (faulty.sum() + credit / 2), 1) * found
    precision = hits / at_least(ascending, thresholds)
    return float((np.diff(recall, prepend=0) * precision).sum(axis=1).mean())


def tolerance_of(values: ArrayLike) -> int:
    """The tolerance for `vus_pr`: the period of the first channel of [rows] or [rows, channels].

    The period is the lag of the highest peak in the autocorrelation.
    """
    table = np.asarray(values)
    channel = (table if table.ndim == 1 else table[:, 0])[:PERIOD_ROWS].astype(np.float64)
    if not np.isfinite(channel).all() or len(channel) < PLAUSIBLE_PERIODS.start:
        return DEFAULT_TOLERANCE
    size = 1 << (len(channel) + PERIOD_LAGS.stop).bit_length()
    power = np.abs(np.fft.rfft(channel - channel.mean(), size)) ** 2
    curve = np.fft.irfft(power)[: len(channel)][PERIOD_LAGS.start : PERIOD_LAGS.stop]
    peaks = 1 + np.flatnonzero((curve[1:-1] > curve[:-2]) & (curve[1:-1] > curve[2:]))
    if not len(peaks):
        return DEFAULT_TOLERANCE
    period = PERIOD_LAGS[peaks[curve[peaks].argmax()]]
    return period if period in PLAUSIBLE_PERIODS else DEFAULT_TOLERANCE


def _buffer_credit(levels: Ints, faulty: Bools, faults: Ints, tolerance: int) -> Floats:
    """The credit [buffer widths, thresholds] of the healthy rows that first pass a threshold."""
    edges = np.zeros(len(faulty) + 1, np.intp)
    np.add.at(edges, np.maximum(faults[:, 0] - tolerance // 2, 0), 1)
    np.add.at(edges, np.minimum(faults[:, 1] + tolerance // 2, len(faulty)), -1)
    rows = np.flatnonzero((edges.cumsum()[:-1] > 0) & ~faulty)

    # Each row's distances to the two faults before it and the two after it, nearest first.
    far = len(faulty) + tolerance
    lasts, firsts = np.r_[-far, -far, faults[:, 1] - 1], np.r_[faults[:, 0], far, far]
    pair = np.searchsorted(faults[:, 0], rows) + np.arange(2)[:, None]
    nearest, second = np.sort(np.r_[rows - lasts[pair], firsts[pair] - rows], axis=0)[:2]

    order = np.argsort(nearest)
    nearest, second, levels = nearest[order], second[order], levels[rows[order]]
    credit = np.zeros((tolerance + 1, THRESHOLDS))
    for width in range(2, tolerance + 1):
        reach = width // 2
        inside = slice(nearest.searchsorted(reach, "right"))
        # Credit from two buffers adds up, and always passes the cap of 1.
        earned = np.where(second[inside] <= reach, 1, np.sqrt(1 - nearest[inside] / width))
        credit[width] = np.bincount(levels[inside], earned, THRESHOLDS)
    return credit


def _share_found(levels: Ints, faults: Ints, most: int) -> Floats:
    """The share [reaches, thresholds] of faults with an alarm within 0 to `most` rows.

    Faults whose buffers overlap count as one.
    """
    padded = np.pad(levels, most + 1, constant_values=THRESHOLDS)
    firsts, lasts = faults[:, 0] + most + 1, faults[:, 1] + most
    gaps = np.r_[np.inf, firsts[1:] - lasts[:-1]]
    earliest = np.minimum.reduceat(padded, faults.ravel() + most + 1)[::2]
    found = np.empty((most + 1, THRESHOLDS))
    for reach in range(most + 1):
        earliest = np.minimum(earliest, np.minimum(padded[firsts - reach], padded[lasts + reach]))
        merged = np.minimum.reduceat(earliest, np.flatnonzero(gaps > 2 * reach))
        found[reach] = np.bincount(merged, minlength=THRESHOLDS) / len(merged)
    return found.cumsum(axis=1)
