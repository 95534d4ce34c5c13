"""The order and pace of rows, changes of the clock, and where a series breaks."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pandas as pd

from wonted.arrays import Bools, Floats, Ints
from wonted.errors import WontedError
from wonted.reading.times import Times

# A few dropped samples are no gap. However uneven a task's sampling, this many steps are one.
GAP_STEPS, MOST_GAP_STEPS = 5, 30
# Rates differ when nearly all steps are off by this factor. Fewer steps than this don't tell.
RATE_FACTOR, NEARLY_ALL, ENOUGH_STEPS = 1.5, 0.9, 16
# Exports overlap when each step back in time repeats more rows than this.
OVERLAP_ROWS = 4
SAMPLED_RUNS, RUN_ROWS = 20, 5000
FOREVER = 2**63 - 1
UNITS = {"d": 86_400, "h": 3600, "min": 60, "s": 1, "ms": 0.001}
SPELLINGS = {
    "day": "d",
    "hr": "h",
    "hour": "h",
    "m": "min",
    "minute": "min",
    "sec": "s",
    "second": "s",
}


def breaks(times: Times, zoned: bool, step: float | None, gap: float | None) -> Bools:
    """The rows that start a segment: the first, and each after a gap or a step back.

    `step` and `gap` are those of the task's `Reading`, so two rows decide it by themselves.
    """
    found, ticks = np.ones(len(times), bool), _ticks(times)
    pauses = np.diff(ticks) if zoned or step is None else elapsed(ticks, step * 1e9)
    longest = FOREVER if step is None else min(round((gap or GAP_STEPS * step) * 1e9), FOREVER)
    # Without its sign, a step back is longer than any gap.
    np.greater(pauses.view(np.uint64), longest, out=found[1:])
    return found


def pace(times: Times) -> tuple[float | None, float | None]:
    """The usual seconds between rows, and the longest pause that is no gap."""
    pauses = _some_pauses(times)
    if not len(pauses):
        return None, None
    step, long = np.quantile(pauses, [0.5, 0.95], method="lower").tolist()
    return step, min(max(2 * long, GAP_STEPS * step), MOST_GAP_STEPS * step)


def check_rate(times: Times, step: float, gap: float | None, source: str) -> None:
    """Refuse rows that come at another rate than the task's: a window would span another time."""
    pauses = _some_pauses(times)
    if len(pauses) < ENOUGH_STEPS:
        return
    factor = RATE_FACTOR * (gap / (GAP_STEPS * step) if gap else 1)
    if max(np.mean(pauses > step * factor), np.mean(pauses < step / factor)) >= NEARLY_ALL:
        own = float(np.median(pauses))
        raise WontedError(
            f"{source} has a row every {span_name(own)}, but the task was taught with one every"
            f" {span_name(step)}. Export it at that rate, or teach the task again with --replace"
            f" --every {span_name(max(own, step)).replace(' ', '')}, which resamples all its input."
        )


def steps_back(times: Times) -> bool:
    ticks = _ticks(times)
    return bool((ticks[1:] < ticks[:-1]).any())


def time_order(times: Times, zoned: bool) -> Ints | None:
    """The rows from earliest to latest, or None if they stand so already."""
    ticks = _ticks(times)
    # Without a zone, equal times may be the two runs of a repeated hour, sorted into one.
    if not (steps_back(times) if zoned else (ticks[1:] <= ticks[:-1]).any()):
        return None
    rows = as_logged(times)
    times = times[rows] if zoned else SteadyClock.of(ticks[rows]).times.view("M8[ns]")
    order = np.argsort(times, kind="stable")
    # Where exports that overlap were put end to end, sorting would double each row that they share.
    shared = (_pauses(times[order]) == 0).sum() - (_pauses(times) == 0).sum()
    rows = rows if shared > OVERLAP_ROWS * (_pauses(times) < 0).sum() else rows[order]
    return None if (np.diff(rows) == 1).all() else rows


def as_logged(times: Times) -> Ints:
    """The rows as they stand or, if the newest is first, reversed: also those of equal time."""
    pauses, rows = _pauses(times), np.arange(len(times))
    return rows[::-1] if (pauses < 0).sum() > (pauses > 0).sum() else rows


def span_seconds(span: str) -> float:
    """The seconds in a span such as "30s" or "1.5 h"."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)? ?([a-z]+)", str(span).strip().lower())
    if found:
        word = found[2] if found[2] in UNITS else found[2].removesuffix("s")
        seconds = float(found[1] or 1) * UNITS.get(SPELLINGS.get(word, word), 0)
        if 1e-6 <= seconds <= 366 * UNITS["d"]:
            return seconds
    raise WontedError(
        f'--every cannot use "{span}". Give a span of up to a year, such as 30s, 1min, 2h or 1d.'
    )


def span_name(seconds: float) -> str:
    """A span in the largest unit that says it exactly, such as "90 s" or "5 min"."""
    for unit, size in UNITS.items():
        if seconds >= size and (size <= 1 or seconds % size == 0):
            return f"{seconds / size:g} {unit}"
    return f"{seconds * 1000:g} ms"


def _ticks(times: Times) -> Ints:
    return times.astype("M8[ns]", copy=False).view(np.int64)


def _pauses(times: Times) -> Floats:
    return np.diff(_ticks(times)) / 1e9


def _some_pauses(times: Times) -> Floats:
    """Pauses from all over the series, in runs so that no rhythm in the sampling is missed."""
    stride = max(len(times) // SAMPLED_RUNS, RUN_ROWS)
    runs = [_pauses(times[first : first + RUN_ROWS + 1]) for first in range(0, len(times), stride)]
    pauses = np.concatenate(runs)
    return pauses[pauses > 0]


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
