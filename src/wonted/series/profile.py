"""What kind of thing each channel is, and the scale on which it moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum
from typing import Any

import numpy as np

from wonted.arrays import Bools, Floats, Ints
from wonted.errors import WontedError
from wonted.reading.totals import is_total, rates
from wonted.series.drift import drift_of, without_drift


class ChannelKind(IntEnum):
    MEASUREMENT = 0
    ON_OFF = 1
    CONSTANT = 2


# A constant has no spread to measure a move by, so its scale is this share of itself.
CONSTANT_SCALE = 0.01
ZERO_SCALE = 1e-12
# Float32, in which many exports are kept, holds a value to about this share of itself.
ROUNDING = 1e-6
# Keeps squares within float32. A value this many spreads out alarms like any further one.
FARTHEST = 1e6
# Keeps squares within float64.
LARGEST = 1e150
# A switch cycles if it changed this often, and nine times in ten then stayed for this many rows.
FEWEST_SPELLS = 16
SHORTEST_SPELL = 4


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
    cycles: Bools
    """Whether it is an on/off channel with a rhythm, as a thermostat's is."""
    total: Bools
    memory: Ints
    """The rows that make a wandering channel's recent level; 0 for other channels."""
    trend: Floats
    """The taught change per row of a running total or a wandering channel."""
    centre: Floats
    scale: Floats
    slack: Floats
    """How far, in its scale, a constant or on/off value can be off by rounding alone."""
    low: Floats
    high: Floats
    """The taught range of the signal, in the channel's units."""
    jitter: Floats
    """The root mean square of the scaled signal's steps."""
    step: Floats
    """One number: the usual nanoseconds between rows, or 0."""

    @classmethod
    def of(cls, first: Sequence[Stretch], later: Sequence[Stretch], step: float) -> "Profile":
        """From stretches with data in every channel. Later lessons only widen the range."""
        largest = np.max([np.abs(stretch.values).max(axis=0) for stretch in first], axis=0)
        if largest.max() > LARGEST:
            raise WontedError(f"The lesson has values over {LARGEST:g}. Empty those cells.")
        zeros = np.zeros(len(largest))
        total, memory, trend = zeros.astype(bool), zeros.astype(int), zeros.copy()
        for c in range(len(largest)):
            columns = [stretch.values[:, c] for stretch in first]
            if is_total(columns):
                total[c] = True
                trend[c] = np.concatenate([np.diff(x)[np.diff(x) >= 0] for x in columns]).mean()
            else:
                memory[c], trend[c] = drift_of(columns)
        unsettled = "kind", "cycles", "centre", "scale", "slack", "low", "high", "jitter"
        unknown: dict[str, Any] = dict.fromkeys(unsettled, zeros)
        draft = cls(total=total, memory=memory, trend=trend, step=np.array(step), **unknown)

        own = np.concatenate([np.where(s.present, draft.steady(s), np.nan) for s in first])
        low, high = np.nanmin(own, axis=0), np.nanmax(own, axis=0)
        # Differences of a large total carry its rounding error, which is no variation.
        noise = 1e-6 * total * trend + 1e-14 * largest + 1 / LARGEST
        constant = high - low <= noise
        on_off = ~((own > low + noise) & (own < high - noise)).any(axis=0)
        kind = np.select([constant, on_off], [ChannelKind.CONSTANT, ChannelKind.ON_OFF], 0)

        share = np.where(np.abs(high) > 1 / LARGEST, CONSTANT_SCALE * np.abs(high), ZERO_SCALE)
        scale = np.select([constant, on_off], [share, high - low], np.nanstd(own, axis=0))
        centre = np.where(on_off, low, np.nanmean(own, axis=0))
        slack = np.minimum([_last_place(value) for value in high], share) / scale
        steps = np.diff(own, axis=0) / scale
        jitter = np.sqrt(np.nansum(steps**2, axis=0) / np.maximum((steps == steps).sum(axis=0), 1))
        for shown in map(draft.steady, later):
            low, high = np.fmin(low, shown.min(axis=0)), np.fmax(high, shown.max(axis=0))
        cycles = np.array(
            [k == ChannelKind.ON_OFF and _cycles(own[:, c]) for c, k in enumerate(kind)]
        )
        return cls(
            kind, cycles, total, memory, trend, centre, scale, slack, low, high, jitter, draft.step
        )

    @property
    def measured(self) -> Ints:
        """The channels for a method to judge: measurements, cycles, or a task's only channel.

        Flags and commands follow no pattern, and beside other channels they would drown them.
        """
        return np.flatnonzero(
            (self.kind == ChannelKind.MEASUREMENT) | self.cycles | (len(self.kind) == 1)
        )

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
        with np.errstate(over="ignore"):
            scaled /= self.scale
        signal = np.clip(scaled, -FARTHEST, FARTHEST, out=scaled).astype(np.float32)
        signal[:, np.isnan(stretch.values[0])] = 0
        if (constant := self.kind == ChannelKind.CONSTANT).any():
            signal[constant & (np.abs(signal) <= self.slack)] = 0
        return signal


def _cycles(switch: Floats) -> bool:
    known = switch[~np.isnan(switch)]
    spells = np.diff(np.flatnonzero(np.diff(known > known.mean())))
    return len(spells) >= FEWEST_SPELLS and np.quantile(spells, 0.1) >= SHORTEST_SPELL


def _last_place(value: float) -> float:
    """One and a half units of the last decimal place that a value is written to."""
    written = Decimal(f"{value:.6g}").normalize()
    return max(1.5 * 10.0 ** min(int(written.as_tuple().exponent), 0), ROUNDING * abs(value))
