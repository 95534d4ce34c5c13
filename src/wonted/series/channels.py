"""What kind of thing each channel is, and how its values become a signal on a common scale.

Holes belong to their channel: they are filled so that a method sees unbroken rows, and marked so
that nothing filled is taken for evidence.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import IntEnum
from typing import Any, Self

import numpy as np

from wonted.arrays import Bools, Floats, Ints, rolling_max, runs, where
from wonted.errors import WontedError
from wonted.reading.channel_kinds import full_turn, is_total, looks_like_angle, rates
from wonted.reading.series import Series, time_index
from wonted.reading.streamed import off_column
from wonted.series.calibration import independent_values
from wonted.series.glitches import WILD, longest_dropout, without_dropouts
from wonted.series.moving import ages, mean_where

# A straight line over this few missing cells passes for data, and over twice the usual pause of a
# sensor that reports less often. The most bounds how far ahead a stream must look.
SHORT_HOLE, LONGEST_BRIDGE = 4, 256
# A constant has no standard deviation to measure a move by, so its scale is this share of itself.
CONSTANT_SCALE = 0.01
# Keep squares within float32 and float64. A value further out alarms all the same.
FARTHEST, LARGEST = 1e6, 1e150
# A switch has a rhythm if it changed this often, and nine times in ten then rested for some rows.
FEWEST_SPELLS = 16
# A value's last decimal place is judged with those this many rows either side.
ROUNDING_ROWS = 64
PLACES = 10.0 ** -np.arange(13)


class Kind(IntEnum):
    MEASUREMENT = 0
    SWITCH = 1
    CONSTANT = 2
    ANGLE = 3
    CONTEXT = 4
    """It explains the others, and is not judged."""
    CYCLE = 5
    """It numbers the cycles."""


# What `--kind` takes. A total has a kind besides: that of its rate.
KIND_NAMES = ("measurement", "total", "switch", "constant", "angle")


@dataclass(frozen=True, eq=False)
class Signals:
    """Rows in time order, as everything after this module sees them: [channels, rows]."""

    values: Floats
    """As they were read, with NaN in holes."""
    signal: Floats
    """A total's rate, an angle's turn from its mean, or else the value: centred, scaled, filled."""
    path: Floats
    """The same, but with an angle's whole turns, so that it never jumps."""
    present: Bools
    known: Bools
    """Present, or in a hole short enough to bridge."""
    rounding: Floats
    """How far each may be off for being written with fewer decimals than the lesson was."""
    stretches: Ints
    clock: Ints | None
    """[rows]: nanoseconds since 1970 on the local clock."""
    age: Ints
    """[rows]: how many rows of its stretch precede each; -1 outside any."""

    @property
    def stepped(self) -> Bools:
        """[channels, rows - 1]: the steps from one known row to the next."""
        return self.known[:, 1:] & self.known[:, :-1] & (self.age[1:] > 0)


