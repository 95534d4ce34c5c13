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

from wonted.arrays import Bools, Floats, Ints, rolling_max, where
from wonted.series.calibration import Calibration, rarity
from wonted.series.channels import Channels, Kind, Signals
from wonted.series.expected import beyond
from wonted.series.moving import mean_where, sustained
from wonted.series.patterns import Detail

SPANS = (1, 4, 16, 64)
SPAN_ROOTS = np.sqrt(SPANS)[:, None]
# In standard deviations of the channel: how far even an exact relation may be off.
RESOLUTION = 0.15
# In those of a residual: a machine's level wanders by this much more than any lesson shows.
WANDER = 1.5
# A level whose lesson holds this many independent values has twice the limit. A slow drift holds
# two or three, and two such seem related whether they are or not (Granger and Newbold 1974).
DRIFT_DOUBLED_AT = 25
# A row is predicted from so many before it. An edge disturbs as many rows after it.
ORDER = 6
# The limit of normal noise's activity, in that activity's own standard deviations.
NORMAL_TAIL = 9
FITTED_ROWS = 20_000
# In taught ranges: a value this far outside alarms, however little else is known of its channel.
GROSS = 2.9
# In a pool, a channel counts up to this many times its usual size, so that it takes several. The
# pool's margin is this over the root of their number, counted from 3 to 16.
POOLED_UP_TO, POOL_MARGIN = 6, 2.0
# Of two channels that have left their relation, one is at fault if it scores this much higher.
DOMINANT = 1.25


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
# The places of the last three.
POOL, RANGE, PATTERN = range(RESIDUALS * len(SPANS), len(CAUSES))


