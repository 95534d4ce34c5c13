"""The order and pace of rows, and where a series breaks."""

import re

import numpy as np

from wonted.arrays import Bools, Floats, Ints
from wonted.errors import WontedError
from wonted.reading.clock_changes import SteadyClock, elapsed
from wonted.reading.instants import Times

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