@dataclass(frozen=True)
class Channels:
    """One entry for each channel. Levels are in its units, and a total's are those of its rate."""

    kind: Ints
    total: Bools
    turn: Floats
    """An angle's full turn."""
    step: Floats
    """One number: the usual nanoseconds between rows, or 0."""
    zone: Ints
    """The name of the lesson's time zone, as bytes. Empty where it has none."""
    bridged: Ints
    """The longest hole that is filled as if it were data."""
    dropout: Ints
    """The longest run of zeros that is taken for a hole."""
    density: Floats
    """The share of the lesson's cells that were present."""
    centre: Floats
    scale: Floats
    low: Floats
    high: Floats
    plausible: Floats
    """[2, channels]: what lies outside is a bad reading. Infinite, but for the context and the
    column that tells of stops: those raise no alarm of their own, and could hide the others'."""
    quantum: Floats
    """The least step between two values: for a constant, what rounding can move it by."""
    jitter: Floats
    """The root mean square of the signal's steps."""
    independent: Floats
    """How many independent values the lesson held."""
    patterned: Bools
    """Whether a method judges it. Flags and commands follow no pattern, and would drown others."""

    @classmethod
    def of(cls, lesson: Series, asked: Mapping[str, str], step: float | None) -> Self:
        """Infer each channel's kind, unless it is `asked` for by name, and learn its scale."""
        values = np.where(lesson.off, np.nan, lesson.values.T)
        if np.fmax.reduce(np.abs(values), axis=None) > LARGEST:
            raise WontedError(f"The lesson has values over {LARGEST:g}. Empty those cells.")
        dropout = np.array([longest_dropout(column) for column in values])
        if dropout.any():
            lesson = without_dropouts(lesson, dropout)
            values = np.where(lesson.off, np.nan, lesson.values.T)
        bridged = np.array([_longest_bridge(column[~lesson.off]) for column in values])
        stretches = _stretches(lesson, bridged)
        ticks = None if lesson.times is None else lesson.times.view(np.int64)
        step = (step or 0) * 1e9
        each = [
            _describe(name, column, asked.get(name), stretches, ticks, step)
            for name, column in zip(lesson.channels, values, strict=True)
        ]
        fields = {name: np.array([entry[name] for entry in each]) for name in each[0]}
        draft = cls(
            **fields,
            step=np.array(step),
            zone=np.array(list((lesson.zone or "").encode()), np.uint8),
            bridged=bridged,
            dropout=dropout,
            density=(~np.isnan(values[:, ages(stretches, len(lesson)) >= 0])).mean(axis=1),
            jitter=np.zeros(len(values)),
            plausible=_plausible(lesson, fields["kind"], fields["total"]),
        )
        signals = draft.signals(lesson)
        squares = np.square(np.diff(signals.path))
        return replace(draft, jitter=np.sqrt(mean_where(squares, signals.stepped)))

    @property
    def judged(self) -> Bools:
        return self.kind < Kind.CONTEXT

    @property
    def ticks(self) -> Bools:
        """The totals that rise by one step now and then, as a meter of whole hours does."""
        return self.total & (self.kind == Kind.SWITCH)

    @property
    def columns(self) -> Ints:
        """The channels that a method judges. A task's only one always is."""
        return np.flatnonzero(self.judged & (self.patterned | (self.judged.sum() == 1)))

    @property
    def reach(self) -> int:
        """The rows either side that a signal depends on."""
        return max(int(self.bridged.max() + self.dropout.max()), ROUNDING_ROWS) + 1

    def scaled(self, levels: Floats) -> Floats:
        """A level for each channel, as a signal."""
        return ((levels - self.centre) / self.scale).astype(np.float32)

    def within_range(self, signal: Floats, slack: Floats | float = 0) -> Floats:
        """A signal [channels, rows], held within its taught range."""
        low, high = self.scaled(self.low)[:, None], self.scaled(self.high)[:, None]
        return np.clip(signal, low - slack, high + slack)

    def level(self, signal: Any, channel: int) -> Any:
        """One channel's signal in its own units."""
        return self.centre[channel] + self.scale[channel] * signal

    def stretches(self, series: Series) -> Ints:
        return _stretches(self._without_glitches(series), self.bridged)

    def signals(self, series: Series) -> Signals:
        series = self._without_glitches(series)
        values, stretches = np.ascontiguousarray(series.values.T), _stretches(series, self.bridged)
        age = ages(stretches, len(series))
        ticks = None if series.times is None else series.times.view(np.int64)
        present = ~np.isnan(values) & (age >= 0)
        known, levels = present.copy(), np.clip(values, -LARGEST, LARGEST)
        holed = present.sum(axis=1) < (age >= 0).sum()
        for c in where(holed | self.total | (self.kind == Kind.ANGLE)):
            usual = self.centre[c] if self.total[c] else None
            levels[c] = _unbroken(levels[c], present[c], stretches, usual, self.turn[c])
            known[c] = _with_short_holes(present[c], age, self.bridged[c])
            if usual is not None:
                levels[c] = _rates(levels[c], stretches, ticks, float(self.step), usual)
                known[c] &= np.roll(known[c], 1) & (age > 0)
                present[c] &= known[c]
                rows, rises = _after_pauses(series, c, known[c], float(self.step))
                # It may have been stopped meanwhile, so only a fall or a faster rise says anything.
                telling = (rises < 0) | (rises > usual)
                levels[c, rows[telling]], present[c, rows[telling]] = rises[telling], True
        with np.errstate(over="ignore"):
            path = np.clip(
                (levels - self.centre[:, None]) / self.scale[:, None], -FARTHEST, FARTHEST
            )
        path[np.isnan(path) | (age < 0)] = 0
        for c in where(self.kind == Kind.CONSTANT):
            path[c, np.abs(path[c]) <= self.quantum[c] / self.scale[c]] = 0

        signal, rounding = path.astype(np.float32), self._rounding(values)
        for c in where(self.kind == Kind.ANGLE):
            signal[c] = _wrapped(path[c], self.turn[c] / self.scale[c])
        return Signals(
            values, signal, path, present, known, rounding, stretches, self._clock(series), age
        )

    def bad_readings(self, series: Series) -> Bools:
        """[rows, channels]."""
        return (series.values < self.plausible[0]) | (series.values > self.plausible[1])

    def _without_glitches(self, series: Series) -> Series:
        if (bad := self.bad_readings(series) & ~self.judged).any():
            series = replace(series, values=np.where(bad, np.nan, series.values))
        return without_dropouts(series, self.dropout)

    def _clock(self, series: Series) -> Ints | None:
        """Times in a zone go by the clock that the lesson was written in."""
        if series.times is None or series.zone is None:
            return None if series.times is None else series.times.view(np.int64)
        zone = self.zone.tobytes().decode() or series.zone
        return time_index(series.times, zone, None).tz_localize(None).asi8

    def coarse_places(self, c: int) -> Bools:
        """The PLACES to which rounding would show in a channel, as it did not in the lesson."""
        return max(2 * self.quantum[c], self.jitter[c] * self.scale[c] / 4) < PLACES

    def _rounding(self, values: Floats) -> Floats:
        rounding = np.zeros(values.shape, np.float32)
        repeats = (values[:, 1:] == values[:, :-1]).any(axis=1)
        for c in where(repeats & (self.kind == Kind.MEASUREMENT)):
            rounding[c] = _places(values[c], PLACES[self.coarse_places(c)]) / (2 * self.scale[c])
        return rounding


