"""Finding the faults in a first lesson, so that they are not learned as normal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wonted.arrays import Floats, Ints, runs
from wonted.data.series import Series
from wonted.methods.nearest.series import Nearest
from wonted.tasks.series.preparing import FEWEST_ROWS, Prepared

WINDOW = 32
BULK = 0.9
STANDS_OUT = 6.0
LEAST = 8.0
EDGE = 0.25
MOST = 0.15
MOST_STRETCHES = 2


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
    if not (lessons := prepared.lessons("")):
        return Screened(lesson, np.empty((0, 2), int), [])
    held_out = Nearest(window=WINDOW).learn(lessons[:1]).held_out[""]
    scores = by_row(held_out, prepared.spans, len(lesson))
    ratios = scores / np.maximum(STANDS_OUT * np.nanquantile(scores, BULK, axis=0), LEAST)
    found = []
    for channel, ratio in zip(prepared.profile.measured, ratios.T, strict=True):
        raised = runs(ratio >= EDGE).tolist() if (ratio >= 1).any() else []
        own = [(peak, a, b, channel) for a, b in raised if (peak := ratio[a:b].max()) >= 1]
        if repeats or len(own) <= MOST_STRETCHES:
            found += own

    culprit, room = np.full(len(lesson), -1), MOST * len(lesson)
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
