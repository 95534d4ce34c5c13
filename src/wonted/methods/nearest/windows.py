"""Which windows are scored, and which are kept as references. Spans are half-open rows [n, 2]."""

from collections.abc import Callable

import numpy as np

from wonted.arrays import Floats, Ints
from wonted.methods.nearest.search import NEIGHBOURS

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
# Each later lesson keeps references of its own, and many lessons share a pool.
LATER_REFERENCES = 1024
LATER_POOL = 4096
FEWEST_LATER_REFERENCES = 64
MOST_CANDIDATES = 20_000
# In held-out spreads: normal windows seldom lie this far from their references.
STRANGE = 3

GOLDEN_RATIO = (5**0.5 - 1) / 2


def sizes_for(spans: Ints, longest: int) -> list[int]:
    """The sizes that a lesson can carry."""
    lengths = np.diff(spans)
    return [s for s in SIZES if s <= longest and (lengths // s).sum() >= FEWEST_WINDOWS]


def grid(rows: int, size: int) -> Ints:
    """A window every stride, and one that ends on the last row if those do not."""
    if rows < size:
        return np.empty(0, np.int64)
    stride = size // STRIDES_PER_WINDOW
    return np.minimum(np.arange(0, rows - size + stride, stride), rows - size)


def first_references(spans: Ints, size: int) -> Ints:
    starts = _every_start(spans, size)
    distinct = max(int(len(starts) / (CLOSEST_SHARE * size)), 4 * FEWEST_WINDOWS)
    return _spread(starts, min(REFERENCES_PER_ROW * size, MOST_REFERENCES, distinct))


def later_references(
    spans: Ints, size: int, lessons: int, strangeness: Callable[[Ints, Ints], Floats]
) -> Ints:
    """The references of one of a task's later `lessons`: an even spread, and what that misses.

    `strangeness(windows, more)` says how unusual windows are, given `more` references. Those that
    stay strange, such as the edges of a bump, are kept once for each neighbour that is averaged.
    """
    share = int(np.clip(LATER_POOL // lessons, FEWEST_LATER_REFERENCES, LATER_REFERENCES))
    starts = _every_start(spans, size)
    even, candidates = _spread(starts, share // 2), _spread(starts, MOST_CANDIDATES)
    strange = strangeness(candidates, even)
    worst = np.argsort(-strange, kind="stable")[: share // 2 // NEIGHBOURS]
    return np.concatenate([even, candidates[worst[strange[worst] > STRANGE]].repeat(NEIGHBOURS)])


def _every_start(spans: Ints, size: int) -> Ints:
    return np.concatenate([np.arange(start, stop - size + 1) for start, stop in spans])


def _spread(starts: Ints, count: int) -> Ints:
    """Evenly, but in steps of the golden ratio, which cannot fall in with any period."""
    if len(starts) <= count:
        return starts
    return starts[np.unique((np.arange(count) * GOLDEN_RATIO % 1 * len(starts)).astype(int))]
