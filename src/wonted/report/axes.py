"""Where values and rows fall in a chart, as shares of its height and width, and their labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator

from wonted.arrays import Floats, Ints
from wonted.reading.series import Series

# The least room between labels, as a share of the axis.
ROOM_ACROSS = 0.13
ROOM_FOR_DATES = 0.24
ROOM_UP = 0.12
# A pause of this many steps, and this share of the time that has rows, misplaces round times.
GAP_STEPS, GAP_SHARE = 4, 0.01
MOST_GAP_TICKS = 20
SECONDS_A_DAY, SECONDS_SHOWN_UNDER = 86_400, 900
THRESHOLD_HEIGHT = 0.35
ROUND_STEPS = [1, 2, 5, 10]
# For ticks that are years, months, days, hours, minutes and seconds apart; then for those among
# them that begin the next larger unit.
TIME_FORMATS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S.%f"]
ROUND_TIME_FORMATS = ["%Y", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S.%f"]


class Tick(NamedTuple):
    at: float
    label: str


@dataclass(frozen=True)
class ScoreScale:
    """Linear up to the threshold and logarithmic over it, so no peak can flatten the rest."""

    top: float

    @classmethod
    def around(cls, scores: Floats) -> ScoreScale:
        return cls(1.2 * float(scores[np.isfinite(scores)].max(initial=5)))

    def heights(self, values: Floats) -> Floats:
        over = np.log(values.clip(1, self.top)) / np.log(self.top)
        return THRESHOLD_HEIGHT * values.clip(0, 1) + (1 - THRESHOLD_HEIGHT) * over

    def ticks(self) -> list[Tick]:
        steps = [1.0] if self.top > 100 else [1.0, 2.0, 5.0]
        scores = np.r_[0, np.outer(10 ** np.arange(np.log10(self.top)), steps).ravel()]
        scores = scores[scores <= self.top]
        return spaced(
            map(Tick, self.heights(scores), map("{:g}".format, scores), strict=True), ROOM_UP
        )


@dataclass(frozen=True)
class ValueScale:
    """Linear, in a channel's own units."""

    low: float
    high: float

    @classmethod
    def around(cls, values: Floats) -> ValueScale:
        known = values[np.isfinite(values)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
        margin = 0.08 * (high - low or abs(high) or 1)
        return cls(low - margin, high + margin)

    def heights(self, values: Floats) -> Floats:
        return (values - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[Tick]:
        values = np.asarray(MaxNLocator(most, steps=ROUND_STEPS).tick_values(self.low, self.high))
        values = values[(self.low <= values) & (values <= self.high)]
        return list(map(Tick, self.heights(values), map("{:,.14g}".format, values), strict=True))


def row_ticks(series: Series, rows: slice) -> list[Tick]:
    """Times, or row numbers where there are none. Every row is equally wide, so a gap in time has
    no width, and no tick names a time within one."""
    first, last = series.time_at(rows.start), series.time_at(rows.stop - 1)
    if series.times is None or first is None or last is None or first == last:
        axis = series.positions[rows]
        marks = MaxNLocator(8, steps=ROUND_STEPS, integer=True).tick_values(axis[0], axis[-1])
        return _placed(np.asarray(marks), [f"{mark:,.0f}" for mark in marks], axis)
    axis = date2num(series.times[rows])
    pauses = np.diff(axis)
    step = float(np.median(pauses))
    if (pauses < 0).any() or pauses.max() > max(GAP_STEPS * step, GAP_SHARE * step * len(axis)):
        return _own_times(series, rows, pauses, step)
    locator = AutoDateLocator(first.tzinfo, minticks=3, maxticks=9)
    marks = locator.tick_values(first.to_pydatetime(False), last.to_pydatetime(False))
    formatter = ConciseDateFormatter(
        locator, first.tzinfo, TIME_FORMATS, zero_formats=ROUND_TIME_FORMATS
    )
    return _placed(np.asarray(marks), formatter.format_ticks(list(marks)), axis)


def _placed(marks: Floats, labels: Iterable[str], axis: Floats | Ints) -> list[Tick]:
    places = (np.interp(marks, axis, np.arange(len(axis)), np.nan, np.nan) + 0.5) / len(axis)
    ticks = (Tick(at, label) for at, label in zip(places, labels, strict=True) if not np.isnan(at))
    return spaced(ticks, ROOM_ACROSS)


def _own_times(series: Series, rows: slice, pauses: Floats, step: float) -> list[Tick]:
    """The times of the rows that follow the longest gaps, and then of rows between those.

    `pauses` and `step` are in days.
    """
    count = len(pauses) + 1
    longest = np.argsort(-np.abs(pauses), kind="stable")[:MOST_GAP_TICKS]
    after_gaps = longest[np.abs(pauses[longest]) > GAP_STEPS * step] + 1
    seconds = step * count * SECONDS_A_DAY
    form = "%d %b %H:%M" + (":%S" if seconds < SECONDS_SHOWN_UNDER else "")
    ticks = (
        Tick((row + 0.5) / count, f"{series.time_at(rows.start + row):{form}}")
        for row in (*after_gaps.tolist(), *np.linspace(count / 16, count - 1, 16, dtype=int)[:-1])
    )
    return [Tick(at, label.removesuffix(" 00:00")) for at, label in spaced(ticks, ROOM_FOR_DATES)]


def spaced(ticks: Iterable[Tick], room: float) -> list[Tick]:
    """The ticks that keep `room` from each other, where earlier ones have the first claim."""
    kept: list[Tick] = []
    for tick in ticks:
        if all(abs(tick.at - other.at) >= room for other in kept):
            kept.append(tick)
    return sorted(kept)
