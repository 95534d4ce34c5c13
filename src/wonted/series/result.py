"""The result of checking a series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wonted.arrays import Floats
from wonted.reading.series import Series, time_index
from wonted.result import Result
from wonted.series.tracking import Finding


@dataclass(frozen=True, eq=False)
class Judged:
    """One task's share of a result, in time order, with what a report needs to explain it."""

    task: str | None
    method: str
    series: Series
    scores: Floats
    findings: Sequence[Finding]
    nearest_taught: Callable[[str, slice], Floats]
    """For a channel and rows of `series`: the most alike taught stretch, in the same units.

    It is as long as the rows, or shorter where no taught segment is that long."""
    illustrate: Callable[[str, int], dict[str, tuple[Floats, Floats]]]
    """For a channel and a row: the method's titled maps, for a taught window and for this one.

    Empty unless the method draws any."""
    totals: Sequence[str] = ()
    """The channels that are judged by their rate."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SeriesResult(Result):
    channel_scores: pd.DataFrame
    """A column per channel, on the input's index. A row's score is the highest of them."""
    parts: Sequence[Judged]
    """One for each task: several where a long table was split by machine."""

    def to_table(self) -> pd.DataFrame:
        """`to_frame`, led by each row's time where the input had times but not as its index."""
        frame, all_series = self.to_frame(), [part.series for part in self.parts]
        times = [series.times for series in all_series if series.times is not None]
        if len(times) == len(all_series) and not isinstance(frame.index, pd.DatetimeIndex):
            order = np.argsort(np.concatenate([s.positions for s in all_series]), kind="stable")
            in_order = np.concatenate(times)[order]
            frame.insert(0, "time", time_index(in_order, all_series[0].zone, None))
        return frame
