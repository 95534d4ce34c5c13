"""A new level that was marked as normal while it went on, before it had shown all that it does."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wonted.arrays import Bools
from wonted.incident import SeriesIncident
from wonted.series.channels import Channels
from wonted.series.incidents import KINDS
from wonted.series.model import Scored

# A lesson of this many rows has seen the slowest of a level's statistics several times over.
ENOUGH_ROWS = 256
# The same machine at another level spans its taught range, and by chance this much more.
MARGIN = 1.25
# The first rows of something else may not alarm yet, and must not be learned.
ONSET_ROWS = 8
# An incident may start this many rows before its level does.
EARLY_ROWS = 3
BELOW_ALARM = np.nextafter(np.float32(1), np.float32(0))


@dataclass(frozen=True)
class Level:
    """The incident's channels do not alarm from its start until anything different happens."""

    incident: SeriesIncident
    """With the rows that the level has had so far."""
    marked: int
    """The row at which it was marked."""
    low: tuple[float, ...]
    high: tuple[float, ...]
    """For each channel, how far its signal may go."""
    learning: bool
    stop: int | None = None

    @classmethod
    def of(cls, incident: SeriesIncident, scored: Scored, channels: Channels) -> Self:
        """`scored` are the latest rows, which the incident lasts to."""
        first, marked = int(scored.series.positions[0]), int(scored.series.positions[-1]) + 1
        seen = scored.signal[max(min(incident.start_row + EARLY_ROWS, marked - 1) - first, 0) :]
        least, most = np.fmin.reduce(seen), np.fmax.reduce(seen)
        taught = channels.scaled(channels.high) - channels.scaled(channels.low)
        width = MARGIN * np.fmax(taught, most - least)
        low, high = tuple((most - width).tolist()), tuple((least + width).tolist())
        short = marked - incident.start_row < ENOUGH_ROWS
        return cls(incident, marked, low, high, short, None if short else marked)

    @property
    def complete(self) -> bool:
        """Whether it is time to make a lesson of its rows."""
        enough = self.incident.stop_row - self.incident.start_row >= ENOUGH_ROWS
        return self.learning and (enough or self.stop is not None)

    def learned(self, rows: int) -> Self:
        """From that row on, the lesson decides."""
        return replace(self, learning=False, stop=rows if self.stop is None else self.stop)

    def follow(self, scored: Scored) -> Self:
        """Bring its alarms among the scores under 1, and return it as it stands after them."""
        series, level = scored.series, self
        own = np.isin(series.channels, self.incident.channels)
        if self.stop is None:
            [others] = (self._different(scored, own) & (series.positions >= self.marked)).nonzero()
            stop = int(series.positions[others[0]]) if len(others) else None
            last = max((stop or int(series.positions[-1]) + 1) - ONSET_ROWS, self.marked)
            end = series.time_at(last - 1 - int(series.positions[0]))
            level = replace(
                self, incident=replace(self.incident, stop_row=last, end=end), stop=stop
            )
        cells = np.ix_(series.positions < (np.inf if level.stop is None else level.stop), own)
        scored.channel_scores[cells] = np.minimum(scored.channel_scores[cells], BELOW_ALARM)
        return level

    def _different(self, scored: Scored, own: Bools) -> Bools:
        """The rows that leave the level, break another rule, or alarm in another channel."""
        alarms = scored.channel_scores >= 1
        rules = [cause for cause, kind in KINDS.items() if kind != self.incident.kind]
        outside = (scored.signal < self.low) | (scored.signal > self.high)
        return np.count_nonzero(alarms & (~own | outside | np.isin(scored.causes, rules)), 1) > 0
