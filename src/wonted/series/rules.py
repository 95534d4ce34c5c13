"""Rules that a channel can break: stuck, overdue, a new value, the user's limits, and no data.

A broken rule is an event. Its rows alarm whatever the threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wonted.arrays import Bools, Floats, Ints, runs, where
from wonted.reading.series import Series
from wonted.reading.stops import Condition
from wonted.series.channels import PLACES, Channels, Kind, Signals
from wonted.series.glitches import REGULAR
from wonted.series.moving import count_near
from wonted.series.statistics import Cause

# Stuck is this many times the longest taught rest at one value, and never under EVENT_ROWS.
MARGIN = 4
# The fewest rows that make an event of a rest or a hole, and twice the fewest changes to learn by.
EVENT_ROWS = 16
# A measurement that may rest longer than this is not noisy enough to tell. No rule looks further
# ahead. One for a switch or a pulse looks further back.
AHEAD, BEHIND = 256, 2048
# A skipped pulse doubles the pause, and one that is only late does not make it this long.
OVERDUE = 1.75
# A channel has no data where it has under this share of its usual readings.
SPARSE, SPARSE_ROWS = 0.25, 64
NEVER = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Rules:
    stuck: Ints
    """[1 + PLACES, channels]: the rows at one value from which each is stuck, as it was taught
    and when it is rounded to each decimal place."""
    pause: Ints
    """The longest taught pause between pulses that come like clockwork, or NEVER."""
    side: Ints
    """1 for pulses that go up, and -1 for those that go down."""
    counts: Bools
    """Whether a switch only ever pulsed for a row or so, and may be a count of rare events."""

    @classmethod
    def fit(cls, channels: Channels, signals: Signals, may_rest: bool) -> Self:
        """A historian writes a tag only when it changes, so its tags `may_rest` for good."""
        count = len(channels.kind)
        stuck, pause = np.full((1 + len(PLACES), count), NEVER), np.full(count, NEVER)
        side = np.where(2 * channels.centre < channels.low + channels.high, 1, -1)
        counts = np.zeros(count, bool)
        for c in where(channels.judged & (channels.kind != Kind.CONSTANT)):
            switch = channels.kind[c] == Kind.SWITCH and not channels.total[c]
            if channels.patterned[c] and not may_rest:
                stuck[:, c] = _stuck_limits(channels, signals, c, BEHIND if switch else AHEAD)
            pauses, pulses = _pauses(channels, signals, c, side[c])
            # A counter's ticks are too small for a level to miss them, however often they come.
            pause[c] = _regular_pause(pauses, pulses, 0 if channels.ticks[c] else SPARSE_ROWS)
            brief = side[c] > 0 and pulses.sum() < 2 * len(runs(pulses))
            counts[c] = switch and brief and (channels.low[c], channels.high[c]) == (0, 1)
        return cls(stuck, pause, side, counts)

    @property
    def reach(self) -> tuple[int, int]:
        """The rows before and after a row that the rules depend on."""
        rests = int(self.stuck[self.stuck < NEVER].max(initial=0))
        pause = int(self.pause[self.pause < NEVER].max(initial=0))
        ahead = max(min(rests, AHEAD), int(OVERDUE * pause) - pause, SPARSE_ROWS)
        return max(rests, 2 * pause, SPARSE_ROWS), ahead

    def __call__(self, channels: Channels, signals: Signals) -> Ints:
        """The rule that each cell breaks [channels, rows], or 0."""
        broken = np.zeros(signals.signal.shape, np.int8)
        for c in where(channels.judged & ~np.isin(channels.kind, (Kind.MEASUREMENT, Kind.ANGLE))):
            broken[c, self._new_values(channels, signals.signal[c], c)] = Cause.NEW_VALUE
        for c in where(self.pause < NEVER):
            pauses, _ = _pauses(channels, signals, c, self.side[c])
            due = int(self.pause[c])
            for start, stop in pauses[np.diff(pauses).ravel() > int(OVERDUE * due)].tolist():
                broken[c, start + due : stop] = Cause.OVERDUE
        first = signals.age <= 0
        values, present = signals.values, signals.present
        moves = (values[:, 1:] != values[:, :-1]) & present[:, 1:] & present[:, :-1]
        # Most channels do not rest for that many rows even in all.
        for c in where(len(first) - np.count_nonzero(moves, axis=1) >= self.stuck[0]):
            self._mark_stuck(broken[c], channels, signals, c, first)
        return broken * signals.present

    def _new_values(self, channels: Channels, signal: Floats, c: int) -> Bools:
        if channels.kind[c] == Kind.CONSTANT:
            return signal != 0
        # 0 is off and 1 is on. A tenth of the way from either is rounding.
        extent = max(channels.high[c] - channels.low[c], channels.quantum[c])
        state = (signal * channels.scale[c] + (channels.centre[c] - channels.low[c])) / extent
        nearest = state if channels.total[c] else state.round()  # a rate may be a mean over rows
        return np.abs(state - np.clip(nearest, 0, 1 + 2 * self.counts[c])) > 0.1

    def _mark_stuck(
        self, broken: Ints, channels: Channels, signals: Signals, c: int, first: Bools
    ) -> None:
        rests = _rests(np.where(signals.present[c], signals.values[c], np.nan), first)
        for start, stop in rests[np.diff(rests).ravel() >= self.stuck[0, c]].tolist():
            place = 2 * signals.rounding[c, start:stop] * channels.scale[c]
            index = np.where(place > 0, 1 - np.log10(np.maximum(place, PLACES[-1])).round(), 0)
            seen = np.minimum(np.arange(stop - start) + AHEAD, stop - start)
            broken[start:stop][seen >= self.stuck[index.astype(int), c]] = Cause.STUCK


def over_limits(limits: Sequence[Condition], series: Series) -> Bools:
    """The cells [rows, channels] at which one of the user's limits holds."""
    over = np.zeros(series.values.shape, bool)
    for limit in limits:
        values = series.values[:, c := series.channels.index(limit.column)]
        over[:, c] |= limit.holds(values) & ~np.isnan(values)
    return over & ~series.off[:, None]


