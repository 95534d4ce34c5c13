"""Channels that only ever held one or two values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from wonted.arrays import Bools, Floats, Ints, highest
from wonted.series.checks.protocol import Cause, Observed, tempered, trailing_mean
from wonted.series.profile import ChannelKind, Profile

# An on/off value has moved when it is this share of the way to the other one, or beyond.
ON_OFF_SLACK = 0.1
# A small move only just alarms, as does any from a constant zero, which gives it no size.
JUST = 1.01
# Any other move alarms for a few rows either side, as a spike does. Rows further off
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
    slack: Floats
    zero: Bools
    """Whether it is a constant zero."""
    shown: Floats
    """[2, columns]: the least and the greatest new value in later lessons."""

    @classmethod
    def learn(
        cls, profile: Profile, first: Sequence[Observed], later: Sequence[Observed]
    ) -> Self | None:
        columns = np.flatnonzero(profile.kind != ChannelKind.MEASUREMENT)
        if not len(columns):
            return None
        on_off, slack = profile.kind[columns] == ChannelKind.ON_OFF, profile.slack[columns]
        slack = np.where(on_off, np.maximum(slack, ON_OFF_SLACK), slack)
        zero = ~on_off & (profile.centre[columns] == 0)
        check = cls(columns, on_off * 1.0, slack, zero, np.zeros((2, len(columns))))
        new = [np.where(check._moved(o) > 0, o.signal[:, columns], np.nan) for o in later]
        seen = np.concatenate([np.full((1, len(columns)), np.nan), *new])
        return replace(check, shown=np.nan_to_num([np.fmin.reduce(seen), np.fmax.reduce(seen)]))

    def __call__(self, observed: Observed) -> Floats:
        moved = self._moved(observed)
        scores = np.zeros_like(moved)
        for column in np.flatnonzero(moved.any(axis=0)):
            new = moved[:, column] > 0
            if self.zero[column]:
                scores[new, column] = JUST
                continue
            distance = moved[:, column] / (ON_OFF_SLACK if self.other[column] else 1)
            # A move is news as it happens, more than the value at which it comes to rest.
            size = tempered(distance) + np.log10(1 + np.abs(np.diff(distance, prepend=distance[0])))
            held = highest(np.where(new, np.maximum(size, JUST), 0), HELD_ROWS, HELD_ROWS)
            scores[:, column] = np.maximum(held, NEARBY * (1 - _rows_to(new) / NEARBY_ROWS))
        return scores

    def _moved(self, observed: Observed) -> Floats:
        """How far each cell is from any taught value, or 0 where that is only rounding."""
        signal = observed.signal[:, self.columns]
        taught = (0, self.other, np.clip(signal, self.shown[0], self.shown[1]))
        moved = np.minimum.reduce([np.abs(signal - value) for value in taught])
        return np.where((moved > self.slack) & observed.present[:, self.columns], moved, 0)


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
