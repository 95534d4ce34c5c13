"""What an incident's rows showed, in sums that can be added to as more rows come."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from wonted.arrays import Bools, Floats, Ints
from wonted.reading.series import Series
from wonted.series.checks.protocol import Cause
from wonted.series.profile import Profile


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

    def row_scores(self) -> Floats:
        """The highest channel's, plus what each other channel has over the threshold."""
        scores = np.fmax.reduce(self.channel_scores, axis=1).astype(np.float64)
        alarms = scores > 1
        scores[alarms] = 1 + np.fmax(self.channel_scores[alarms] - 1, 0).sum(1, dtype=np.float64)
        return scores

    def part(self, rows: slice, series: Series) -> "Scored":
        """Those rows, of which `series` is the share."""
        before = self.signal[max(rows.start - 1, 0) :][:1]
        scores, causes, signal = self.channel_scores[rows], self.causes[rows], self.signal[rows]
        return Scored(series, scores, causes, signal, before, self.outage[rows])


@dataclass(frozen=True)
class Evidence:
    """What one channel showed in the rows where it alarmed."""

    first: tuple[int, datetime | None]
    last: tuple[int, datetime | None]
    """Rows in time order, counted from the first that was checked, with their times."""
    start_row: int
    stop_row: int
    """Rows of the input."""
    peak: float
    blame: float
    """The sum of what its scores have over the threshold."""
    causes: Ints
    """How many rows each cause accounts for."""
    low: float
    high: float
    """The least and the greatest of its signal, in its own units."""
    total: float
    """The sum of its signal."""
    travel: float
    """The sum of the signal's squared steps."""
    frozen: float
    """The value at which it was stuck, in its own units."""

    @classmethod
    def of(
        cls, scored: Scored, profile: Profile, rows_before: int, channel: int, rows: Ints
    ) -> "Evidence":
        series, first, last = scored.series, int(rows[0]), int(rows[-1])
        scores, causes = scored.channel_scores[rows, channel], scored.causes[rows, channel]
        signal = scored.signal[rows, channel].astype(np.float64)
        previous = np.where(rows > 0, scored.signal[rows - 1, channel], scored.before[0, channel])
        steady = series.values[rows, channel]
        if profile.total[channel] or profile.memory[channel]:
            steady = profile.centre[channel] + profile.scale[channel] * signal
        return cls(
            first=(rows_before + first, series.time_at(first)),
            last=(rows_before + last, series.time_at(last)),
            start_row=int(series.positions[rows].min()),
            stop_row=int(series.positions[rows].max()) + 1,
            peak=float(scores.max()),
            blame=float((scores - 1).sum(dtype=np.float64)),
            causes=np.bincount(causes, minlength=len(Cause)),
            low=steady.min(),
            high=steady.max(),
            total=signal.sum(),
            travel=np.square(signal - previous).sum(),
            frozen=series.values[rows[causes == Cause.STUCK], channel].max(initial=-np.inf),
        )

    def __add__(self, later: "Evidence") -> "Evidence":
        return Evidence(
            self.first,
            later.last,
            min(self.start_row, later.start_row),
            max(self.stop_row, later.stop_row),
            max(self.peak, later.peak),
            self.blame + later.blame,
            self.causes + later.causes,
            min(self.low, later.low),
            max(self.high, later.high),
            self.total + later.total,
            self.travel + later.travel,
            max(self.frozen, later.frozen),
        )

    @property
    def rows(self) -> int:
        return int(self.causes.sum())

    @property
    def cause(self) -> Cause:
        """The commonest, but a check's counts double: a method also alarms around a fault."""
        return max(Cause, key=lambda cause: self.causes[cause] * (1 + (cause != Cause.PATTERN)))