def outages(channels: Channels, series: Series) -> Bools:
    """The missing cells [rows, channels] of long holes, and of rows that have few readings."""
    missing = (np.isnan(series.values) & ~series.off[:, None]) | channels.bad_readings(series)
    for c in where(missing.any(axis=0)):
        holes = runs(hole := missing[:, c].copy())
        lengths = np.diff(holes).ravel()
        long = lengths >= min(max(EVENT_ROWS, 2 * channels.bridged[c]), len(series))
        missing[hole, c] = np.repeat(long, lengths)
        # Like a shift, sparseness must show both before a row and after it.
        readings, usual = ~hole, SPARSE * SPARSE_ROWS * channels.density[c]
        if usual > MARGIN and len(series) > SPARSE_ROWS:
            sides = ((SPARSE_ROWS, 0), (0, SPARSE_ROWS))
            missing[:, c] |= hole & (np.maximum(*(count_near(readings, *s) for s in sides)) < usual)
    return missing


def _rests(values: Floats, first: Bools) -> Ints:
    """The half-open rows of each run of equal values. Short holes do not end one."""
    [rows] = (~np.isnan(values)).nonzero()
    same = (np.diff(values[rows]) == 0) & (np.diff(first.cumsum()[rows]) == 0)
    return rows[runs(same & (np.diff(rows) < AHEAD // MARGIN))] + np.array([0, 1])


def _stuck_limits(channels: Channels, signals: Signals, c: int, most: int) -> Ints:
    """One channel's column of `Rules.stuck`."""
    values, first = np.where(signals.present[c], signals.values[c], np.nan), signals.age <= 0
    limits = np.full(1 + len(PLACES), _stuck_from(values, first, signals.stretches, most))
    for index in where(channels.coarse_places(c)):
        rounded = _stuck_from((values / PLACES[index]).round(), first, signals.stretches, AHEAD)
        limits[1 + index] = max(rounded, limits[0])
    return limits


def _stuck_from(values: Floats, first: Bools, stretches: Ints, most: int) -> int:
    known = values[~np.isnan(values)]
    longest = np.diff(_rests(values, first)).max(initial=len(values) // max(len(known), 1))
    # A rest that fills a whole stretch may have gone on for any time.
    unbounded = longest >= np.diff(stretches).max() or (np.diff(known) != 0).sum() < EVENT_ROWS / 2
    limit = max(MARGIN * longest, EVENT_ROWS)
    return NEVER if unbounded or limit > most else limit


def _pauses(channels: Channels, signals: Signals, c: int, side: int) -> tuple[Ints, Bools]:
    """The runs of rows in the quiet half of the taught range, and the rows in the other half."""
    low, high = (channels.scaled(end)[c] for end in (channels.low, channels.high))
    # A tick is spread over any rows that are absent before it, so a small part of one counts.
    middle = low + (high - low) * (0.01 if channels.ticks[c] and side > 0 else 0.5)
    height = side * (signals.signal[c] - middle)
    quiet = (-(high - low) < height) & (height < 0) & signals.known[c]
    quiet[signals.stretches[:, 0]] = False
    return runs(quiet), (height >= 0) & signals.known[c]


def _regular_pause(pauses: Ints, pulses: Bools, shortest: int) -> int:
    """The longest pause between pulses, if those are rare and come like clockwork. Else NEVER."""
    padded = np.r_[pulses, False]
    lengths = np.diff(pauses[padded[pauses[:, 0] - 1] & padded[pauses[:, 1]]]).ravel()
    regular = len(lengths) >= MARGIN and np.ptp(lengths) < REGULAR * lengths.max()
    rare = regular and pulses.sum() < SPARSE * lengths.sum()
    return lengths.max() if rare and shortest < lengths.max() < BEHIND else NEVER