@dataclass(frozen=True)
class Activity:
    """How far each row lies from its linear prediction by the rows before it."""

    filters: Floats
    """[channels, ORDER + 1]."""
    offset: Floats
    usual: Floats
    gain: Floats
    """The most that an error of 1 in the signal can add."""

    @classmethod
    def fit(
        cls, signals: Signals, rest: Floats, uncertainty: Floats, detail: Detail
    ) -> tuple[Self, Floats]:
        """The predictor, and the activity of each half of the lesson by the other half's."""
        follows = cls.follows(signals)
        early = follows.cumsum(axis=1) <= follows.sum(axis=1, keepdims=True) / 2
        halves = (
            cls._of(rest, follows & half, detail)(rest, uncertainty) for half in (~early, early)
        )
        return cls._of(rest, follows, detail), np.where(early, *halves)

    @classmethod
    def _of(cls, rest: Floats, follows: Bools, detail: Detail) -> Self:
        """As far as a channel drifts, it is its steps that are predicted and not its level.

        Its level would otherwise come in here, past the wide limit that it has of its own.
        """
        drift = detail.drift_at(DRIFT_DOUBLED_AT)
        filters, offset = (
            np.zeros((len(rest), ORDER + 1), np.float32),
            np.zeros(len(rest), np.float32),
        )
        for c in where(follows.sum(axis=1) > ORDER):
            [rows] = follows[c].nonzero()
            windows = sliding_window_view(rest[c], ORDER + 1)[
                rows[:: len(rows) // FITTED_ROWS + 1] - ORDER
            ]
            steps = np.eye(ORDER, ORDER + 1, 1) - drift[c] * np.eye(ORDER, ORDER + 1)
            # The ridge keeps a very smooth channel from magnifying its own rounding.
            precision = np.linalg.inv(np.cov(steps @ windows.T) + 1e-4 * np.eye(ORDER))
            filters[c] = precision[-1] / precision[-1, -1] @ steps
            offset[c] = (windows @ filters[c]).mean()
        errors = _errors(rest, filters, offset)
        usual = mean_where(errors, follows)
        gain = np.abs(filters).sum(axis=1) / detail.scale
        return cls(filters, offset, usual.astype(np.float32), gain.astype(np.float32))

    @staticmethod
    def follows(signals: Signals) -> Bools:
        """The cells that are present, as are those that predict them."""
        follows = signals.present & (signals.age >= ORDER)
        for lag in range(1, ORDER + 1):
            follows[:, lag:] &= signals.present[:, :-lag]
        return follows

    def __call__(self, rest: Floats, uncertainty: Floats) -> Floats:
        """What the `uncertainty` in a row and those before it could account for does not count."""
        errors = _errors(rest, self.filters, self.offset)
        if uncertainty.any():
            errors = np.maximum(
                errors - rolling_max(uncertainty.T, ORDER, 0).T * self.gain[:, None], 0
            )
        return errors - self.usual[:, None]


@dataclass(frozen=True)
class Statistics:
    """All that turns residuals and a method's statistic into scores."""

    spans: Calibration
    """[RESIDUALS, SPANS, channels]."""
    unit: Floats
    """[RESIDUALS, SPANS, channels]: what counts as 1 in a pool. Infinite for what takes no part."""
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
        related: Bools,
        pattern: Floats,
        resolution: float,
    ) -> Self:
        """From held-out `residuals` [RESIDUALS, channels, rows] and the method's statistic."""
        known, moving = _known(signals), channels.judged & (channels.kind != Kind.CONSTANT)
        used = np.repeat((known.any(axis=2) & moving)[:, None], len(SPANS), axis=1)
        # Two sensors seldom read the very same instant, so one row off their relation means little.
        used[Cause.RELATION] &= related & (np.array(SPANS) > 1)[:, None]
        tests = int(used.sum()) + len(channels.columns) + 1
        statistics = np.zeros((*used.shape, residuals.shape[2]), np.float32)
        _over_spans(residuals, known, signals.stretches, used, out=statistics)

        longer = (np.array(SPANS) > 1)[:, None]
        size = np.sqrt(mean_where(np.square(residuals), known))[:, None]
        # A count or a switch moves by whole steps, and one more than was taught is no surprise.
        step = channels.quantum / channels.scale * moving
        margin = np.maximum(RESOLUTION + WANDER * size * longer, 1.5 * step / SPAN_ROOTS)
        margin[Cause.ACTIVITY, 0] = np.maximum(RESOLUTION / 3, 1.5 * step)
        margin *= np.where(longer, channels.density, 1)
        wider = np.ones(used.shape)
        wider[: Cause.ACTIVITY] += DRIFT_DOUBLED_AT / channels.independent
        counted = known[:, None] & used[..., None]
        spans = Calibration.of(np.where(counted, statistics, np.nan), margin, tests, wider)

        # A channel that jumps now and then makes larger jumps than any lesson held.
        jumps, ordinary = spans.limit[Cause.ACTIVITY], NORMAL_TAIL * size[Cause.ACTIVITY] + 1e-9
        jumps *= np.clip(np.sqrt(jumps[0] / ordinary), 1, 2)

        usual = (
            np.sqrt(mean_where(np.square(statistics), counted))
            + np.maximum(RESOLUTION, step / SPAN_ROOTS) / 2
        )
        usual = np.where(used & channels.patterned, usual, np.inf).astype(np.float32)
        members = np.isfinite(usual).sum(axis=2)
        counted = signals.present.any(axis=0) & (members > 2)[..., None]
        pooled = np.where(counted, _pooled(_parts(statistics, usual), members), np.nan)
        pool = Calibration.of(pooled, POOL_MARGIN / np.sqrt(members.clip(1, 16)), members.size)

        extent = channels.scaled(channels.high) - channels.scaled(channels.low)
        gross = np.where(moving, np.maximum(GROSS * extent, step / 2 + 1e-6), np.inf)
        return cls(
            spans,
            (usual * wider).astype(np.float32),
            pool,
            Calibration(0 * extent, gross.astype(np.float32)),
            Calibration.of(pattern, resolution * rarity(tests), tests),
        )

    def __call__(
        self, channels: Channels, signals: Signals, residuals: Floats, gains: Floats
    ) -> Floats:
        """Scores [len(CAUSES), channels, rows]. They are signed, and the method's are 0 yet.

        `gains` are those of the relation.
        """
        used, signal = np.isfinite(self.spans.limit), signals.signal
        scores = np.zeros((len(CAUSES), *signal.shape), np.float32)
        by_span = scores[:POOL].reshape(RESIDUALS, len(SPANS), *signal.shape)
        _over_spans(residuals, _known(signals), signals.stretches, used, out=by_span)
        if used[Cause.RELATION].any():
            _isolate(by_span[Cause.RELATION], self.spans.limit[Cause.RELATION], gains)
        scores[POOL] = self._shares(by_span)
        self.spans(by_span, out=by_span)
        scores[RANGE] = self.gross(signal - channels.within_range(signal, signals.rounding))
        # One lone value says less: noise with a long tail does set such records.
        others = (
            signals.present & (scores[RANGE] == 0) & (channels.kind == Kind.MEASUREMENT)[:, None]
        )
        scores[RANGE, :, 1:-1][others[:, :-2] & others[:, 2:]] /= 2
        for c in where(channels.kind == Kind.CONSTANT):
            # It has no range to measure a move by, and a zero has no size either.
            size = np.abs(signal[c]) * bool(channels.centre[c])
            scores[RANGE, c] = np.sign(signal[c]) * (1 + np.log10(1 + size))
        scores *= signals.present
        return scores

    def smallest_shift(self) -> Floats:
        """For each channel, the least lasting shift of its signal that alarms by its level."""
        return self.spans.limit[: Cause.ACTIVITY].min(axis=(0, 1))

    def _shares(self, statistics: Floats) -> Floats:
        """The pools' scores, given to each channel by its part in them."""
        shares = np.zeros(statistics.shape[2:], np.float32)
        for index in zip(*np.isfinite(self.pool.limit).nonzero(), strict=True):
            parts = _parts(statistics[index], self.unit[index])
            pooled = _pooled(parts, np.isfinite(self.unit[index]).sum())
            pooled = (pooled - self.pool.zero[index]) / self.pool.limit[index]
            parts *= pooled / np.maximum(parts.max(axis=0), 1e-9)
            np.maximum(shares, parts, out=shares)
        return shares


