"""The statistics of each cell, and their scores.

Three residuals are each taken over several spans of rows. Beside them stand their pool over the
channels, the distance from the taught range, and the method's own statistic.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from wonted.arrays import Bools, Floats, Ints, where
from wonted.series.calibration import Calibration
from wonted.series.channels import Channels, Kind, Signals
from wonted.series.windows import sustained

SPANS = (1, 4, 16, 64)
# Over several rows, a residual counts up to this many times its taught root mean square.
CLIPPED_AT = 4
# In standard deviations of the channel: how far even an exact relation may be off.
RESOLUTION = 0.2
# A row is predicted from so many before it. An edge disturbs as many rows after it.
ORDER = 6
FITTED_ROWS = 20_000
# In taught ranges: a value this far outside alarms, however little else is known of its channel.
GROSS = 2.9
# In a pool, a channel counts up to this many times its taught root mean square.
POOLED_UP_TO = 6


class Cause(IntEnum):
    """What made a channel alarm. The first three are residuals, and the last four are rules."""

    LEVEL = 0
    RELATION = 1
    ACTIVITY = 2
    POOLED = 3
    RANGE = 4
    PATTERN = 5
    NEW_VALUE = 6
    OVERDUE = 7
    STUCK = 8
    LIMIT = 9


RESIDUALS = 3
# The cause of each statistic, in the order in which they are stacked.
CAUSES = np.r_[np.arange(RESIDUALS).repeat(len(SPANS)), Cause.POOLED, Cause.RANGE, Cause.PATTERN]


@dataclass(frozen=True)
class Activity:
    """How far each row lies from its linear prediction by the rows before it."""

    filters: Floats
    """[channels, ORDER + 1]."""
    offset: Floats
    usual: Floats

    @classmethod
    def fit(cls, signals: Signals, details: Floats) -> Self:
        count = len(details)
        filters, offset = np.zeros((count, ORDER + 1), np.float32), np.zeros(count, np.float32)
        filters[:, -1], follows = 1, cls.follows(signals)
        for c, detail in enumerate(details):
            [rows] = follows[c].nonzero()
            if len(rows) > ORDER:
                picked = rows[:: len(rows) // FITTED_ROWS + 1] - ORDER
                windows = sliding_window_view(detail, ORDER + 1)[picked].astype(np.float64)
                # The ridge keeps a very smooth channel from magnifying its own rounding.
                precision = np.linalg.inv(np.cov(windows.T) + 1e-4 * np.eye(ORDER + 1))
                filters[c] = precision[-1] / precision[-1, -1]
                offset[c] = (windows @ filters[c]).mean()
        errors = _errors(details, filters, offset)
        usual = (errors * follows).sum(axis=1) / np.maximum(follows.sum(axis=1), 1)
        return cls(filters, offset, usual.astype(np.float32))

    @staticmethod
    def follows(signals: Signals) -> Bools:
        """The cells that are present, as are those that predict them."""
        follows = signals.present & (signals.age >= ORDER)
        for lag in range(1, ORDER + 1):
            follows[:, lag:] &= signals.present[:, :-lag]
        return follows

    def __call__(self, signals: Signals, details: Floats) -> Floats:
        rounding = signals.rounding * np.abs(self.filters).sum(axis=1, keepdims=True)
        errors = _errors(details, self.filters, self.offset)
        return np.maximum(errors - rounding, 0) - self.usual[:, None]


@dataclass(frozen=True)
class Statistics:
    """All that turns residuals and a method's statistic into scores."""

    size: Floats
    """[RESIDUALS, channels]: the root mean square of held-out residuals, or 0 for one not used."""
    spans: Calibration
    """[RESIDUALS, SPANS, channels]."""
    unit: Floats
    """[RESIDUALS, SPANS, channels]: the root mean square of held-out scores."""
    pool: Calibration
    """[RESIDUALS, SPANS]."""
    gross: Calibration
    pattern: Calibration
    """[channels]."""

    @classmethod
    def fit(
        cls,
        channels: Channels,
        signals: Signals,
        residuals: Floats,
        used: Bools,
        pattern: Floats,
        resolution: float,
    ) -> Self:
        """From held-out `residuals` [RESIDUALS, channels, rows] and the method's statistic."""
        known = _known(signals)
        used = used & known.any(axis=2)
        squares = (np.square(residuals) * known).sum(axis=2) / np.maximum(known.sum(axis=2), 1)
        # A count or a switch moves by whole steps, and one more than was taught is no surprise.
        step = np.where(channels.kind == Kind.CONSTANT, 0, channels.quantum / channels.scale)
        size = (
            used * np.maximum(np.sqrt(squares), np.maximum(step, RESOLUTION) / CLIPPED_AT * 2)
        ).astype(np.float32)
        statistics = _over_spans(residuals, known, signals.stretches, size)
        missing = ~(known & used[..., None])[:, None]
        floor = np.maximum(RESOLUTION, 1.5 * step / np.sqrt(SPANS)[:, None])
        floor = np.broadcast_to(floor, statistics.shape[:-1])
        tests = int(used.sum()) * len(SPANS) + len(channels.columns) + 1
        spans = Calibration.of(np.where(missing, np.nan, statistics), floor, tests)

        scores = spans(statistics)
        count = np.maximum(known.sum(axis=2), 1)[:, None]
        unit = np.sqrt((np.square(scores) * ~missing).sum(axis=3) / count) + UNIT_FLOOR
        unit = np.where((used & channels.patterned)[:, None], unit, np.inf).astype(np.float32)
        pooled = np.where(signals.present.any(axis=0), _pooled(scores, unit), np.nan)
        pooled[np.isfinite(unit).sum(axis=2) < 2] = np.nan
        pool = Calibration.of(
            pooled, np.full(pooled.shape[:2], POOL_RES), POOL_TESTS * pooled[..., 0].size
        )

        extent = channels.scaled(channels.high) - channels.scaled(channels.low)
        limit = np.where(channels.judged & (channels.kind != Kind.CONSTANT), GROSS * extent, np.inf)
        gross = Calibration(0 * extent, np.maximum(limit, step / 2 + 1e-6).astype(np.float32))
        least = np.full(len(pattern), resolution)
        return cls(size, spans, unit, pool, gross, Calibration.of(pattern, least, tests))

    def __call__(self, channels: Channels, signals: Signals, residuals: Floats) -> Floats:
        """Scores [len(CAUSES), channels, rows]. They are signed, and the method's are 0 yet."""
        known = _known(signals)
        scores = np.empty((len(CAUSES), *signals.signal.shape), np.float32)
        own = scores[:-3].reshape(RESIDUALS, len(SPANS), *signals.signal.shape)
        own[:] = self.spans(_over_spans(residuals, known, signals.stretches, self.size))
        scores[-3] = self._shares(own)
        scores[-2] = self.gross(
            signals.signal - channels.within_range(signals.signal, signals.rounding)
        )
        for c in where(channels.kind == Kind.CONSTANT):
            # It has no range to measure a move by, and a zero has no size either.
            moved = signals.signal[c]
            scores[-2, c] = np.sign(moved) * (
                1 + np.log10(1 + np.abs(moved) * bool(channels.centre[c]))
            )
        scores[-1] = 0
        scores *= signals.present
        return scores

    def smallest_shift(self) -> Floats:
        """For each channel, the least lasting shift of its signal that would alarm."""
        limits = self.spans.limit[: Cause.ACTIVITY]
        reachable = limits < CLIPPED_AT * self.size[: Cause.ACTIVITY, None]
        reachable[:, 0] = True
        return np.where(reachable, limits, np.inf).min(axis=(0, 1))

    def _shares(self, scores: Floats) -> Floats:
        """The pool's score, given to each channel by its part in it."""
        shares = np.zeros(scores.shape[2:], np.float32)
        if np.isinf(self.pool.limit).all():
            return shares
        pooled = self.pool(_pooled(scores, self.unit))
        for index in zip(*np.isfinite(self.pool.limit).nonzero(), strict=True):
            parts = np.abs(scores[index]) / self.unit[index][:, None]
            parts *= pooled[index] / np.maximum(parts.max(axis=0), 1e-9)
            np.maximum(shares, parts, out=shares)
        return shares


