"""The order and spacing of rows, changes of the clock, and where a series breaks."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from wonted.arrays import Bools, Floats, Ints
from wonted.errors import WontedError
from wonted.reading.series import Times

# A few dropped samples are no gap. However uneven a task's sampling, this many steps are one.
GAP_STEPS, MOST_GAP_STEPS = 5, 30
# Rates differ when nearly all steps are off by this factor. Fewer steps than this don't tell.
RATE_FACTOR, NEARLY_ALL, ENOUGH_STEPS = 1.5, 0.9, 16
# Exports overlap when each step back in time repeats more rows than this.
OVERLAP_ROWS = 4
SAMPLED_RUNS, RUN_ROWS = 20, 5000
FOREVER = 2**63 - 1
UNITS = {"d": 86_400, "h": 3600, "min": 60, "s": 1, "ms": 0.001}
HOUR = 3600 * 10**9
FORWARD, BACK = 1, -1


def breaks(times: Times, zoned: bool, step: float | None, gap: float | None) -> Bools:
    """The rows that start a segment: the first, and each after a gap or a step back.

    `step` and `gap` are those of the task's `Reading`, so each result depends on two rows alone.
    """
    found, ticks = np.ones(len(times), bool), _ticks(times)
    pauses = np.diff(ticks) if zoned or step is None else elapsed(ticks, step * 1e9)
    longest = FOREVER if step is None else min(round((gap or GAP_STEPS * step) * 1e9), FOREVER)
    # Without its sign, a step back is longer than any gap.
    np.greater(pauses.view(np.uint64), longest, out=found[1:])
    return found


def step_and_gap(times: Times) -> tuple[float | None, float | None]:
    """The usual seconds between rows, and the longest pause that is no gap."""
    pauses = _sampled_pauses(times)
    if not len(pauses):
        return None, None
    step, long = np.quantile(pauses, [0.5, 0.95], method="lower").tolist()
    return step, min(max(2 * long, GAP_STEPS * step), MOST_GAP_STEPS * step)


def check_rate(times: Times, step: float, gap: float | None, source: str) -> None:
    """Refuse rows that come at another rate than the task's: a window would span another time."""
    pauses = _sampled_pauses(times)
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
    rows = logging_order(times)
    times = times[rows] if zoned else SteadyClock.of(ticks[rows]).times.view("M8[ns]")
    order = np.argsort(times, kind="stable")
    # Where exports that overlap were put end to end, sorting would double each row that they share.
    shared = (_pauses(times[order]) == 0).sum() - (_pauses(times) == 0).sum()
    rows = rows if shared > OVERLAP_ROWS * (_pauses(times) < 0).sum() else rows[order]
    return None if (np.diff(rows) == 1).all() else rows


def logging_order(times: Times) -> Ints:
    """The rows in the order that they were written: reversed, if the newest comes first."""
    pauses, rows = _pauses(times), np.arange(len(times))
    return rows[::-1] if (pauses < 0).sum() > (pauses > 0).sum() else rows


def span_seconds(span: str) -> float:
    """The seconds in a span such as "30s" or "1.5 h"."""
    if found := re.fullmatch(r"([\d.]*) ?([a-z]+)", str(span).strip().lower()):
        unit = re.sub(r"(?<=..)s$", "", found[2])
        with suppress(ValueError, OverflowError):
            length = pd.Timedelta(f"{found[1] or 1} {unit.upper() if unit in 'dw' else unit}")
            if pd.Timedelta(microseconds=1) <= length <= pd.Timedelta(days=366):
                return length.total_seconds()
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


