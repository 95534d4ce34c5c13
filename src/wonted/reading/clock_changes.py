"""Summer time on a clock that names no zone: an hour is skipped, and later one is repeated.

The times show that a clock was changed, but only an hour at which some country changes its clocks
is believed. So an outage of an hour, or a row out of order, is nearly always taken for what it is.
Times and spans here are whole nanoseconds.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pandas as pd

from wonted.arrays import Bools, Ints

HOUR = 3600 * 10**9
FORWARD, BACK = 1, -1
# One place for each rule of summer time that is in wide use, or was in this century.
PLACES = (
    *("Europe/London", "Europe/Berlin", "Europe/Helsinki", "America/New_York"),
    *("America/Mexico_City", "America/Santiago", "America/Sao_Paulo", "Australia/Sydney"),
    *("Pacific/Auckland", "Asia/Jerusalem", "Africa/Cairo"),
)
YEARS = range(1980, 2100)


def elapsed(times: Ints, step: float) -> Ints:
    """From each row to the next, without an hour that the clock was moved between them.

    Rows usually come `step` apart. Two rows decide it by themselves, so a stream agrees.
    """
    pauses = np.diff(times)
    for move in (FORWARD, BACK):
        odd = np.flatnonzero(pauses > step + HOUR / 2 if move > 0 else pauses < step - HOUR / 2)
        odd = odd[pauses[odd] > move * HOUR]
        pauses[odd[may_change(times[odd], times[odd + 1], move)]] -= move * HOUR
    return pauses


def may_change(before: Ints, after: Ints, move: int) -> Bools:
    """Whether a clock may have been moved between showing each time `before` and that `after`."""
    hours = _hours(np.concatenate([before, after]), move)
    low, high = (before, after - HOUR) if move == FORWARD else (before - HOUR, after)
    return np.searchsorted(hours, high, side="right") > np.searchsorted(hours, low)


@dataclass(frozen=True)
class SteadyClock:
    """What a clock would have shown that was never changed."""

    times: Ints
    changes: tuple[tuple[int, int], ...] = ()
    """When, on this clock, the other was moved, and which way."""

    @classmethod
    def of(cls, shown: Ints, tags: Ints | None = None) -> Self:
        """From times in the order in which they were logged, or sorted, for each of the tags."""
        hours = sorted((h, move) for move in (FORWARD, BACK) for h in _hours(shown, move).tolist())
        order = np.argsort(shown, kind="stable")
        ordered, times = shown[order], shown.copy()
        tags = np.zeros_like(shown) if tags is None else tags
        changes, shift = [], 0
        for hour, move in hours:
            early, start, stop, late = np.searchsorted(ordered, hour + HOUR * np.arange(-1, 3))
            if move == FORWARD:
                if not early < start == stop < late:
                    continue
                times[order[stop:]] -= HOUR
                changes.append((hour + shift, move))
            else:
                stop = np.searchsorted(ordered, hour + HOUR, side="right")
                before, rows = order[early:start], order[start:stop]
                again = _second_time(shown, tags, rows)
                # Rows that were in disorder before that hour tell nothing about the clock.
                if len(_second_time(shown, tags, before)) or (shown[again] >= hour + HOUR).all():
                    continue
                # The hour's end was first shown before the change, if rows are named by their end.
                ends = rows[shown[rows] == hour + HOUR]
                firsts = np.isin(tags[ends], tags[again][shown[again] == hour + HOUR])
                times[np.union1d(again, ends[~firsts])] += HOUR
                times[order[stop:]] += HOUR
                changes.append((hour + shift + HOUR, move))
            shift -= move * HOUR
        return cls(times, tuple(changes))

    def shown(self, times: Ints) -> Ints:
        """What the changed clock showed at these times."""
        moments, moves = np.array(self.changes, np.int64).reshape(-1, 2).T
        return times + HOUR * np.cumsum([0, *moves])[np.searchsorted(moments, times, side="right")]


def _second_time(shown: Ints, tags: Ints, rows: Ints) -> Ints:
    """Those of the rows that follow a step back within their tag, or repeat its last time."""
    rows = rows[np.lexsort((rows, tags[rows]))]
    same_tag, pauses = np.diff(tags[rows]) == 0, np.diff(shown[rows])
    marks = np.where(same_tag & (pauses >= 0), 0, np.arange(len(pauses)))
    latest = np.maximum.accumulate(marks)  # the last step back, or change of tag
    return rows[1:][same_tag & ((pauses == 0) | (same_tag & (pauses < 0))[latest])]


def _hours(times: Ints, move: int) -> Ints:
    """The start of each hour that is skipped or repeated somewhere, in the years of the times."""
    if not len(times):
        return times
    first, last = (pd.Timestamp(end).year for end in (times.min(), times.max()))
    years = range(max(first, YEARS.start), min(last + 1, YEARS.stop))
    return np.concatenate([times[:0], *(_hours_of_year(year)[move] for year in years)])


@cache
def _hours_of_year(year: int) -> dict[int, Ints]:
    instants = pd.date_range(str(year), str(year + 1), freq="h", tz="UTC", unit="ns")
    clocks = np.array([instants.tz_convert(p).tz_localize(None).to_numpy() for p in PLACES])
    shown = clocks.view(np.int64)
    pauses = np.diff(shown)
    skipped, repeated = shown[:, :-1][pauses == 2 * HOUR] + HOUR, shown[:, :-1][pauses == 0]
    return {FORWARD: np.unique(skipped), BACK: np.unique(repeated)}