def _describe(
    name: str, values: Floats, asked: str | None, stretches: Ints, ticks: Ints | None, step: float
) -> dict[str, object]:
    """One channel's kind and scale, as fields of `Channels`."""
    present = ~np.isnan(values)
    pieces = [values[start:stop][present[start:stop]] for start, stop in stretches]
    levels = np.concatenate(pieces)
    if not len(levels):
        raise WontedError(f'"{name}" has no value in the rows to teach. Give --ignore "{name}".')
    noise, turn = 1e-14 * np.abs(levels).max() + 1 / LARGEST, 0.0
    if total := asked == "total" or (asked in (None, "context") and is_total(pieces)):
        filled = _unbroken(values, present, stretches, None, 0)
        rises = _rates(filled, stretches, ticks, step, np.nan)
        levels = rises[(ages(stretches, len(values)) > 0) & (rises >= 0)]
        if not len(levels):
            raise WontedError(f'"{name}" never rises, so it is no total. Give it another --kind.')
        noise += 1e-6 * levels.mean()  # differences of a large total carry its rounding error
    elif asked == "angle" or (asked is None and looks_like_angle(name, levels)):
        turn = full_turn(name)
        mean = np.angle(np.exp(2j * np.pi * levels / turn).mean()) * turn / (2 * np.pi) % turn
        levels = mean + _wrapped(levels - mean, turn)

    low, high = levels.min(), levels.max()
    gaps = np.diff(np.unique(levels))
    gaps = gaps[gaps > noise]
    kind = [Kind.CONSTANT, Kind.SWITCH, Kind.MEASUREMENT][min(len(gaps), 2)]
    centre, scale = levels.mean(), max(levels.std(), noise)
    quantum = np.quantile(gaps, 0.1) if len(gaps) else 0.0
    if asked == "constant":
        centre = low = high = np.median(levels)
    if low + noise >= high:
        centre, scale = high, CONSTANT_SCALE * abs(high) if abs(high) > noise else 1e-12
        quantum = (
            min(_last_place(float(high)), scale) if asked in (None, "constant", "total") else scale
        )
    spells = np.diff(np.flatnonzero(np.diff(levels > centre)))
    rhythmic = len(spells) >= FEWEST_SPELLS and np.quantile(spells, 0.1) >= SHORT_HOLE
    if kind == Kind.SWITCH and not (rhythmic or low * high == 0):
        kind = Kind.MEASUREMENT  # a setting that was changed, or a last digit that flickers
    if asked not in (None, "total") or (turn and len(gaps) > 1):
        kind = Kind[(asked or "angle").upper()]
    return {
        "kind": kind,
        "total": total,
        "turn": turn if kind == Kind.ANGLE else 0.0,
        "centre": centre,
        "scale": scale,
        "low": low,
        "high": high,
        "quantum": quantum,
        "independent": independent_values((levels - centre) / scale),
        "patterned": kind != Kind.CONSTANT
        and (rhythmic or (len(gaps) > 1 and kind != Kind.SWITCH)),
    }


