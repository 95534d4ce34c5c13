"""Where values and rows fall in a chart, as shares of its height and width, and their labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator

from wonted.arrays import Floats
from wonted.reading.series import Series

# The least room between labels, as a share of the axis.
ROOM_ACROSS = 0.13
ROOM_UP = 0.12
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
    def around(cls, scores: Floats) -> "ScoreScale":
        return cls(1.2 * float(scores[np.isfinite(scores)].max(initial=5)))

    def heights(self, values: Floats) -> Floats:
        over = np.log(values.clip(1, self.top)) / np.log(self.top)
        return THRESHOLD_HEIGHT * values.clip(0, 1) + (1 - THRESHOLD_HEIGHT) * over

    def ticks(self) -> list[Tick]:
        steps = [1.0] if self.top > 100 else [1.0, 2.0, 5.0]
        scores = np.r_[0, np.outer(10 ** np.arange(np.log10(self.top)), steps).ravel()]
        scores = scores[scores <= self.top]
        return spaced(map(Tick, self.heights(scores), map("{:g}".format, scores)), ROOM_UP)


@dataclass(frozen=True)
class ValueScale:
    """Linear, in a channel's own units."""

    low: float
    high: float

    @classmethod
    def around(cls, values: Floats) -> "ValueScale":
        known = values[np.isfinite(values)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
        margin = 0.08 * (high - low or abs(high) or 1)
        return cls(low - margin, high + margin)

    def heights(self, values: Floats) -> Floats:
        return (values - self.low) / (self.high - self.low)

    def ticks(self) -> list[Tick]:
        values = np.asarray(MaxNLocator(5, steps=ROUND_STEPS).tick_values(self.low, self.high))
        values = values[(self.low <= values) & (values <= self.high)]
        return list(map(Tick, self.heights(values), map("{:,.14g}".format, values)))


def row_ticks(series: Series, rows: slice) -> list[Tick]:
    """Round times, or round row numbers where there are no times. Every row is equally wide."""
    first, last = series.time_at(rows.start), series.time_at(rows.stop - 1)
    if series.times is None or first is None or last is None or first == last:
        axis = series.positions[rows]
        numbers = MaxNLocator(8, steps=ROUND_STEPS, integer=True).tick_values(axis[0], axis[-1])
        marks = np.asarray(numbers)
        labels = [f"{mark:,.0f}" for mark in marks]
    else:
        axis = date2num(series.times[rows])
        locator = AutoDateLocator(first.tzinfo, minticks=3, maxticks=9)
        marks = np.asarray(
            locator.tick_values(first.to_pydatetime(False), last.to_pydatetime(False))
        )
        formatter = ConciseDateFormatter(
            locator, first.tzinfo, TIME_FORMATS, zero_formats=ROUND_TIME_FORMATS
        )
        labels = formatter.format_ticks(list(marks))
    places = (np.interp(marks, axis, np.arange(len(axis)), np.nan, np.nan) + 0.5) / len(axis)
    ticks = (Tick(at, label) for at, label in zip(places, labels, strict=True) if not np.isnan(at))
    # Of the ticks that fall in one gap, the latest tells where the rows go on.
    return spaced(reversed(list(ticks)), ROOM_ACROSS)


def spaced(ticks: Iterable[Tick], room: float) -> list[Tick]:
    """The ticks that keep `room` from each other, where earlier ones have the first claim."""
    kept: list[Tick] = []
    for tick in ticks:
        if all(abs(tick.at - other.at) >= room for other in kept):
            kept.append(tick)
    return sorted(kept)
