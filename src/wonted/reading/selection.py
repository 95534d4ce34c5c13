"""Choosing rows by position or by time."""

from typing import Any

import numpy as np
import pandas as pd

from wonted.arrays import Bools
from wonted.errors import WontedError
from wonted.reading.instants import Times
from wonted.reading.options import Selection
from wonted.reading.series import Series
from wonted.reading.time_column import to_instants


def select(series: Series, selection: Selection) -> Series:
    """The rows that `selection` keeps. They keep their positions, and their segments."""
    if selection.rows is None and selection.start is None and selection.end is None:
        return series
    keep = _by_position(series, selection.rows)
    for option, bound in (("--from", selection.start), ("--to", selection.end)):
        if bound is not None:
            times, (moment,) = on_clock_of(series, pd.Series([bound]), option)
            keep &= times >= moment if option == "--from" else times < moment
    rows = np.flatnonzero(keep)
    if not len(rows):
        span = f", from {series.time_at(0)} to {series.time_at(-1)}"
        raise WontedError(
            f"No rows of {series.source} are in the chosen range. It has {len(series):,} rows"
            f"{'' if series.times is None else span}. Choose another with --rows, --from or --to."
        )
    segments = np.searchsorted(series.starts, rows, side="right")
    part = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows
    return series.take(part, np.flatnonzero(np.diff(segments, prepend=0)))


def on_clock_of(series: Series, given: "pd.Series[Any]", where: str) -> tuple[Times, Times]:
    """The series' times, and the given ones. A time without a zone is on the series' clock."""
    if series.times is None:
        raise WontedError(
            f"{where} gives times, but {series.source} has no time column. Give rows instead."
        )
    instants = to_instants(given, series.reading.day_first, where)
    moments = pd.DatetimeIndex(instants.times)
    # A small number would count seconds, and "2024" is not 34 minutes into 1970.
    unread = (moments.isna() | (moments.year == 1970)) & (series.times[0] >= np.datetime64("1971"))
    unread = (unread | moments.isna()) & given.notna().to_numpy()
    if unread.any():
        raise WontedError(
            f"{where} has {str(given.iloc[unread.argmax()])[:40]!r}, which is not a time."
            " Write it as 2024-01-31 or 2024-01-31 14:30."
        )
    if series.zone and not instants.zone:
        summer = np.ones(len(moments), bool)
        moments = moments.tz_localize(series.zone, ambiguous=summer, nonexistent="shift_forward")
    elif instants.zone and not series.zone:
        moments = moments.tz_localize("UTC").tz_convert(instants.zone).tz_localize(None)
    return series.times, moments.to_numpy("M8[ns]")


def _by_position(series: Series, rows: slice | None) -> Bools:
    if rows is None:
        return np.ones(len(series), bool)
    ends = (rows.start, rows.stop) if isinstance(rows, slice | range) else ("", "")
    if not all(isinstance(end, int | np.integer | None) for end in ends) or (rows.step or 1) != 1:
        raise WontedError(f"rows={rows!r} is not a run of rows. Give one such as slice(0, 400).")
    start, stop, _ = slice(*ends).indices(int(series.positions.max()) + 1)
    return (start <= series.positions) & (series.positions < stop)
