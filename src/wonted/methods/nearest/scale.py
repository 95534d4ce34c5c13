"""Some channels at one window size: their reference windows, and how far others lie from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wonted.arrays import Floats, Ints
from wonted.methods.nearest.search import References
from wonted.methods.nearest.views import FLAT, Metric, Views
from wonted.methods.windows import window_starts

# Neighbouring windows share most of their rows, so scoring every one adds time and no accuracy.
STRIDES_PER_WINDOW = 4
# Longer windows take more shapes, so they keep more references: more than this gained nothing.
REFERENCES_PER_ROW, FEWEST_REFERENCES, MOST_REFERENCES = 16, 16, 2048
# Windows less than this share of their size apart look alike once they are averaged down.
CLOSEST_SHARE = 1 / 32
GOLDEN_RATIO = (5**0.5 - 1) / 2

QUANTUM_ROWS = 4096
# A switch or a small count makes few distinct windows, so held-out ones match exactly, and then an
# edge that comes a row late would be a surprise. These are the least deviations at a step of 1.
COARSE_DEVIATIONS = np.array([0.12, 0.4, 0.03, 0.03])
# Distances that hardly varied count as if their standard deviation were this share of their mean.
DISTANCE_FLOOR = 0.06
# A held-out window may match nothing within this share of the lesson. New data lies further from
# the lesson than the next window does, and a slow drift must count against the threshold.
HELD_OUT_SHARE = 0.15
# Some shapes recur exactly and others only roughly. A distance is divided by this power of how
# far its reference lies from the others, relative to the mean, and after adding half of that mean.
SCALING_POWER = 0.7


@dataclass(frozen=True)
class Units:
    """What a scale learns of each channel."""

    metric: Metric
    scaling: Floats
    """[channels, shape views, references]."""
    usual: Floats
    """[channels, 2, views]: the mean and the standard deviation of held-out distances."""


@dataclass(frozen=True, eq=False)
class Scale:
    taught: Floats
    """[channels, rows]: the lesson's segments, end to end."""
    size: int
    starts: Ints
    """Where the reference windows begin in `taught`."""
    units: Units

    @classmethod
    def learn(
        cls, taught: Floats, size: int, starts: Ints, windows: Ints, quantum: Floats, trusted: float
    ) -> tuple[Self, Floats]:
        """A scale, and the excess of the taught `windows`, each held out.

        Only the `trusted` share of their distances, the smallest, sets what is usual.
        """
        views = Views.of(taught, starts, size)
        apart = max(size, int(HELD_OUT_SHARE * np.ptp(starts)))
        scaling = np.stack([_scaling(v, starts, apart) for v in (views.shape, views.steps)], axis=1)
        units = Units(Metric.learn(views, quantum), scaling, usual=np.empty(0))
        draft = cls(taught, size, starts, units)
        distances = draft._distances(draft._as_references(views), taught, windows, apart)
        scale = replace(draft, units=replace(units, usual=_usual(distances, trusted, quantum)))
        return scale, scale._standardised(distances)

    def excess(self, channels: Floats, windows: Ints) -> Floats:
        """[channels, views, windows]: each distance, in held-out deviations above their mean."""
        return self._standardised(self._distances(self._references, channels, windows, 0))

    def _standardised(self, distances: Floats) -> Floats:
        usual = self.units.usual[..., None]
        return (distances - usual[:, 0]) / usual[:, 1]

    def _distances(
        self, references: list[References], channels: Floats, windows: Ints, apart: int
    ) -> Floats:
        """To the nearest references that start at least `apart` rows away."""
        views = self.units.metric(Views.of(channels, windows, self.size))
        pairs = zip(references, views, strict=True)
        return np.stack([known.distances(view, windows, apart) for known, view in pairs], axis=1)

    @cached_property
    def _references(self) -> list[References]:
        return self._as_references(Views.of(self.taught, self.starts, self.size))

    def _as_references(self, views: Views) -> list[References]:
        scalings = 1, 1, *self.units.scaling.swapaxes(0, 1)
        pairs = zip(self.units.metric(views), scalings, strict=True)
        return [References.of(view, self.starts, scaling) for view, scaling in pairs]


def scored_windows(segments: Ints, size: int) -> Ints:
    return window_starts(segments, size, size // STRIDES_PER_WINDOW)


def reference_windows(segments: Ints, size: int) -> Ints:
    """Spread evenly, but in steps of the golden ratio, which cannot fall in with any period."""
    starts = window_starts(segments, size)
    distinct = max(int(len(starts) / (CLOSEST_SHARE * size)), FEWEST_REFERENCES)
    count = min(REFERENCES_PER_ROW * size, MOST_REFERENCES, distinct)
    if len(starts) <= count:
        return starts
    return starts[np.unique((np.arange(count) * GOLDEN_RATIO % 1 * len(starts)).astype(int))]


def quantum_of(channel: Floats) -> float:
    """The step of a channel that counts or rounds; small for any other."""
    steps = np.abs(np.diff(channel[:QUANTUM_ROWS]))
    return float(np.quantile(steps[steps > 0], 0.1)) if steps.any() else 0.0


def _scaling(view: Floats, starts: Ints, apart: int) -> Floats:
    own = References.of(view, starts).distances(view, starts, apart)
    mean = own.mean(axis=1, keepdims=True) + FLAT
    return ((own + mean / 2) / (1.5 * mean)) ** SCALING_POWER


def _usual(distances: Floats, trusted: float, quantum: Floats) -> Floats:
    """The deviation is that of a row's mean over the windows that cover it, as that is scored."""
    if trusted < 1:
        distances = np.minimum(distances, np.quantile(distances, trusted, axis=2, keepdims=True))
    covering = min(STRIDES_PER_WINDOW, distances.shape[2])
    rows = distances.shape[2] - covering + 1
    by_row = np.mean([distances[..., k : k + rows] for k in range(covering)], axis=0)
    mean = distances.mean(axis=2)
    deviation = by_row.std(axis=2) + DISTANCE_FLOOR * mean + FLAT
    least = np.minimum(quantum[:, None], 1) ** 2 * COARSE_DEVIATIONS
    return np.stack([mean, np.maximum(deviation, least)], axis=1, dtype=np.float32)