@njit(cache=True, nogil=True)
def _errors(rest: Floats, filters: Floats, offset: Floats) -> Floats:
    errors = np.zeros(rest.shape, np.float32)
    for channel in range(len(rest)):
        error = errors[channel, ORDER:]
        for lag in range(ORDER + 1):
            earlier, weight = rest[channel, lag:], filters[channel, lag]
            for row in range(len(error)):
                error[row] += weight * earlier[row]
        for row in range(len(error)):
            error[row] = abs(error[row] - offset[channel])
    return errors


def _known(signals: Signals) -> Bools:
    return np.array([signals.present, signals.present, Activity.follows(signals)])


def _over_spans(residuals: Floats, known: Bools, stretches: Ints, used: Bools, out: Floats) -> None:
    """Fill [RESIDUALS, SPANS, channels, rows], but for a residual that is not `used` at all."""
    for index in where(used.any(axis=(1, 2))):
        np.multiply(residuals[index], known[index], out[index, 0])
        sustained(residuals[index], known[index], stretches, np.array(SPANS[1:]), out[index, 1:])
    # A channel that turns calmer is left to the method and to the rule for stuck ones.
    np.maximum(out[Cause.ACTIVITY], 0, out=out[Cause.ACTIVITY])


def _isolate(relation: Floats, limits: Floats, gains: Floats) -> None:
    """Take out of the other channels' residuals [SPANS, channels, rows] what one fault explains.

    A faulty channel spoils the expected value of each that it helps to predict.
    """
    sizes = (np.abs(relation) / limits[..., None]).max(axis=0)
    [rows] = (sizes.max(axis=0) >= 1).nonzero()
    worst = sizes[:, rows].argmax(axis=0)
    lesser = DOMINANT * sizes[:, rows] < sizes[worst, rows]
    explained = np.abs(relation[:, worst, rows])[:, None] * gains[:, worst] * lesser
    relation[..., rows] = beyond(relation[..., rows], explained)


def _parts(statistics: Floats, unit: Floats) -> Floats:
    return np.abs(statistics) / unit[..., None]


def _pooled(parts: Floats, members: Ints) -> Floats:
    """The root mean square over the channels of parts [..., channels, rows]."""
    squares = np.square(np.minimum(parts, POOLED_UP_TO)).sum(axis=-2)
    return np.sqrt(squares / np.maximum(members, 1)[..., None].astype(np.float32))
