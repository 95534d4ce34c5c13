"""Cutting a series into the stretches that are judged, so that no window spans a long hole."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from wonted.arrays import Floats, Ints, runs
from wonted.reading.series import Series
from wonted.series.profile import Stretch

# A straight line over a few missing cells passes for data. Over more, it would look like a fault.
SHORT_HOLE = 4
# Bounds how far ahead a stream must look to know whether a hole is short.
SLOWEST_SENSOR = 256


def stretch_spans(series: Series, bridged: Ints) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of rows to judge.

    A run ends at a gap in time, where the machine stops, and where any channel's hole of more
    than `bridged` [channels] rows begins or ends.
    """
    missing = np.isnan(series.values)
    edges = [series.starts, np.array([len(series)]), runs(series.off).ravel()]
    for channel in np.flatnonzero(missing.any(axis=0)):
        holes = runs(missing[:, channel])
        edges.append(holes[holes[:, 1] - holes[:, 0] > bridged[channel]].ravel())
    for start, stop in pairwise(np.unique(np.concatenate(edges)).tolist()):
        if not series.off[start] and not missing[start:stop].all():
            yield start, stop


def stretch_of(series: Series, start: int, stop: int) -> Stretch:
    """Those rows, with a straight line across each hole in a channel that has any data there."""
    values = series.values[start:stop]
    present = ~np.isnan(values)
    if not present.all():
        values = values.copy()
        for channel in np.flatnonzero(present.any(axis=0) & ~present.all(axis=0)):
            known = np.flatnonzero(present[:, channel])
            values[:, channel] = np.interp(np.arange(len(values)), known, values[known, channel])
    times = None if series.times is None else series.times[start:stop].view(np.int64)
    return Stretch(values, present, times)


def holes_to_bridge(values: Floats) -> Ints:
    """The longest hole to fill in each channel: more for a sensor that reports less often."""
    bridged = np.full(values.shape[1], SHORT_HOLE)
    missing = np.isnan(values)
    for channel in np.flatnonzero(missing.any(axis=0)):
        known = np.flatnonzero(~missing[:, channel])
        if len(known) > 1:
            usual = np.quantile(np.diff(known) - 1, 0.9)
            bridged[channel] = np.clip(2 * usual, SHORT_HOLE, SLOWEST_SENSOR)
    return bridged
