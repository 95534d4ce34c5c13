"""Finding the faults in a lesson, so that they are not learned as normal."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from wonted.arrays import Floats, Ints, rolling_max, runs, where
from wonted.methods.nearest.series import Nearest
from wonted.reading.series import Series
from wonted.series.baseline import FEWEST_ROWS, Fitting
from wonted.series.channels import KIND_NAMES, Channels
from wonted.series.glitches import BULK, glitches, longest_dropout

# A stretch is suspect from this many times the statistic of the bulk of the lesson, and from
# LEAST, which healthy noise does not reach. It extends as far as it stays at EDGE of that.
STANDS_OUT, LEAST, EDGE = 4, 10, 0.25
# In a lesson it must also be one of a kind: one of at most this many in its channel, and this
# many times as high as anything further than FRINGE_ROWS from them.
MOST_STRETCHES, ALONE, FRINGE_ROWS = 2, 3, 16
# With nothing taught, a few steps may be the edges of faults, and more are changes of mode.
MOST_STEPS = 6
# What covers more of a lesson than this is no accident.
MOST_SHARE = 0.25


@dataclass(frozen=True)
class TrimmedNearest(Nearest):
    """`nearest` with short windows, and with no trust in the worst of what it is taught."""

    trusted: ClassVar[float] = 0.85
    window: int = 32


@dataclass(frozen=True)
class Screened:
    lesson: Series
    """With its suspect rows marked off, and its glitches emptied."""
    spans: Ints
    """The half-open rows of each suspect stretch."""
    culprits: list[int]
    """The channel that makes each one suspect."""


def screen(lesson: Series, kinds: Mapping[str, str], repeats: bool = False) -> Screened:
    """Unless `repeats`, what a channel does again and again is taken to be how it behaves."""
    columns = np.where(lesson.off, np.nan, lesson.values.T)
    wild = np.column_stack([glitches(x) & ((x != 0) | (not longest_dropout(x))) for x in columns])
    # The IDs of cycles may be any numbers, so none of them is suspect.
    measured = np.array([kinds.get(name) != "cycle" for name in lesson.channels])
    wild &= measured
    if wild.any():
        lesson = replace(lesson, values=np.where(wild, np.nan, lesson.values))
    # The context can hold faults too, and would hide those of the others.
    own_kinds = {name: kind for name, kind in kinds.items() if kind in KIND_NAMES}
    fitting = Fitting.of(lesson, own_kinds, None, relate=False)
    found = list(_rare_levels(lesson, fitting.channels, repeats))
    if taught := fitting.lesson(""):
        statistics = fitting.by_row(TrimmedNearest().learn(taught).held_out[""])
        for c in fitting.channels.columns:
            limit = max(STANDS_OUT * np.nanquantile(statistics[c], TrimmedNearest.trusted), LEAST)
            ratio = np.nan_to_num(statistics[c] / limit) * fitting.signals.known[c]
            found += [(*stretch, c) for stretch in _suspects(ratio, fitting.details[c], repeats)]

    culprit, room = np.full(len(lesson), -1), MOST_SHARE * len(lesson)
    for _, start, stop, channel in sorted(found, reverse=True):
        clear = start + np.flatnonzero(culprit[start:stop] < 0)
        if measured[channel] and len(clear) <= room:
            culprit[clear], room = channel, room - len(clear)
    screened = replace(lesson, off=lesson.off | (culprit >= 0))
    if np.diff(fitting.channels.stretches(screened)).max(initial=0) < FEWEST_ROWS:
        screened, culprit[:] = lesson, -1  # nothing would be left to learn from
    culprit = np.where(wild.any(axis=1), wild.argmax(axis=1), culprit)
    spans = runs(culprit >= 0)
    return Screened(screened, spans, [int(np.bincount(culprit[a:b]).argmax()) for a, b in spans])


def _suspects(ratio: Floats, signal: Floats, repeats: bool) -> Iterator[tuple[float, int, int]]:
    """The peak, start and stop of each suspect stretch, from one channel's ratio to its limit."""
    if ratio.max() < 1:
        return
    raised = [
        (float(ratio[start:stop].max()), start, stop)
        for start, stop in runs(ratio >= EDGE).tolist()
    ]
    stretches = [stretch for stretch in raised if stretch[0] >= 1]
    if repeats:
        # A glitch ends where it began, and a step does not.
        brief = [
            s
            for s in stretches
            if abs(signal[s[2] - 1] - signal[s[1]]) <= np.ptp(signal[s[1] : s[2]]) / 2
        ]
        yield from brief if len(stretches) - len(brief) > MOST_STEPS else stretches
    elif len(stretches) <= MOST_STRETCHES:
        suspect = np.zeros(len(ratio), bool)
        for _, start, stop in stretches:
            suspect[start:stop] = True
        rest = ratio.max(where=~rolling_max(suspect, FRINGE_ROWS, FRINGE_ROWS), initial=0)
        yield from (stretch for stretch in stretches if stretch[0] > ALONE * rest)


def _rare_levels(
    lesson: Series, channels: Channels, repeats: bool
) -> Iterator[tuple[float, int, int, int]]:
    """Where a channel left its one value, once or twice, which made it look like a switch."""
    two_valued = (channels.low < channels.high) & (
        channels.high - channels.low < 1.5 * channels.quantum
    )
    for c in where(two_valued & ~channels.total):
        values, ends = lesson.values[:, c], (channels.low[c], channels.high[c])
        (count, rare), (_, usual) = sorted(((values == end).sum(), end) for end in ends)
        visits = runs(values == rare)
        # In a lesson, a flag that is seldom raised is only doing its job, and so is a last digit.
        blip = usual != 0 and count < BULK * len(values) / 2
        if len(visits) <= MOST_STRETCHES and (repeats or blip):
            yield from ((1, start, stop, c) for start, stop in visits.tolist())
