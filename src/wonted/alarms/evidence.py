"""What an incident's rows showed, in sums that can be added to as more rows come."""

from dataclasses import dataclass

import numpy as np

from wonted.alarms.checks.protocol import Cause
from wonted.arrays import Bools, Floats, Ints
from wonted.data.series import Series


@dataclass(frozen=True, eq=False)
class Scored:
    """Rows in time order, with what was found in each cell. Arrays are [rows, channels]."""

    series: Series
    channel_scores: Floats
    """NaN in a cell that was not judged."""
    causes: Ints
    signal: Floats
    before: Floats
    """[1, channels]: the signal in the row before the first."""
    outage: Bools
    """The cells of a hole that is long enough to be an incident."""

    def part(self, rows: slice, series: Series) -> "Scored":
        """Those rows, of which `series` is the share."""
        before = self.signal[max(rows.start - 1, 0) :][:1]
        scores, causes, signal = self.channel_scores[rows], self.causes[rows], self.signal[rows]
        return Scored(series, scores, causes, signal, before, self.outage[rows])


@dataclass(frozen=True)
class Evidence:
    """Per channel, over the cells in which that channel alarmed."""

    peak: Floats
    blame: Floats
    """The sum of its scores over all the incident's alarms."""
    causes: Ints
    """[causes, channels]: how many cells each accounts for."""
    low: Floats
    high: Floats
    total: Floats
    """The least, the greatest and the sum of the signal."""
    travel: Floats
    """The sum of the signal's squared steps."""
    frozen: Floats
    """The value at which it was stuck, in the channel's own units."""

    @classmethod
    def of(cls, scored: Scored, rows: Ints) -> "Evidence":
        scores, signal = np.nan_to_num(scored.channel_scores[rows]), scored.signal[rows]
        causes, alarmed = scored.causes[rows], scores >= 1
        previous = np.where(rows[:, None] > 0, scored.signal[rows - 1], scored.before)
        stuck = alarmed & (causes == Cause.STUCK)
        return cls(
            peak=scores.max(axis=0),
            blame=scores.sum(axis=0, dtype=np.float64),
            causes=np.array([(alarmed & (causes == cause)).sum(axis=0) for cause in Cause]),
            low=signal.min(axis=0, where=alarmed, initial=np.inf),
            high=signal.max(axis=0, where=alarmed, initial=-np.inf),
            total=signal.sum(axis=0, where=alarmed, dtype=np.float64),
            travel=np.square(signal - previous).sum(axis=0, where=alarmed, dtype=np.float64),
            frozen=scored.series.values[rows].max(axis=0, where=stuck, initial=-np.inf),
        )

    def __add__(self, later: "Evidence") -> "Evidence":
        return Evidence(
            np.maximum(self.peak, later.peak),
            self.blame + later.blame,
            self.causes + later.causes,
            np.minimum(self.low, later.low),
            np.maximum(self.high, later.high),
            self.total + later.total,
            self.travel + later.travel,
            np.maximum(self.frozen, later.frozen),
        )

    def blamed(self) -> list[int]:
        """The channels that alarmed, most to blame first."""
        return [c for c in np.argsort(-self.blame, kind="stable").tolist() if self.peak[c] >= 1]

    def cause(self, channel: int) -> Cause:
        return Cause(self.causes[:, channel].argmax())
