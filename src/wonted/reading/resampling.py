"""Resampling to one row in each span of time."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from wonted.arrays import Floats, Ints
from wonted.errors import WontedError
from wonted.reading.channel_kinds import full_turn, is_total, looks_like_angle
from wonted.reading.options import Reading
from wonted.reading.series import Series, Times, time_index
from wonted.reading.table import matching
from wonted.reading.time_axis import HOUR, elapsed, span_seconds

# A total needs this many rows in the average span to show its slope within one.
FEWEST_IN_A_SPAN = 1.5


def resample(series: Series, every: str, first_lesson: bool = False) -> Series:
    """The mean of each span that has any rows. These become the input's rows."""
    if series.times is None:
        raise WontedError(
            f"--every needs times, and {series.source} has none. Name their column with --time."
        )
    firsts = span_starts(series.times, series.zone, series.reading)
    reading, means = series.reading, []
    for name, column in zip(series.channels, series.values.T, strict=True):
        if first_lesson:
            reading = infer_aggregation(reading, name, column, firsts)
        means.append(span_values(name, column, series.times, firsts, reading))
    times = bin_times(bin_numbers(series.times[firsts], every), every)
    stopped = None if series.stopped is None else np.logical_or.reduceat(series.stopped, firsts)
    return replace(
        series,
        values=np.column_stack(means),
        starts=np.unique(np.searchsorted(firsts, series.starts, side="right") - 1),
        off=np.zeros(len(firsts), bool),
        stopped=stopped,
        positions=np.arange(len(firsts)),
        index=time_index(times, series.zone, reading.time),
        times=times,
        reading=reading,
    )


def span_starts(times: Times, zone: str | None, reading: Reading) -> Ints:
    """The first row in each span of the reading's `every`."""
    bins = bin_numbers(times, reading.every or "")
    new = np.diff(bins, prepend=bins[0] - 1) != 0
    if zone is None and within_hours(reading.every):  # an hour that the clock repeats is two
        ticks = times.view(np.int64)
        new[1:] |= elapsed(ticks, (reading.source_step or 0) * 1e9) > np.diff(ticks)
    return np.flatnonzero(new)


def infer_aggregation(reading: Reading, name: str, values: Floats, firsts: Ints) -> Reading:
    """Record whether a first lesson's channel must be averaged as an angle or as a total."""
    if looks_like_angle(name, values):
        return replace(reading, directions=(*reading.directions, name))
    means = _means(values, firsts)
    means = means[np.isfinite(means)]
    if np.isfinite(values).sum() < FEWEST_IN_A_SPAN * len(means) or not is_total([means]):
        return reading
    rise = float(np.median(np.diff(means)[np.diff(means) > 0]))
    return replace(reading, totals={**(reading.totals or {}), name: rise})


def span_values(name: str, values: Floats, times: Times, firsts: Ints, reading: Reading) -> Floats:
    """Each span's mean: circular for an angle, and for a running total its value halfway through.

    An export seldom fills its first and last span, and a total's mean there would be a false rate.
    """
    if matching(name, {*reading.angles, *reading.directions}):
        return _circular_means(values, firsts, full_turn(name))
    means, totals, every = _means(values, firsts), reading.totals or {}, reading.every
    total = matching(name, totals) if totals else None
    if total is None or every is None:
        return means
    places = np.where(np.isfinite(values), times.view(np.int64) % _nanoseconds(every), np.nan)
    places /= _nanoseconds(every)
    gain, width = (
        np.fmax.reduceat(x, firsts) - np.fmin.reduceat(x, firsts) for x in (values, places)
    )
    # One row shows no slope, and a counter or a clock that was put back shows a false one.
    back = np.r_[False, (np.diff(values) < 0) | (times[1:] <= times[:-1])]
    back[firsts] = False
    shown = (width > 0) & ~np.logical_or.reduceat(back, firsts)
    slope = np.divide(gain, width, out=np.full(len(firsts), totals[total]), where=shown)
    return means + slope * (0.5 - _means(places, firsts))


def within_hours(every: str | None) -> bool:
    """Whether spans stay as they are when the clock is moved by an hour."""
    return every is None or HOUR % _nanoseconds(every) == 0


def bin_numbers(times: Times, every: str) -> Ints:
    """Spans count from 1970, so that every file of a task falls on the same grid."""
    return times.view(np.int64) // _nanoseconds(every)


def bin_times(bins: Ints, every: str) -> Times:
    return (bins * _nanoseconds(every)).view("M8[ns]")


def _means(values: Floats, firsts: Ints) -> Floats:
    """The mean of the known values from each of `firsts` to the next; NaN if there are none."""
    known = np.isfinite(values)
    lowest = np.fmin.reduceat(np.where(known, values, np.nan), firsts)
    sizes, counts = np.diff(firsts, append=len(values)), np.add.reduceat(known, firsts, dtype=int)
    # Measured from a value of the span, so that equal values average to exactly themselves;
    # halved, and divided before they are added, so that no float is too large.
    excess = np.where(known, values / 2 - np.repeat(lowest / 2, sizes), 0)
    half = np.add.reduceat(excess / np.repeat(np.maximum(counts, 1), sizes), firsts)
    return lowest + half + half


def _circular_means(angles: Floats, firsts: Ints, turn: float) -> Floats:
    """As `_means`, but 359 and 1 average to 0. A value that is no angle stays in plain sight."""
    low, high = (extreme.reduceat(angles, firsts) for extreme in (np.fmin, np.fmax))
    crosses = (high / 2 - low / 2 > turn / 4) & (low >= -turn / 2) & (high <= turn)
    radians = angles / turn * (2 * np.pi)
    sines, cosines = (_means(part(radians), firsts) for part in (np.sin, np.cos))
    means = np.arctan2(sines, cosines) / (2 * np.pi) * turn
    return np.where(crosses, np.where(low < 0, means, means % turn), _means(angles, firsts))


@lru_cache
def _nanoseconds(every: str) -> int:
    return round(span_seconds(every) * 1e9)
