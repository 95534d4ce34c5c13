"""Channels that only ever held one or two values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from wonted.alarms.checks.protocol import Cause, Observed, tempered, trailing_mean
from wonted.arrays import Bools, Floats, Ints, highest
from wonted.data.profile import CONSTANT_TOLERANCE, ChannelKind, Profile

# An on/off value has moved when it is this share of the way to the other one, or beyond.
ON_OFF_TOLERANCE = 0.1
# A move from a constant zero has no size to be measured by, so it only just alarms.
FROM_ZERO = 1.01
# A move of any other size alarms for a few rows either side, as a spike does. Rows further off
# are suspect, the less the further, and stay under the threshold.
HELD_ROWS = 6
NEARBY_ROWS = 128
NEARBY = 0.95
SWITCHING_ROWS = 64


@dataclass(frozen=True)
class Levels:
    """A constant that moves, or an on/off channel at a third value."""

    cause: ClassVar[Cause] = Cause.NEW_VALUE
    reach: ClassVar[tuple[int, int]] = NEARBY_ROWS, NEARBY_ROWS

    columns: Ints
    other: Floats
    """The signal's second value beside 0: 1 for an on/off channel, 0 for a constant."""
    tolerance: Floats
    zero: Bools
    """Whether it is a constant zero."""

    @classmethod
    def learn(
        cls, profile: Profile, first: Sequence[Observed], later: Sequence[Observed]
    ) -> Self | None:
        columns = np.flatnonzero(profile.kind != ChannelKind.MEASUREMENT)
        on_off = profile.kind == ChannelKind.ON_OFF
        rounding = CONSTANT_TOLERANCE * np.abs(profile.high) / profile.scale
        tolerance = np.where(on_off, np.maximum(ON_OFF_TOLERANCE, rounding), 1)
        zero = ~on_off & (profile.high == 0)
        check = cls(columns, on_off[columns] * 1.0, tolerance[columns], zero[columns])
        return check if len(columns) else None

    def __call__(self, observed: Observed) -> Floats:
        signal = observed.signal[:, self.columns]
        moved = np.minimum(np.abs(signal), np.abs(signal - self.other)) / self.tolerance
        moved[(moved <= 1) | ~observed.present[:, self.columns]] = 0
        scores = np.where(self.zero, np.minimum(moved, FROM_ZERO), tempered(moved))
        for column in np.flatnonzero(moved.any(axis=0) & ~self.zero):
            nearness = 1 - _rows_to(moved[:, column] > 0) / NEARBY_ROWS
            held = highest(scores[:, column], HELD_ROWS, HELD_ROWS)
            scores[:, column] = np.maximum(held, NEARBY * nearness)
        return scores


@dataclass(frozen=True)
class Switching:
    """An on/off channel that switches far more often than it ever did when taught."""

    cause: ClassVar[Cause] = Cause.SWITCHING
    reach: ClassVar[tuple[int, int]] = SWITCHING_ROWS, 0

    columns: Ints
    limit: Floats

    @classmethod
    def learn(
        cls, profile: Profile, first: Sequence[Observed], later: Sequence[Observed]
    ) -> Self | None:
        columns = np.flatnonzero(profile.kind == ChannelKind.ON_OFF)
        if not len(columns):
            return None
        most = np.max([_switches(o, columns).max(axis=0) for o in (*first, *later)], axis=0)
        # Counts of chance events vary by about their square root.
        return cls(columns, most + 4 * np.sqrt(most) + 6)

    def __call__(self, observed: Observed) -> Floats:
        ratio = _switches(observed, self.columns) / self.limit
        return np.where(ratio >= 1, tempered(ratio), 0)


def _switches(observed: Observed, columns: Ints) -> Floats:
    on = observed.signal[:, columns] > 0.5
    switched = np.diff(on, axis=0, prepend=on[:1]).astype(np.float32)
    return trailing_mean(switched, SWITCHING_ROWS) * SWITCHING_ROWS


def _rows_to(marked: Bools) -> Floats:
    """How far each row is from the nearest marked one."""
    rows = np.arange(len(marked))
    before = np.maximum.accumulate(np.where(marked, rows, -np.inf))
    after = np.minimum.accumulate(np.where(marked, rows, np.inf)[::-1])[::-1]
    return np.minimum(rows - before, after - rows)
