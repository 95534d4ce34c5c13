"""Scored rows as points for a task's history."""

import time

import numpy as np

from wonted.arrays import Floats
from wonted.reading.time_axis import GAP_STEPS
from wonted.result import Judged
from wonted.store.history import LEVEL_POINTS, History, Trace

# Rows without times are placed where they arrived, at most a second apart, and a pause of over a
# minute between them is a gap.
UNTIMED_GAP_SECONDS = 60
# A checked file is thinned in blocks of this many cells, so that a large one needs little memory.
BLOCK_CELLS = 2**21
# Few enough that one file stays whole in the first level of the history.
FILE_POINTS = 3 * LEVEL_POINTS // 2


def add_new_rows(history: History, part: Judged, count: int) -> None:
    """Keep a stream's newest rows, with their scores as first seen."""
    rows = slice(max(len(part.series) - count, 0), len(part.series))
    if part.series.times is not None:
        times = _seconds(part, rows)
    else:
        now, extent, count = time.time(), history.extent(), rows.stop - rows.start
        since = min(max(now - count, extent[1] if extent else 0), now)
        times = np.linspace(since, now, count + 1)[1:]
    history.add(_trace(part, rows, times))


def trace_of_file(part: Judged) -> Trace | None:
    """None for rows without times, which have no place among others."""
    total, block = len(part.series), max(BLOCK_CELLS // len(part.series.channels), 1)
    if part.series.times is None or not total:
        return None
    pieces = []
    for start in range(0, total, block):
        rows = slice(start, min(start + block, total))
        points = 1 + FILE_POINTS * (rows.stop - start) // total
        pieces.append(_trace(part, rows, _seconds(part, rows)).thinned(points))
    return Trace.joined(pieces)


def expected_bands(part: Judged, rows: slice) -> Floats:
    """Float32 [rows, 2, channels]: the low and the high edge."""
    assert part.expected_band is not None
    with np.errstate(over="ignore"):
        bands = [part.expected_band(channel, rows) for channel in part.series.channels]
        return np.ascontiguousarray(np.array(bands, np.float32).T)


def _trace(part: Judged, rows: slice, times: Floats) -> Trace:
    series, bands = part.series, expected_bands(part, rows)
    values = series.values[rows].copy()
    for c in map(series.channels.index, part.totals):  # judged, and so drawn, by their rate
        before = series.values[rows.start - 1, c] if rows.start else np.nan
        values[:, c] = np.diff(values[:, c], prepend=before)
    with np.errstate(over="ignore"):
        lows, highs = (np.stack([values, bands[:, e]], 1).astype(np.float32) for e in (0, 1))
    step = series.times is not None and series.reading.step
    gap = (series.reading.gap or GAP_STEPS * step) if step else UNTIMED_GAP_SECONDS
    zoned = series.times is None or series.zone is not None
    trace = Trace(series.channels, zoned, times, times + gap, part.scores[rows], lows, highs)
    return Trace.joined([trace])  # a clock that was put back leaves rows out of order


def _seconds(part: Judged, rows: slice) -> Floats:
    assert part.series.times is not None
    return part.series.times[rows].view(np.int64) / 1e9