def _plausible(lesson: Series, kind: Ints, total: Bools) -> Floats:
    """WILD times the extent of all that each channel read, running or stopped, and of zero."""
    low, high = (reduce(lesson.values, initial=0) for reduce in (np.fmin.reduce, np.fmax.reduce))
    steers = (kind == Kind.CONTEXT) | np.isin(lesson.channels, [off_column(lesson.reading) or ""])
    margin = np.where(steers & ~total & (low < high), WILD * (high - low), np.inf)
    return np.array([low - margin, high + margin])


def _stretches(series: Series, bridged: Ints) -> Ints:
    """The runs of rows to judge. They end at gaps, stops, and long holes in all channels."""
    empty = np.isnan(series.values).all(axis=1)
    [rows] = (~empty & ~series.off).nonzero()
    if not len(rows):
        return np.empty((0, 2), np.int64)
    breaks = series.off.astype(int)
    breaks[series.starts] = 1
    parted = (np.diff(rows) > bridged.max() + 1) | (np.diff(breaks.cumsum()[rows]) > 0)
    return np.column_stack([rows[np.r_[True, parted]], rows[np.r_[parted, True]] + 1])


def _longest_bridge(values: Floats) -> int:
    pauses = np.diff(np.flatnonzero(~np.isnan(values))) - 1
    usual = np.quantile(pauses, 0.9) if pauses.any() else 0
    return int(np.clip(2 * usual, SHORT_HOLE, LONGEST_BRIDGE))


def _unbroken(
    values: Floats, present: Bools, stretches: Ints, rise: float | None, turn: float
) -> Floats:
    """With holes filled, an angle unwrapped, and no resets in a total of this usual `rise`."""
    [rows] = present.nonzero()
    if not len(rows):
        return values
    levels = np.unwrap(values[rows], period=turn) if turn else values[rows]
    if rise is not None:
        resets = _resets(levels[:-1], levels[1:])
        levels[1:] += np.cumsum(np.where(resets, rise * np.diff(rows) - np.diff(levels), 0))
    # A hole at either end of a stretch takes the stretch's own nearest value.
    first, last = np.searchsorted(rows, stretches).T
    filled = first < last
    ends = rows[np.minimum(first, len(rows) - 1)], rows[last - 1]
    lengths = stretches[:, 1] - stretches[:, 0]
    [inside] = (ages(stretches, len(values)) >= 0).nonzero()
    places = np.clip(inside, *(np.repeat(end, lengths) for end in ends))
    result = np.full(len(values), np.nan)
    result[inside] = np.where(np.repeat(filled, lengths), np.interp(places, rows, levels), np.nan)
    return result


