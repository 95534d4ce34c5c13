"""The result of checking a series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from wonted.alarms.tracking import Finding
from wonted.arrays import Floats
from wonted.data.series import Series
from wonted.result import Result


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


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SeriesResult(Result):
    channel_scores: pd.DataFrame
    """A column per channel, on the input's index. A row's score is the highest of them."""
    parts: Sequence[Judged]
    """One for each task: several where a long table was split by machine."""
