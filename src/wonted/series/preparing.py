"""From a task's lessons to the profile and the signals that methods and checks learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from wonted.arrays import Floats, Ints
from wonted.errors import WontedError
from wonted.methods.protocol import Lesson
from wonted.reading.series import Series
from wonted.series.checks.protocol import Observed
from wonted.series.profile import Profile, Stretch
from wonted.series.stretches import holes_to_bridge, stretch_of, stretch_spans

# Four windows of the smallest size: one to hold out, and three for it to be compared with.
FEWEST_ROWS = 32
# A later lesson shorter than this is set between rows of the first, so that long windows see it.
SHORT_LESSON = 1024
SETTING_ROWS = 256
SEAM_ROWS = 8
SEARCHED_ROWS = 20_000


@dataclass(frozen=True)
class Prepared:
    profile: Profile
    bridged: Ints
    """The longest hole that is filled in each channel."""
    spans: Ints
    """Where each stretch of the first lesson lies in it."""
    first: list[Observed]
    later: list[list[Observed]]

    def lessons(self, task: str) -> list[Lesson[Floats]]:
        """Each lesson's measurements, as a method is given them. Empty if there are none."""
        if not len(columns := self.profile.measured):
            return []
        first = [observed.signal[:, columns] for observed in self.first]
        lessons = [Lesson(task, first, first=True)]
        for stretches in self.later:
            segments = [observed.signal[:, columns] for observed in stretches]
            if sum(map(len, segments)) < SHORT_LESSON or max(map(len, segments)) < FEWEST_ROWS:
                segments = [_set_into(max(first, key=len), segment) for segment in segments]
            lessons.append(Lesson(task, segments, first=False))
        return lessons


def prepare(lessons: Sequence[Series], step: float | None) -> Prepared:
    first, *later = lessons
    bridged = holes_to_bridge(first.values)
    spans, own = _whole_stretches(first, bridged, FEWEST_ROWS)
    more = [_whole_stretches(series, bridged, 1)[1] for series in later]
    profile = Profile.of(own, [stretch for lesson in more for stretch in lesson], (step or 0) * 1e9)
    return Prepared(
        profile,
        bridged,
        spans,
        [observe(profile, stretch, first.zone) for stretch in own],
        [
            [observe(profile, stretch, series.zone) for stretch in stretches]
            for series, stretches in zip(later, more, strict=True)
        ],
    )


def observe(profile: Profile, stretch: Stretch, zone: str | None) -> Observed:
    clock = stretch.times
    if clock is not None and zone is not None:
        clock = pd.to_datetime(clock, utc=True).tz_convert(zone).tz_localize(None).asi8
    return Observed(stretch.values, profile.signal(stretch), stretch.present, clock)


def _whole_stretches(series: Series, bridged: Ints, needed: int) -> tuple[Ints, list[Stretch]]:
    """The stretches in which every channel has data. One must have the `needed` rows."""
    stretches = {span: stretch_of(series, *span) for span in stretch_spans(series, bridged)}
    whole = {span: s for span, s in stretches.items() if not np.isnan(s.values[0]).any()}
    longest = max((stop - start for start, stop in whole), default=0)
    if longest >= needed:
        return np.array(list(whole)), list(whole.values())

    problem = f"{series.source} has too few rows to learn from: {longest}, and {needed} are needed."
    if len(series) == longest:
        raise WontedError(f"{problem} Give a longer stretch of normal data.")
    missing = np.isnan(series.values).mean(axis=0)
    remedy = "Give a stretch with no gaps and no stops, or resample it with --every."
    if series.off.mean() > 0.5:
        remedy = (
            f"{series.off.mean():.0%} of them are off, in the restart after a stop, or excluded:"
            " check --off and --exclude. A machine that starts every few rows needs no --off."
        )
    elif len(whole) < len(stretches):
        worst = series.channels[missing.argmax()]
        remedy = f'"{worst}" is missing in {missing.max():.0%} of them: try --ignore "{worst}".'
    raise WontedError(f"{problem} Only unbroken rows with data in every channel count. {remedy}")


def _set_into(normal: Floats, segment: Floats) -> Floats:
    """`segment` between the rows of `normal` that join its two ends most smoothly."""
    normal = normal[:SEARCHED_ROWS]
    side, seam = min(SETTING_ROWS, len(normal) // 2), min(SEAM_ROWS, len(segment))
    seams = sliding_window_view(normal, seam, axis=0)
    lead = np.square(seams[side:] - segment[:seam].T).sum(axis=(1, 2)).argmin()
    tail = np.square(seams[:-side] - segment[-seam:].T).sum(axis=(1, 2)).argmin() + seam
    return np.concatenate([normal[lead : lead + side], segment, normal[tail : tail + side]])