def _with_short_holes(present: Bools, age: Ints, longest: int) -> Bools:
    holes = runs(~present)
    lengths = holes[:, 1] - holes[:, 0]
    known = present.copy()
    known[~present] = np.repeat(lengths <= longest, lengths) & present.any()
    return known & (age >= 0)


def _rates(total: Floats, stretches: Ints, ticks: Ints | None, step: float, usual: float) -> Floats:
    """Each row's rise. The first of a stretch has none of its own, and repeats the second's."""
    rises = rates(
        total, ticks, step, float(np.nanmedian(np.diff(total))) if np.isnan(usual) else usual
    )
    first, stop = stretches.T
    rises[first] = np.where(stop - first > 1, rises[np.minimum(first + 1, len(total) - 1)], usual)
    return rises


def _after_pauses(series: Series, c: int, known: Bools, step: float) -> tuple[Ints, Floats]:
    """A total's first readings after holes, stops and gaps, and its mean rise a row up to each."""
    [rows] = (~np.isnan(series.values[:, c])).nonzero()
    after = ~known[rows[1:]] & ~series.off[rows[1:]]
    earlier, rows = rows[:-1][after], rows[1:][after]
    if series.times is not None and step:
        steps = (series.times[rows] - series.times[earlier]).astype(np.int64) / step
    else:  # nothing tells how much lies between two files
        steps = (rows - earlier) * (
            np.diff(np.searchsorted(series.starts, [earlier, rows], "right"), axis=0)[0] == 0
        )
    old, new = np.clip(series.values[[earlier, rows], c], -LARGEST, LARGEST)
    telling = (steps > 0) & ~_resets(old, new)
    return rows[telling], ((new - old) / (steps + 1))[telling]


def _resets(old: Floats, new: Floats) -> Bools:
    """A counter that is reset or wraps starts again from near zero."""
    return (new >= 0) & (new < old / 2)


def _wrapped(angles: Floats, turn: float) -> Floats:
    return (angles + turn / 2) % turn - turn / 2


def _last_place(value: float) -> float:
    """One and a half units of the last decimal place that a value is written to.

    A whole number does not show its precision, and is held to a thousandth of itself.
    """
    exponent = int(Decimal(f"{value:.6g}").normalize().as_tuple().exponent)
    return 1.5 * 10.0**exponent if exponent < 0 else min(1.5, abs(value) / 1000)


def _places(values: Floats, candidates: Floats) -> Floats:
    """For each row, the coarsest of the decimal places to which all rows near it are rounded, or 0.

    Zeros alone show no rounding, and other whole numbers are taken to have two decimals.
    """
    result = np.zeros(len(values))

    def any_near(marked: Bools) -> Bools:
        return rolling_max(marked, ROUNDING_ROWS, ROUNDING_ROWS)

    for place in candidates[::-1]:
        with np.errstate(over="ignore", invalid="ignore"):
            units = values / place
            rounded = ~any_near(np.abs(units - units.round()) > 1e-3)
        if not rounded.any():
            break
        if place > PLACES[2] or place == candidates[-1]:
            moves = any_near(np.abs(np.diff(units, prepend=units[:1])).round() == 1)
            rounded &= moves | ((place <= PLACES[2]) & any_near(np.abs(values) > 0))
        else:
            rounded &= result > 0
        result[rounded] = place
    return result
