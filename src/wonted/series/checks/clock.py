"""A value that is normal at some time of day, but not at this one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from wonted.arrays import Floats, Ints
from wonted.reading.time_axis import HOUR
from wonted.series.checks.protocol import Cause, Observed, tempered, trailing_mean
from wonted.series.profile import ChannelKind, Profile

HOURS = 24
# Under a week, a weekend has not been seen.
FEWEST_DAYS = 7
# A channel is watched when, at some hour, it keeps to this share of its whole range.
NARROW = 0.35
SMOOTHING = 4
# How far outside an hour's range alarms: a multiple of the furthest that a held-out day strayed,
# and at least a share of the channel's whole range.
MARGIN = 2
SLACK = 0.2


@dataclass(frozen=True)
class TimeOfDay:
    """Each hour of the day has the range that was taught in it and in the hours next to it."""

    cause: ClassVar[Cause] = Cause.TIME_OF_DAY
    reach: ClassVar[tuple[int, int]] = SMOOTHING, 0

    columns: Ints
    low: Floats
    high: Floats
    """[hours, columns]."""
    margin: Floats

    @classmethod
    def learn(
        cls, profile: Profile, first: Sequence[Observed], later: Sequence[Observed]
    ) -> Self | None:
        if (own := _hourly(first)) is None or len(own[0]) < FEWEST_DAYS:
            return None
        lows, highs = own
        # A day is held out where it alone set an hour's bound: it then faces the second furthest.
        lowest, highest = np.sort(_spilled(lows), axis=0), -np.sort(_spilled(-highs), axis=0)
        known = np.isfinite(lowest[FEWEST_DAYS // 2])
        with np.errstate(invalid="ignore"):
            strayed = np.maximum(lowest[1] - lows.min(axis=0), highs.max(axis=0) - highest[1])
        extent = highs.max(axis=(0, 1)) - lows.min(axis=(0, 1))
        margin = np.maximum(MARGIN * np.where(known, strayed, 0).max(axis=0), SLACK * extent)

        low, high = np.where(known, lowest[0], -np.inf), np.where(known, highest[0], np.inf)
        daily = (high - low).min(axis=0) < NARROW * extent
        columns = np.flatnonzero(daily & (profile.kind != ChannelKind.CONSTANT))
        if (more := _hourly(later)) is not None:
            low = np.minimum(low, _spilled(more[0]).min(axis=0))
            high = np.maximum(high, -_spilled(-more[1]).min(axis=0))
        watched = cls(columns, low[:, columns], high[:, columns], margin[columns])
        return watched if len(columns) else None

    def __call__(self, observed: Observed) -> Floats:
        signal = observed.signal[:, self.columns]
        if observed.clock is None:
            return np.zeros_like(signal)
        hours = observed.clock // HOUR % HOURS
        outside = signal - np.clip(signal, self.low[hours], self.high[hours])
        return tempered(np.abs(trailing_mean(outside, SMOOTHING)) / self.margin)


def _hourly(stretches: Sequence[Observed]) -> tuple[Floats, Floats] | None:
    """The lowest and highest signal [days, hours, channels]; infinite in an hour with no rows."""
    timed = [(o.clock // HOUR, o.signal) for o in stretches if o.clock is not None]
    if not timed:
        return None
    hours, signal = (np.concatenate(part) for part in zip(*timed, strict=True))
    starts = np.flatnonzero(np.diff(hours, prepend=hours[0] - 1))
    days, day = np.unique(hours[starts] // HOURS, return_inverse=True)
    lows = np.full((len(days), HOURS, signal.shape[1]), np.inf)
    highs = -lows
    np.minimum.at(lows, (day, hours[starts] % HOURS), np.minimum.reduceat(signal, starts))
    np.maximum.at(highs, (day, hours[starts] % HOURS), np.maximum.reduceat(signal, starts))
    return lows, highs


def _spilled(lows: Floats) -> Floats:
    """Each hour's lowest with its neighbours', since a shift may start early or end late."""
    return np.minimum.reduce([np.roll(lows, shift, axis=1) for shift in (-1, 0, 1)])
