"""How well scores rank faults, and how well alarms find them. Nothing is point-adjusted.

Labels are true, or non-zero, in faulty rows. A NaN score ranks below every other, so a method
gains nothing by declining to judge. A figure that the labels leave undefined is NaN.
"""

import math
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import ArrayLike

from wonted.arrays import Bools, Floats, Ints, runs
from wonted.errors import WontedError

# These are TSB-AD's (Liu and Paparrizos 2024), so that figures compare with the published ones.
THRESHOLDS = 250
PERIOD_ROWS = 20_000
PERIOD_LAGS = range(3, 401)
PLAUSIBLE_PERIODS = range(6, 304)
DEFAULT_TOLERANCE = 125
# Runs of alarms that are fewer rows apart than this count as one event.
EVENT_GAP = 64


def auroc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a faulty row outscores a healthy one, with a tie counting half."""
    faulty, ranked = _paired(labels, scores)
    faults, healthy = np.sort(ranked[faulty]), np.sort(ranked[~faulty])
    beaten = np.searchsorted(healthy, faults, "left") + np.searchsorted(healthy, faults, "right")
    return _share(beaten.sum() / 2, len(faults) * len(healthy))


def average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    """The mean, over faulty rows, of the precision at a threshold of that row's score."""
    faulty, ranked = _paired(labels, scores)
    faults = np.sort(ranked[faulty])
    precision = _at_least(faults, faults) / _at_least(np.sort(ranked), faults)
    return _share(precision.sum(), len(faults))


def vus_pr(labels: ArrayLike, scores: ArrayLike, tolerance: int) -> float:
    """The volume under the precision-recall surface (Paparrizos et al. 2022).

    It is the mean average precision over buffers of 0 to `tolerance` rows, half on each side of
    every fault. An alarm in a buffer earns part of the credit, and recall is scaled by the share
    of faults that have any alarm.
    """
    faulty, ranked = _paired(labels, scores)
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
    precision = hits / _at_least(ascending, thresholds)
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


@dataclass(frozen=True)
class AlarmCounts:
    """Alarms counted against labels. Add them to pool files: `sum(counts, AlarmCounts())`."""

    faulty_rows: int = 0
    faulty_rows_flagged: int = 0
    healthy_rows: int = 0
    healthy_rows_flagged: int = 0
    faults: int = 0
    """Runs of faulty rows."""
    faults_found: int = 0
    """Faults with an alarm in any of their rows."""
    false_incidents: int = 0
    """Incidents that hold no faulty row."""
    false_events: int = 0
    """Events that hold no faulty row."""

    def __add__(self, other: AlarmCounts) -> AlarmCounts:
        return AlarmCounts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def f1(self) -> float:
        flagged = self.faulty_rows_flagged + self.healthy_rows_flagged
        return _share(2 * self.faulty_rows_flagged, flagged + self.faulty_rows)

    @property
    def recall(self) -> float:
        """The share of faults that were found."""
        return _share(self.faults_found, self.faults)

    @property
    def event_f1(self) -> float:
        """The corrected event-wise F1 of Sehili and Zhang (2024).

        Precision is scaled by the share of healthy rows that are quiet, so always alarming gets 0.
        """
        if not self.faults_found:
            return 0 * self.recall * self.healthy_flagged
        precision = self.faults_found / (self.faults_found + self.false_events)
        precision *= 1 - self.healthy_flagged
        return 2 * precision * self.recall / (precision + self.recall)

    @property
    def healthy_flagged(self) -> float:
        """The share of healthy rows with an alarm."""
        return _share(self.healthy_rows_flagged, self.healthy_rows)

    @property
    def faulty_missed(self) -> float:
        """The share of faulty rows without one."""
        return 1 - _share(self.faulty_rows_flagged, self.faulty_rows)


def count_alarms(
    labels: ArrayLike, alarms: ArrayLike, incidents: ArrayLike | None = None
) -> AlarmCounts:
    """Count rows, faults and false incidents.

    `incidents` are half-open (start, stop) rows. Without them, each run of alarms is one.
    """
    faulty, ranked = _paired(labels, alarms)
    flagged = ranked > 0
    spans = runs(flagged) if incidents is None else np.asarray(incidents, np.intp).reshape(-1, 2)
    faults = runs(faulty)
    return AlarmCounts(
        faulty_rows=int(faulty.sum()),
        faulty_rows_flagged=int((flagged & faulty).sum()),
        healthy_rows=int((~faulty).sum()),
        healthy_rows_flagged=int((flagged & ~faulty).sum()),
        faults=len(faults),
        faults_found=int(any_within(flagged, faults).sum()),
        false_incidents=int((~any_within(faulty, spans)).sum()),
        false_events=int((~any_within(faulty, events(flagged))).sum()),
    )


def events(alarms: Bools) -> Ints:
    """The half-open rows of each run of alarms, with runs under EVENT_GAP rows apart joined."""
    spans = runs(alarms)
    apart = spans[1:, 0] - spans[:-1, 1] >= EVENT_GAP
    first, last = (mask[: len(spans)] for mask in (np.r_[True, apart], np.r_[apart, True]))
    return np.column_stack([spans[first, 0], spans[last, 1]])


def any_within(mask: Bools, spans: Ints) -> Bools:
    """Whether each half-open span [spans, 2] holds a true row."""
    before = np.searchsorted(np.flatnonzero(mask), spans)
    return before[:, 1] > before[:, 0]


def _paired(labels: ArrayLike, scores: ArrayLike) -> tuple[Bools, Floats]:
    """Whether each row is faulty, and its score with NaN as the lowest."""
    faulty, ranked = np.asarray(labels).astype(bool), np.asarray(scores, np.float64)
    if faulty.ndim != 1 or faulty.shape != ranked.shape:
        raise WontedError(
            f"The labels have shape {faulty.shape} and the scores {ranked.shape}."
            " Give one label and one score for each row."
        )
    return faulty, np.where(np.isnan(ranked), -np.inf, ranked)


def _at_least(ascending: Floats, thresholds: Floats) -> Ints:
    """How many of the scores reach each threshold."""
    return len(ascending) - np.searchsorted(ascending, thresholds)


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
