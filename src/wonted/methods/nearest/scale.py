"""One channel at one window size: its reference windows, and how far others lie from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wonted.arrays import Floats, Ints
from wonted.methods.nearest.evidence import Curve
from wonted.methods.nearest.search import nearest_distances
from wonted.methods.nearest.views import EXTREMES, describe
from wonted.methods.nearest.windows import STRIDES_PER_WINDOW

# A level feature that hardly varied counts as if it had this share of the liveliest one's spread.
LEVEL_FLOOR = 0.2
# Every long window of a count may have the same maximum, and yet one more is no surprise. So the
# extremes count as if they varied by this share of the channel's step.
QUANTUM_FLOOR = 1.0
QUANTUM_ROWS = 4096
# Distances that hardly varied count as if their spread were this share of their mean.
DISTANCE_FLOOR = 0.06
# In taught spreads: what is left of both floors on a signal with no noise at all.
TINY = np.float32(1e-3)
# A held-out window may match nothing within this share of the lesson. New data lies further from
# the lesson than the next window does, and a slow drift must count against the threshold.
HELD_OUT_SHARE = 0.15
# A later lesson may show a pattern just once, and the next time its noise will differ. Two draws
# of eight standardised features lie about this far apart. That much counts as the same pattern,
# and so does this share of its distance from the first lesson.
LATER_RADIUS = 4.0
LATER_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Scale:
    taught: Floats
    """The channel's lessons, end to end."""
    size: int
    starts: Ints
    """Where the reference windows begin in `taught`."""
    first: int
    """How many of them, the leading ones, are the first lesson's."""
    gain: Floats
    """[level features]: what brings each to a common spread."""
    usual: Floats
    """[2, views]: the mean and the spread of held-out distances."""

    @classmethod
    def learn(
        cls, taught: Floats, size: int, references: Ints, windows: Ints, trusted: float
    ) -> tuple["Scale", Curve]:
        """A scale, and the curve of the taught `windows`, each held out.

        Only the `trusted` share of their distances, the smallest, sets what is usual.
        """
        spread = describe(taught, references, size)[0].std(axis=0)
        quantum = _quantum(taught[: references[-1] + size])
        spread[EXTREMES] = np.maximum(spread[EXTREMES], QUANTUM_FLOOR * quantum)
        gain = 1 / np.maximum(spread, LEVEL_FLOOR * spread.max() + TINY)
        draft = cls(taught, size, references, len(references), gain, usual=np.empty(0))
        apart = max(size, int(HELD_OUT_SHARE * np.ptp(references)))
        distances = draft._distances(taught, windows, apart)
        scale = replace(draft, usual=_usual(distances, trusted))
        return scale, scale._standardised(windows, distances)

    def curve(self, channel: Floats, windows: Ints) -> Curve:
        return self._standardised(windows, self._distances(channel, windows, apart=0))

    def with_references(self, more: Ints) -> "Scale":
        return replace(self, starts=np.concatenate([self.starts, more]))

    def _standardised(self, windows: Ints, distances: Floats) -> Curve:
        mean, spread = self.usual[:, :, None]
        return Curve(self.size, windows, (distances - mean) / spread)

    def _distances(self, channel: Floats, windows: Ints, apart: int) -> Floats:
        """[views, windows]: to the nearest references that start at least `apart` rows away."""
        views = zip(self._views(channel, windows), self._references, self._radii, strict=True)
        return np.array(
            [nearest_distances(q, windows, known, self.starts, r, apart) for q, known, r in views]
        )

    @cached_property
    def _radii(self) -> Floats:
        """[views, references]: 0, but for the level of a later lesson's unusual windows."""
        radii = np.zeros((len(self._references), len(self.starts)), np.float32)
        if (first := self.first) < len(self.starts):
            level, rows = self._references[0], self.starts
            own = level[:first], rows[:first], radii[0, :first]
            apart = nearest_distances(level[first:], rows[first:], *own, 0)
            radii[0, first:] = np.clip(apart - LATER_RADIUS, 0, LATER_RADIUS + LATER_SHARE * apart)
        return radii

    @cached_property
    def _references(self) -> tuple[Floats, ...]:
        return self._views(self.taught, self.starts)

    def _views(self, channel: Floats, starts: Ints) -> tuple[Floats, ...]:
        level, *others = describe(channel, starts, self.size)
        level *= self.gain
        return level, *others


def _quantum(channel: Floats) -> float:
    """The step of a channel that counts or rounds; small for any other."""
    steps = np.abs(np.diff(channel[:QUANTUM_ROWS]))
    return float(np.quantile(steps[steps > 0], 0.1)) if steps.any() else 0.0


def _usual(distances: Floats, trusted: float) -> Floats:
    """The spread is that of a row's mean over the windows that cover it, as that is scored."""
    if trusted < 1:
        distances = np.minimum(distances, np.quantile(distances, trusted, axis=1, keepdims=True))
    covering = min(STRIDES_PER_WINDOW, distances.shape[1])
    by_row = sliding_window_view(distances, covering, axis=1).mean(axis=2)
    mean = distances.mean(axis=1)
    return np.array([mean, by_row.std(axis=1) + DISTANCE_FLOOR * mean + TINY], np.float32)
