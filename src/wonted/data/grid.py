"""Resampling to one row in each span of time."""

from dataclasses import replace

import numpy as np
import pandas as pd

from wonted.arrays import Floats, Ints
from wonted.data.instants import Times
from wonted.data.series import Series
from wonted.data.time_axis import span_seconds
from wonted.errors import WontedError


def resample(series: Series, every: str) -> Series:
    """The mean of each span that has any rows. These become the input's rows."""
    if series.times is None:
        raise WontedError(
            f"--every needs times, and {series.source} has none. Name their column with --time."
        )
    bins = bin_numbers(series.times, every)
    firsts = np.flatnonzero(np.diff(bins, prepend=bins[0] - 1))
    times = bin_times(bins[firsts], every)
    stopped = None if series.stopped is None else np.logical_or.reduceat(series.stopped, firsts)
    return replace(
        series,
        values=np.column_stack([bin_means(column, firsts) for column in series.values.T]),
        starts=np.unique(np.searchsorted(firsts, series.starts, side="right") - 1),
        off=np.zeros(len(firsts), bool),
        stopped=stopped,
        positions=np.arange(len(firsts)),
        index=time_index(times, series.zone, series.reading.time),
        times=times,
    )


def bin_numbers(times: Times, every: str) -> Ints:
    """Spans count from 1970, so that every file of a task falls on the same grid."""
    return times.view(np.int64) // _nanoseconds(every)


def bin_times(bins: Ints, every: str) -> Times:
    return (bins * _nanoseconds(every)).view("M8[ns]")


def bin_means(values: Floats, firsts: Ints) -> Floats:
    """The mean of the known values from each of `firsts` to the next; NaN if there are none."""
    known = np.isfinite(values)
    # Measured from a value of the span, so that equal values average to exactly themselves.
    lowest = np.fmin.reduceat(np.where(known, values, np.nan), firsts)
    excess = np.where(known, values - np.repeat(lowest, np.diff(firsts, append=len(values))), 0)
    counts = np.add.reduceat(known, firsts, dtype=np.int64)
    return lowest + np.add.reduceat(excess, firsts) / np.maximum(counts, 1)


def time_index(times: Times, zone: str | None, name: str | None) -> pd.DatetimeIndex:
    index = pd.DatetimeIndex(times, name=name)
    return index if zone is None else index.tz_localize("UTC").tz_convert(zone)


def _nanoseconds(every: str) -> int:
    return round(span_seconds(every) * 1e9)
