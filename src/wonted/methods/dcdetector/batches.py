"""The held-out split of a lesson, and batches of windows for a network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wonted.arrays import Bools, Floats, Ints

HELD_OUT_SHARE = 0.2
# Several stretches show more operating states than one, but each costs a window of training.
MOST_STRETCHES = 8
WINDOWS_PER_STRETCH = 10
# In standard deviations. Attention saturates long before this, and logits overflow long after.
CLIP = 1e4


def hold_out(segments: Sequence[Floats], window: int) -> list[Bools]:
    """For each segment, the rows to keep from training: evenly spread stretches, the last included.

    A segment shorter than the window has none, since it could not be scored in full.
    """
    usable = [len(segment) if len(segment) >= window else 0 for segment in segments]
    rows = sum(usable)
    stretches = np.clip(rows // (WINDOWS_PER_STRETCH * window), 1, MOST_STRETCHES)
    held = np.arange(rows) * stretches % rows >= rows * (1 - HELD_OUT_SHARE)
    parts = np.split(held, np.cumsum(usable)[:-1])
    return [np.resize(part, len(segment)) for part, segment in zip(parts, segments, strict=True)]


@dataclass(frozen=True)
class Windows:
    """The windows that begin at `starts` in some rows [rows, channels]."""

    rows: Floats
    starts: Ints
    size: int

    @classmethod
    def within(cls, segments: Sequence[Floats], size: int) -> Windows:
        """Every window that lies inside one of the segments."""
        rows_left = np.concatenate([np.arange(len(segment), 0, -1) for segment in segments])
        return cls(np.concatenate(segments), np.flatnonzero(rows_left >= size), size)

    @property
    def channels(self) -> int:
        return self.rows.shape[1]

    def split(self, held: Bools) -> tuple[Windows, Windows]:
        """The windows without any held-out row, and the windows with one."""
        before = np.r_[0, np.cumsum(held)]
        touched = before[self.starts + self.size] > before[self.starts]
        without, with_one = self.starts[~touched], self.starts[touched]
        return replace(self, starts=without), replace(self, starts=with_one)

    def sample(self, most: int, random: np.random.Generator) -> Windows:
        """No more than `most` of these windows."""
        return replace(self, starts=random.permutation(self.starts)[:most])

    def take(self, picks: Ints) -> Floats:
        """Values [picks, W]. A pick counts through the channels of each window in turn."""
        window, channel = np.divmod(picks, self.channels)
        values = sliding_window_view(self.rows, self.size, axis=0)[self.starts[window], channel]
        return values.clip(-CLIP, CLIP).astype(np.float32, copy=False)

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        """Values [count, W], each from any window and any channel."""
        return self.take(random.integers(len(self.starts) * self.channels, size=count))
