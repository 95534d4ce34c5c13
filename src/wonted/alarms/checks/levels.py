"""Channels that only ever held one or two values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from wonted.alarms.checks.protocol import Cause, Observed, tempered, trailing_mean
from wonted.arrays import Floats, Ints
from wonted.data.profile import CONSTANT_TOLERANCE, ChannelKind, Profile

# An on/off value has moved when it is this share of the way to the other one, or beyond.
ON_OFF_TOLERANCE = 0.1
# A new value says that something changed and not how much it matters, so its score stays low.
NEW_VALUE_RANGE = 0.1
SWITCHING_ROWS = 64


@dataclass(frozen=True)
class Levels:
    """A constant that moves, or an on/off channel at a third value."""

    cause: ClassVar[Cause] = Cause.NEW_VALUE
    reach: ClassVar[tuple[int, int]] = 0, 0

    columns: Ints
    other: Floats
    """The signal's second value beside 0: 1 for an on/off channel, 0 for a constant."""
    tolerance: Floats

    @classmethod
    def learn(
        cls, profile: Profile, first: Sequence[Observed], later: Sequence[Observed]
    ) -> Self | None:
        columns = np.flatnonzero(profile.kind != ChannelKind.MEASUREMENT)
        on_off = profile.kind == ChannelKind.ON_OFF
        rounding = CONSTANT_TOLERANCE * np.abs(profile.high) / profile.scale
        tolerance = np.where(on_off, np.maximum(ON_OFF_TOLERANCE, rounding), 1)
        return cls(columns, on_off[columns] * 1.0, tolerance[columns]) if len(columns) else None

    def __call__(self, observed: Observed) -> Floats:
        signal = observed.signal[:, self.columns]
        moved = np.minimum(np.abs(signal), np.abs(signal - self.other)) / self.tolerance
        return np.where(moved > 1, 1 + NEW_VALUE_RANGE * (1 - 1 / tempered(moved + 1)), 0)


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