UNIT_FLOOR = 0.02
POOL_RES = 0.7
POOL_TESTS = 1


@njit(cache=True, nogil=True)
def _errors(detail: Floats, filters: Floats, offset: Floats) -> Floats:
    errors = np.zeros_like(detail)
    for channel in range(len(detail)):
        error = errors[channel, ORDER:]
        for lag in range(ORDER + 1):
            earlier, weight = detail[channel, lag:], filters[channel, lag]
            for row in range(len(error)):
                error[row] += weight * earlier[row]
        for row in range(len(error)):
            error[row] = abs(error[row] - offset[channel])
    return errors


def _known(signals: Signals) -> Bools:
    return np.array([signals.present, signals.present, Activity.follows(signals)])


def _over_spans(residuals: Floats, known: Bools, stretches: Ints, size: Floats) -> Floats:
    """[RESIDUALS, SPANS, channels, rows]."""
    statistics = np.zeros((RESIDUALS, len(SPANS), *residuals.shape[1:]), np.float32)
    for index in where(size.any(axis=1)):
        statistics[index, 0] = residuals[index] * known[index]
        for place, rows in enumerate(SPANS[1:], 1):
            most = CLIPPED_AT * size[index]
            statistics[index, place] = sustained(
                residuals[index], known[index], stretches, rows, most
            )
    # A channel that turns calmer is left to the method and to the rule for stuck ones.
    np.maximum(statistics[Cause.ACTIVITY], 0, out=statistics[Cause.ACTIVITY])
    return statistics


def _pooled(scores: Floats, unit: Floats) -> Floats:
    """[RESIDUALS, SPANS, rows]: the root mean square over channels, each in its own unit."""
    parts = np.minimum(np.abs(scores) / unit[..., None], POOLED_UP_TO)
    count = np.maximum(np.isfinite(unit).sum(axis=2), 1)
    return np.sqrt(np.square(parts).sum(axis=2) / count[..., None]).astype(np.float32)
