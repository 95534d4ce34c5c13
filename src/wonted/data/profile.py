"""What kind of thing each channel is, and the scale on which it moves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from wonted.arrays import Bools, Floats, Ints
from wonted.data.drift import drift_of, without_drift
from wonted.data.totals import is_total, rates


class ChannelKind(IntEnum):
    MEASUREMENT = 0
    ON_OFF = 1
    CONSTANT = 2


# A constant has no spread to measure a move by. It has moved when it is off by this share of
# itself, which rounding in its last decimal place is not, or from zero by more than float noise.
CONSTANT_TOLERANCE = 0.01
ZERO_TOLERANCE = 1e-12
# Keeps squares within float32. A value this many spreads out alarms like any further one.
FARTHEST = 1e6


@dataclass(frozen=True)
class Stretch:
    """Rows that are unbroken in time, with their short holes filled."""

    values: Floats
    """Float64 [rows, channels]. A channel is NaN in all rows or in none."""
    present: Bools
    """The cells that were read, not filled."""
    times: Ints | None
    """Nanoseconds."""


@dataclass(frozen=True)
class Profile:
    """One entry per channel. It turns values into a signal that is steady while all is well.

    A running total's signal is its rate, and a wandering channel's is its departure from its
    recent level. Every signal is then centred and scaled.
    """

    kind: Ints
    total: Bools
    memory: Ints
    """The rows that make a wandering channel's recent level; 0 for other channels."""
    trend: Floats
    """The taught change per row of a running total or a wandering channel."""
    centre: Floats
    scale: Floats
    low: Floats
    high: Floats
    """The taught range of the signal, in the channel's units."""
    jitter: Floats
    """The root mean square of the scaled signal's steps."""
    step: Floats
    """One number: the usual nanoseconds between rows, or 0."""

    @classmethod
    def of(cls, first: Sequence[Stretch], later: Sequence[Stretch], step: float) -> "Profile":
        """Later lessons widen the range. They set the scale only where the first has none."""
        channels = first[0].values.shape[1]
        zeros = np.zeros(channels)
        total, memory, trend = np.zeros(channels, bool), np.zeros(channels, int), zeros.copy()
        for c in range(channels):
            columns = [s.values[:, c] for s in first if not np.isnan(s.values[0, c])]
            if is_total(columns):
                total[c] = True
                trend[c] = np.concatenate([np.diff(x)[np.diff(x) >= 0] for x in columns]).mean()
            else:
                memory[c], trend[c] = drift_of(columns)
        draft = cls(memory, total, memory, trend, zeros, zeros, zeros, zeros, zeros, np.array(step))

        own = np.concatenate([np.where(s.present, draft.steady(s), np.nan) for s in first])
        more = [np.where(s.present, draft.steady(s), np.nan) for s in later]
        every = np.concatenate([own, *more]) if more else own
        low, high = np.nanmin(every, axis=0), np.nanmax(every, axis=0)
        # Differences of a large total carry its rounding error, which is no variation.
        largest = np.fmax.reduce([np.abs(s.values[-1]) for s in first])
        noise = np.where(total, 1e-6 * np.abs(trend) + 1e-14 * largest, 1e-14 * np.abs(high))
        constant = high - low <= noise
        on_off = ~((every > low + noise) & (every < high - noise)).any(axis=0)
        kind = np.select([constant, on_off], [ChannelKind.CONSTANT, ChannelKind.ON_OFF], 0)

        spread = np.nanstd(own, axis=0)
        spread = np.where(spread > noise, spread, np.nanstd(every, axis=0))
        tolerance = np.where(high != 0, CONSTANT_TOLERANCE * np.abs(high), ZERO_TOLERANCE)
        scale = np.select([constant, on_off], [tolerance, high - low], spread)
        centre = np.where(on_off, low, np.nanmean(own, axis=0))
        steps = np.diff(own, axis=0) / scale
        jitter = np.sqrt(np.nansum(steps**2, axis=0) / np.maximum((steps == steps).sum(axis=0), 1))
        return replace(
            draft, kind=kind, centre=centre, scale=scale, low=low, high=high, jitter=jitter
        )

    @property
    def measured(self) -> Ints:
        """The channels for a method to judge: the measurements, or a task's only channel.

        Flags and commands follow no pattern, and beside other channels they would drown them.
        """
        return np.flatnonzero((self.kind == ChannelKind.MEASUREMENT) | (len(self.kind) == 1))

    @property
    def reach(self) -> int:
        """How many rows before a row its signal depends on."""
        return int(max(self.memory.max(), self.total.any()))

    def steady(self, stretch: Stretch) -> Floats:
        """The signal in each channel's own units."""
        if not self.reach:
            return stretch.values
        steady = stretch.values.copy()
        for c in np.flatnonzero(self.total):
            steady[:, c] = rates(steady[:, c], stretch.times, float(self.step), self.trend[c])
        for c in np.flatnonzero(self.memory):
            steady[:, c] = without_drift(steady[:, c], self.memory[c], self.trend[c])
        return steady

    def signal(self, stretch: Stretch) -> Floats:
        """Float32 [rows, channels], centred and scaled; 0 in a channel that has no data."""
        scaled = self.steady(stretch) - self.centre
        scaled /= self.scale
        signal = np.clip(scaled, -FARTHEST, FARTHEST, out=scaled).astype(np.float32)
        signal[:, np.isnan(stretch.values[0])] = 0
        if (constant := self.kind == ChannelKind.CONSTANT).any():
            signal[constant & (np.abs(signal) <= 1)] = 0
        return signal