def _sampled_pauses(times: Times) -> Floats:
    """Pauses from all over the series, in runs so that no rhythm in the sampling is missed."""
    stride = max(len(times) // SAMPLED_RUNS, RUN_ROWS)
    runs = [_pauses(times[first : first + RUN_ROWS + 1]) for first in range(0, len(times), stride)]
    pauses = np.concatenate(runs)
    return pauses[pauses > 0]


def in_utc(times: Times, zone: str, tags: Ints | None = None) -> Times:
    """Times on that zone's clock, in UTC. The order of the rows tells a repeated hour's passes."""
    try:
        ZoneInfo(zone)
    except KeyError, ValueError, OSError:
        raise WontedError(
            f'--timezone does not know "{zone}". Give a name such as Europe/Berlin or UTC.'
        ) from None
    index, shown, hour = pd.DatetimeIndex(times), _ticks(times), pd.Timedelta(hours=1)
    passes = [
        index.tz_localize(zone, ambiguous=np.full(len(index), summer), nonexistent=hour).asi8
        for summer in (True, False)
    ]
    result, logged = np.minimum(*passes), logging_order(times)
    twice = np.flatnonzero(passes[0] != passes[1])
    starts, firsts = np.unique(shown[twice] // HOUR * HOUR, return_index=True)
    shown, tags = shown[logged], None if tags is None else tags[logged]
    for start, offset in zip(
        starts, result[twice[firsts]] - _ticks(times)[twice[firsts]], strict=True
    ):
        before = np.flatnonzero((start - HOUR <= shown) & (shown < start))
        rows = np.flatnonzero((start <= shown) & (shown <= start + HOUR))
        if len(again := _second_pass(shown, tags, before, rows, start)):
            result[logged[rows]] = shown[rows] + offset + HOUR * np.isin(rows, again)
    return result.view("M8[ns]")


def second_pass(time: int, zone: str) -> int:
    """The later instant at which the zone's clock shows the same; this one if there is none."""
    first, later = (pd.Timestamp(t, tz=zone).tz_localize(None) for t in (time, time + HOUR))
    return time + HOUR if first == later else time


def elapsed(times: Ints, step: float) -> Ints:
    """The nanoseconds from each row to the next, less any change to or from summer time.

    That is for times without a zone, which usually come `step` nanoseconds apart. Each result
    depends on two rows alone, so a stream gets the same.
    """
    pauses = np.diff(times)
    for move in (FORWARD, BACK):
        odd = np.flatnonzero(pauses > step + HOUR / 2 if move > 0 else pauses < step - HOUR / 2)
        # A jump forward must leave about one step, or it is an outage.
        rest = pauses[odd] - move * HOUR
        odd = odd[(rest > 0) & (rest < (RATE_FACTOR * step if move > 0 else HOUR + step))]
        pauses[odd[may_change(times[odd], times[odd + 1], move)]] -= move * HOUR
    return pauses


def may_change(before: Ints, after: Ints, move: int) -> Bools:
    """Whether a clock may have been moved between showing each time `before` and that `after`."""
    hours = _hours(np.concatenate([before, after]))
    low, high = (before, after - HOUR) if move == FORWARD else (before - HOUR, after)
    return np.searchsorted(hours, high, side="right") > np.searchsorted(hours, low)


@dataclass(frozen=True)
class SteadyClock:
    """Local times with summer time undone, as on a clock that is never changed."""

    times: Ints
    changes: tuple[tuple[int, int], ...] = ()
    """For each change of the local clock: when it came on this one, and FORWARD or BACK."""

    @classmethod
    def of(cls, shown: Ints, tags: Ints | None = None) -> Self:
        """From times in the order in which they were logged, or sorted, for each of the tags."""
        order, hours = np.argsort(shown, kind="stable"), _hours(shown)
        ordered, times = shown[order], shown.copy()
        changes, shift = [], 0
        bounds = np.searchsorted(ordered, hours[:, None] + HOUR * np.arange(-1, 3))
        filled = ordered[np.diff(ordered // HOUR, prepend=0) != 0] // HOUR
        near = bounds[:, 0] < bounds[:, -1]
        for hour, (early, start, stop, late) in zip(
            hours[near].tolist(), bounds[near], strict=True
        ):
            if early < start == stop < late:
                # Where other hours of that day are empty as well, the log is just sparse.
                day = filled[np.abs(filled - hour // HOUR) <= 12]
                if np.ptp(day) > len(day):
                    continue
                changes.append((hour + shift, FORWARD))
            elif stop - start > 1:
                stop = np.searchsorted(ordered, hour + HOUR, side="right")
                again = _second_pass(shown, tags, order[early:start], order[start:stop], hour)
                if not len(again):
                    continue
                times[again] += HOUR
                changes.append((hour + shift + HOUR, BACK))
            else:
                continue
            times[order[stop:]] -= changes[-1][1] * HOUR
            shift -= changes[-1][1] * HOUR
        return cls(times, tuple(changes))

    def shown(self, times: Ints) -> Ints:
        """What the local clock showed at these times."""
        moments, moves = np.array(self.changes, np.int64).reshape(-1, 2).T
        return times + HOUR * np.cumsum([0, *moves])[np.searchsorted(moments, times, side="right")]


def _second_pass(shown: Ints, tags: Ints | None, before: Ints, rows: Ints, hour: int) -> Ints:
    """Those of an hour's rows that came after the clock was put back; none if it was not.

    `rows` include the hour's end, and `before` are those of the hour before.
    """
    tags = np.broadcast_to(0, len(shown)) if tags is None else tags
    # Rows follow a step back or, if they were sorted, repeat a time. What the hour before does
    # as well tells nothing about the clock, and neither does a stray row or two.
    for earlier, again in zip(
        _repeats(shown, tags, before), _repeats(shown, tags, rows), strict=True
    ):
        inner = shown[again] < hour + HOUR
        if not len(earlier) and inner.any() and 4 * len(again) > len(rows):
            # The hour's end was first shown before the change, if rows are named by their end.
            ends = rows[shown[rows] == hour + HOUR]
            return np.union1d(again, ends[~np.isin(tags[ends], tags[again][~inner])])
    return rows[:0]


def _repeats(shown: Ints, tags: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The rows that follow a step back within their tag; and those that repeat its last time."""
    rows = rows[np.lexsort((rows, tags[rows]))]
    same_tag, pauses = np.diff(tags[rows]) == 0, np.diff(shown[rows])
    marks = np.where(same_tag & (pauses >= 0), 0, np.arange(len(pauses)))
    latest = np.maximum.accumulate(marks)  # the last step back, or change of tag
    back = (same_tag & (pauses < 0))[latest]
    return rows[1:][same_tag & back], rows[1:][same_tag & (pauses == 0)]


def _hours(times: Ints) -> Ints:
    """The start of each hour near the times that a clock without a zone may skip or repeat.

    Clocks are changed in the small hours of a weekend in spring or autumn. Which hour is for
    the rows to show.
    """
    if not len(times):
        return times
    hours = np.arange(times.min() // HOUR - 1, times.max() // HOUR + 2)
    night = (hours + 1).astype("M8[h]")  # from 23:00
    month = night.astype("M8[M]").astype(int) % 12 + 1
    weekend = np.is_busday(night.astype("M8[D]"), "Fri Sat Sun")
    return hours[weekend & ((hours + 1) % 24 <= 4) & np.isin(month, (2, 3, 4, 9, 10, 11))] * HOUR
