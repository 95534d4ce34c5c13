"""Finding the faults in a first lesson, so that they are not learned as normal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from wonted.arrays import Floats, Ints, highest, runs
from wonted.methods.nearest.series import Nearest
from wonted.reading.series import Series
from wonted.series.preparing import FEWEST_ROWS, Prepared
from wonted.series.profile import ChannelKind

# A stretch is suspect from this many times the score of the bulk of the lesson, and from LEAST,
# which healthy noise does not reach. It extends as far as its score stays at EDGE of that.
STANDS_OUT = 4
LEAST = 10
EDGE = 0.25
# In a lesson it must also be one of a kind: one of at most this many in its channel, and this
# many times as high as anything further than FRINGE_ROWS from them.
MOST_STRETCHES = 2
ALONE = 3
FRINGE_ROWS = 16
# Or it is one of a few glitches, this many times as high, whose spacing varies by more than this
# share: what comes like clockwork is how the channel behaves.
MOST_GLITCHES = 8
GLITCH = 10
REGULAR = 0.1
# With nothing taught, a few steps may be the edges of faults.
MOST_STEPS = 6
# A constant's other value is suspect while it covers under this share of a lesson.
BLIP_SHARE = 0.02
# What covers more of a lesson than this is no accident.
MOST_SHARE = 0.25


@dataclass(frozen=True)
class Wary(Nearest):
    """`nearest` with short windows, and with no trust in the worst of what it is taught."""

    trusted: ClassVar[float] = 0.85
    window: int = 32


@dataclass(frozen=True)
class Screened:
    lesson: Series
    """With its suspect rows marked off."""
    spans: Ints
    """The half-open rows of each suspect stretch."""
    culprits: list[int]
    """The channel that makes each one suspect."""


def screen(lesson: Series, prepared: Prepared, repeats: bool = False) -> Screened:
    """Unless `repeats`, what a channel does again and again is taken to be how it behaves."""
    found = list(_rare_levels(lesson, prepared, repeats))
    if lessons := prepared.lessons(""):
        scores = by_row(Wary().learn(lessons[:1]).held_out[""], prepared.spans, len(lesson))
        limits = np.maximum(STANDS_OUT * np.nanquantile(scores, Wary.trusted, axis=0), LEAST)
        ratios = np.nan_to_num(scores / limits).T
        signals = by_row(lessons[0].examples, prepared.spans, len(lesson)).T
        for channel, ratio, signal in zip(prepared.profile.measured, ratios, signals, strict=True):
            found += [(*stretch, channel) for stretch in _suspects(ratio, signal, repeats)]

    culprit, room = np.full(len(lesson), -1), MOST_SHARE * len(lesson)
    for _, start, stop, channel in sorted(found, reverse=True):
        clear = start + np.flatnonzero(culprit[start:stop] < 0)
        if len(clear) <= room:
            culprit[clear], room = channel, room - len(clear)
    if max(np.diff(runs(culprit[a:b] < 0)).max(initial=0) for a, b in prepared.spans) < FEWEST_ROWS:
        culprit[:] = -1  # nothing would be left to learn from
    spans = runs(culprit >= 0)
    culprits = [int(np.bincount(culprit[a:b]).argmax()) for a, b in spans]
    return Screened(replace(lesson, off=lesson.off | (culprit >= 0)), spans, culprits)


def by_row(segments: Sequence[Floats], spans: Ints, rows: int) -> Floats:
    """The segments' scores laid on their series' rows, with NaN between them."""
    scores = np.full((rows, segments[0].shape[1]), np.nan, np.float32)
    for (start, stop), segment in zip(spans, segments, strict=True):
        scores[start:stop] = segment
    return scores


def _suspects(ratio: Floats, signal: Floats, repeats: bool) -> Iterator[tuple[float, int, int]]:
    """The peak, start and stop of each suspect stretch, from one channel's ratio to its limit."""
    if ratio.max() < 1:
        return
    raised = [
        (ratio[start:stop].max(), start, stop) for start, stop in runs(ratio >= EDGE).tolist()
    ]
    stretches = [stretch for stretch in raised if stretch[0] >= 1]
    suspect = np.zeros(len(ratio))
    for _, start, stop in stretches:
        suspect[start:stop] = 1
    rest = ratio.max(where=highest(suspect, FRINGE_ROWS, FRINGE_ROWS) == 0, initial=0)
    no_steps = [s for s in stretches if not _is_step(signal[s[1] : s[2]])]
    if repeats:
        yield from no_steps if len(stretches) - len(no_steps) > MOST_STEPS else stretches
    elif len(stretches) <= MOST_STRETCHES:
        yield from (stretch for stretch in stretches if stretch[0] > ALONE * rest)
    elif len(stretches) <= MOST_GLITCHES and min(stretches)[0] > GLITCH * rest:
        pauses = np.diff([start for _, start, _ in stretches])
        if pauses.std() > REGULAR * pauses.mean():
            yield from no_steps


def _is_step(signal: Floats) -> bool:
    """A glitch ends where it began. Steps that recur are a machine's changes of mode."""
    return bool(abs(signal[-1] - signal[0]) > np.ptp(signal) / 2)


def _rare_levels(
    lesson: Series, prepared: Prepared, repeats: bool
) -> Iterator[tuple[float, int, int, int]]:
    """Where a channel left its one value, once or twice, which made it look like a switch."""
    profile = prepared.profile
    for channel in np.flatnonzero((profile.kind == ChannelKind.ON_OFF) & ~profile.total).tolist():
        values, ends = lesson.values[:, channel], (profile.low[channel], profile.high[channel])
        (count, rare), (_, usual) = sorted(((values == end).sum(), end) for end in ends)
        visits = runs(values == rare)
        # In a lesson, a flag that is seldom raised is only doing its job.
        blip = usual != 0 and count < BLIP_SHARE * len(values)
        if len(visits) <= MOST_STRETCHES and (repeats or blip):
            yield from ((1, start, stop, channel) for start, stop in visits.tolist())
