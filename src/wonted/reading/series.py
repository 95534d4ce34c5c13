"""A series: named channels in time order, and the way back to the input's order."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wonted.arrays import Bools, Floats, Ints
from wonted.reading.options import Reading

type Times = NDArray[np.datetime64]


@dataclass(frozen=True, eq=False)
class Series:
    """Rows in time order. Every array here has one entry per row, except `starts`."""

    values: Floats
    """Float64 [rows, channels], NaN where a cell is missing."""
    channels: tuple[str, ...]
    starts: Ints
    """The first row of each unbroken segment: 0, and every row after a gap or a seam."""
    off: Bools
    """Rows where the machine was stopped or restarting, or that were excluded from a lesson."""
    positions: Ints
    """Where each row stood in the input, counted from 0 before any selection."""
    index: pd.Index
    """The input's label for each row."""
    times: Times | None = None
    """Nanoseconds: in UTC where `zone` is set, otherwise as the input's clock showed them."""
    zone: str | None = None
    source: str = "the data"
    """What to call the input in a message: a file's name where there is one."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Each column that is neither time nor a channel, with the reason in a few words."""
    notes: tuple[str, ...] = ()
    """Sentences on anything else that reading did and the user should know."""
    stopped: Bools | None = None
    """Where the task has an `off` comparison: the rows at which it holds."""
    reading: Reading = field(default_factory=Reading)
    """How the input was read, so that labels and events can be laid on the same rows."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: slice | Ints, starts: Ints) -> Self:
        """Those rows, in segments that begin at `starts` among them."""
        return replace(
            self,
            values=self.values[rows],
            starts=starts,
            off=self.off[rows],
            positions=self.positions[rows],
            index=self.index[rows],
            times=None if self.times is None else self.times[rows],
            stopped=None if self.stopped is None else self.stopped[rows],
        )

    def part(self, rows: slice) -> Self:
        """A run of rows. The first is among `starts` only if it began a segment in the whole."""
        inside = (rows.start <= self.starts) & (self.starts < rows.stop)
        return self.take(rows, self.starts[inside] - rows.start)

    def time_at(self, row: int) -> pd.Timestamp | None:
        """The time of a row, in the input's zone."""
        if self.times is None:
            return None
        moment = pd.Timestamp(self.times[row])
        return moment if self.zone is None else moment.tz_localize("UTC").tz_convert(self.zone)


def time_index(times: Times, zone: str | None, name: str | None) -> pd.DatetimeIndex:
    index = pd.DatetimeIndex(times, name=name)
    return index if zone is None else index.tz_localize("UTC").tz_convert(zone)
