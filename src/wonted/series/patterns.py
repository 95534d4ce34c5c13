"""What a method is given of each channel, and which of its statistics count."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from wonted.arrays import Bools, Floats, Ints, where
from wonted.methods.protocol import Context
from wonted.series.calibration import independent_values
from wonted.series.channels import SHORT_HOLE, Channels, Kind, Signals
from wonted.series.expected import RIDGE, Residuals
from wonted.series.moving import count_near, mean_where, trailing_mean

# The rows whose mean is a channel's recent level: enough to average out noise, and few for drift.
RECENT_ROWS = 24
# With this many independent values in the lesson, half of the recent level is taken as drift.
HALF_DRIFT = 8
# A method's alarm beside a sharp fault stands where it stays at this share of its height there.
HALF_MAXIMUM = 0.5
# A fault may begin and end this many rows before it is sharp.
EDGE_ROWS = 2


@dataclass(frozen=True)
class Detail:
    """A signal less its drift, and less what the context or a cycle explains.

    The level of a channel that drifted through its lesson says little, and is judged elsewhere.
    """

    explained: Bools
    independent: Floats
    """How many independent values the lesson held. Infinite for a kind that cannot drift."""
    trend: Floats
    """The mean step."""
    scale: Floats
    extent: Floats
    """[2, channels, 1]: the least and the greatest taught detail."""

    @classmethod
    def fit(cls, channels: Channels, signals: Signals, level: Residuals, explained: Bools) -> Self:
        rest = signals.path - explained[:, None] * level.expected
        pairs = zip(rest, signals.present, strict=True)
        independent = np.array([independent_values(x[seen]) for x, seen in pairs])
        kinds = [channels.kind == Kind.ANGLE, channels.kind == Kind.MEASUREMENT]
        independent = np.select(kinds, [0, independent], np.inf)
        trend = mean_where(np.diff(rest), signals.stepped)
        draft = cls(explained, independent, trend, np.ones(len(rest)), np.empty(0))
        details = draft(signals, level) * signals.known
        scale = np.sqrt(mean_where(np.square(details), signals.known))
        scale = np.where(channels.patterned, scale + RIDGE, 1)
        extent = np.array([details.min(axis=1), details.max(axis=1)]) / scale
        return cls(explained, independent, trend, scale, extent[..., None].astype(np.float32))

    @property
    def drift(self) -> Floats:
        """The share of each channel's recent level that is taken off."""
        return self.drift_at(HALF_DRIFT)

    def drift_at(self, half: float) -> Floats:
        """From 0 for very many independent values, through a half at `half`, to 1 for none."""
        return 1 / (1 + (self.independent / half) ** 4)

    def rest(self, signals: Signals, level: Residuals) -> Floats:
        """The signal less what is explained, on the scale of its detail."""
        explained = self.explained[:, None] * level.expected if self.explained.any() else 0
        return (signals.path - explained) / self.scale[:, None]

    def __call__(self, signals: Signals, level: Residuals) -> Floats:
        """Float32 [channels, rows]."""
        rest, trend = self.rest(signals, level), self.trend / self.scale
        lag = np.maximum(RECENT_ROWS - 1 - signals.age, 0) / 2  # the first rows have less past
        recent = trailing_mean(rest, signals.stretches, RECENT_ROWS) - trend[:, None] * lag
        return (rest - self.drift[:, None] * recent).astype(np.float32)

    def uncertainty(self, signals: Signals, level: Residuals) -> Floats:
        """How far the signal, less what is explained, may be off for no fault of the machine's."""
        return np.where(self.explained[:, None], level.uncertainty, signals.rounding)

    def without_chance(self, details: Floats, alarming: Bools) -> Floats:
        """With each lone value held to the taught extent, unless it is `alarming`.

        Noise with a long tail sets new records for ever. Only its own limit can tell how far.
        """
        held = np.clip(details, *self.extent)
        beyond = held != details
        lone = beyond & (count_near(beyond, 1, 1) == 1)
        return np.where(lone & ~alarming, held, details)

    def trusted(
        self, channels: Channels, signals: Signals, level: Residuals, context: Context
    ) -> Bools:
        """The cells whose windows show the machine, and not filling, rounding or a guess."""
        uncertain = (signals.age >= 0) & ~signals.known
        uncertain |= signals.rounding > channels.jitter[:, None] / 8
        uncertain |= self.explained[:, None] & (level.uncertainty > self.scale[:, None])
        for c in where((signals.known != signals.present).any(axis=1)):
            # A few more filled cells than the lesson had change no window much.
            filled = count_near(signals.known[c] & ~signals.present[c], RECENT_ROWS, 0)
            uncertain[c] |= filled > (1 - channels.density[c]) * RECENT_ROWS + SHORT_HOLE
        trusted = signals.present.copy()
        for start, stop in signals.stretches.tolist() if uncertain.any() else ():
            own = uncertain[:, start:stop]
            if len(some := np.flatnonzero(own.any(axis=1))):
                near = count_near(
                    own[some], context.before + RECENT_ROWS, context.after + RECENT_ROWS
                )
                trusted[some, start:stop] &= near == 0
        return trusted


@njit(cache=True, nogil=True)
def confine(pattern: Floats, sharp: Bools, stretches: Ints, before: int, after: int) -> None:
    """Bring under 1 the method's scores [channels, rows] that only share a window with a fault.

    A method's score depends on `before` and `after` rows, so it spills that far around the `sharp`
    rows, at which a statistic without spill alarms. Its alarms there stand only if they keep up
    to the next sharp row or beyond that reach, as those of a longer fault do.
    """
    for channel in range(len(pattern)):
        for start, stop in stretches:
            scores, marked = pattern[channel, start:stop], sharp[channel, start:stop]
            spilled = np.zeros(len(scores), np.bool_)
            _mark_spill(scores, marked, spilled, before)
            _mark_spill(scores[::-1], marked[::-1], spilled[::-1], after)
            for row in np.flatnonzero(spilled & (scores > 0.9)):
                scores[row] = 1 - 0.09 / scores[row]  # they keep their order


@njit(cache=True, nogil=True)
def _mark_spill(scores: Floats, sharp: Bools, spilled: Bools, reach: int) -> None:
    for edge in range(len(scores) - 1):
        if sharp[edge] and not sharp[edge + 1]:
            stop, lowest = edge + 1, scores[edge]
            while stop < min(edge + reach + 1, len(scores)) and not sharp[stop]:
                stop, lowest = stop + 1, min(lowest, scores[stop])
            # Beyond the reach nothing is spill, so less is asked of an alarm that gets that far.
            share = HALF_MAXIMUM if stop < len(scores) and sharp[stop] else HALF_MAXIMUM / 2
            if stop == len(scores) or min(lowest, scores[stop]) < max(share * scores[edge], 1):
                spilled[edge + 1 : stop] = True
