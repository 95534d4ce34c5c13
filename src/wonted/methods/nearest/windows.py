"""Which windows are scored, and which are kept as references. Spans are half-open rows [n, 2]."""

import numpy as np

from wonted.arrays import Bools, Ints

SIZES = (8, 16, 32, 64, 128, 256)
# A size needs one window to hold out and three others, all apart, for it to be compared with.
FEWEST_WINDOWS = 4
# Neighbouring windows share most of their rows, so scoring every one adds time and no accuracy.
STRIDES_PER_WINDOW = 4

# Longer windows take more shapes, so they keep more references: more than this gained nothing.
REFERENCES_PER_ROW = 16
MOST_REFERENCES = 2048
# Windows less than this share of their size apart look alike once they are averaged down.
CLOSEST_SHARE = 1 / 32

GOLDEN_RATIO = (5**0.5 - 1) / 2


def sizes_for(spans: Ints, longest: int) -> list[int]:
    """The sizes that a lesson can carry."""
    lengths = np.diff(spans)
    return [s for s in SIZES if s <= longest and (lengths // s).sum() >= FEWEST_WINDOWS]


def grid(spans: Ints, size: int) -> Ints:
    """In each span, a window every stride, and one that ends on its last row if those do not."""
    first, last = (spans[spans[:, 1] - spans[:, 0] >= size] - np.array([0, size])).T
    stride = size // STRIDES_PER_WINDOW
    counts = -(-(last - first) // stride) + 1
    steps = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return np.minimum(first.repeat(counts) + stride * steps, last.repeat(counts))


def covered(starts: Ints, size: int, rows: int) -> Bools:
    """The rows that lie in any of these windows."""
    edges = np.bincount(starts, minlength=rows + 1) - np.bincount(starts + size, minlength=rows + 1)
    return edges.cumsum()[:rows] > 0


def first_references(spans: Ints, size: int) -> Ints:
    starts = _every_start(spans, size)
    distinct = max(int(len(starts) / (CLOSEST_SHARE * size)), 4 * FEWEST_WINDOWS)
    return _spread(starts, min(REFERENCES_PER_ROW * size, MOST_REFERENCES, distinct))


def _every_start(spans: Ints, size: int) -> Ints:
    return np.concatenate([np.arange(start, stop - size + 1) for start, stop in spans])


def _spread(starts: Ints, count: int) -> Ints:
    """Evenly, but in steps of the golden ratio, which cannot fall in with any period."""
    if len(starts) <= count:
        return starts
    return starts[np.unique((np.arange(count) * GOLDEN_RATIO % 1 * len(starts)).astype(int))]
