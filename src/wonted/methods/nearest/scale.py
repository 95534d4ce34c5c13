"""One channel at one window size: its reference windows, and how far others lie from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wonted.arrays import Floats, Ints
from wonted.methods.nearest.search import nearest_distances
from wonted.methods.nearest.views import describe

# Neighbouring windows share most of their rows, so scoring every one adds time and no accuracy.
STRIDES_PER_WINDOW = 4
# A level feature that hardly varied counts as if it had this share of the liveliest one's spread.
LEVEL_FLOOR = 0.2
# Distances that hardly varied count as if their spread were this share of their mean.
DISTANCE_FLOOR = 0.1
TINY = np.float32(1e-3)


def window_starts(rows: int, size: int) -> Ints:
    """A window every stride, and one that ends on the last row if the grid does not."""
    stride = size // STRIDES_PER_WINDOW
    if rows < size:
        return np.empty(0, np.int64)
    return np.minimum(np.arange(0, rows - size + stride, stride), rows - size)


@dataclass(frozen=True, eq=False)
class Scale:
    taught: Floats
    """The channel's lessons, end to end."""
    size: int
    starts: Ints
    """Where the reference windows begin in `taught`."""
    gain: Floats
    """What brings each level feature to a common spread."""

    @classmethod
    def of(cls, taught: Floats, size: int, starts: Ints) -> "Scale":
        spread = describe(taught, starts, size)[0].std(axis=0)
        return cls(taught, size, starts, 1 / np.maximum(spread, LEVEL_FLOOR * spread.max() + TINY))

    def distances(self, channel: Floats, starts: Ints, apart: int = 0) -> Floats:
        """Each window's distance to the nearest references in each view: [views, windows].

        To hold out windows of `taught` itself, pass over references within `apart` rows.
        """
        pairs = zip(self._views(channel, starts), self._references, strict=True)
        return np.array(
            [nearest_distances(view, starts, known, self.starts, apart) for view, known in pairs]
        )

    @cached_property
    def _references(self) -> tuple[Floats, ...]:
        return self._views(self.taught, self.starts)

    def _views(self, channel: Floats, starts: Ints) -> tuple[Floats, ...]:
        level, *others = describe(channel, starts, self.size)
        level *= self.gain
        return level, *others


def usual(distances: Floats) -> Floats:
    """The mean and the spread [2, views] of held-out distances [views, windows].

    The spread is that of a row's mean over the windows that cover it, which is what gets scored.
    """
    covering = min(STRIDES_PER_WINDOW, distances.shape[1])
    by_row = np.lib.stride_tricks.sliding_window_view(distances, covering, axis=1).mean(axis=2)
    mean = distances.mean(axis=1)
    return np.array([mean, by_row.std(axis=1) + DISTANCE_FLOOR * mean + TINY])
