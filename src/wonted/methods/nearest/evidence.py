"""From the distances of windows to the statistics of rows.

Every term is at least 0, and in standard deviations of held-out windows. The constants were chosen
on TSB-AD's tuning files and on SKAB; docs/series.md says what each term is for.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from wonted.arrays import Floats, Ints, rolling_max, rolling_min
from wonted.methods.windows import Cover

type Grids = dict[int, Ints]
"""By size: where the windows start."""
type Excess = dict[int, Floats]
"""By size, [channels, views, windows]: each distance, in held-out deviations above their mean."""

# Level, texture, shape and steps. The first two have long tails on normal rows, so they weigh less.
VIEW_WEIGHTS = np.array([0.5, 0.3, 1.2, 1.2], np.float32)
# An excess counts from here, or chance in the many views and sizes would add up.
DEAD_BAND = 0.75
# Evidence past this grows as its square root, so that one window size cannot outvote the rest.
DAMPED_FROM = 100.0

# Chance makes short excursions and a fault lasts: evidence that holds for this many rows either
# side adds up to LASTING_MOST, and half of that when it is LASTING_HALF.
LASTING_ROWS = 75
LASTING_MOST = 8
LASTING_HALF = 6


def reach(sizes: Sequence[int]) -> int:
    """The rows either side of a row that its score depends on."""
    return max(2 * LASTING_ROWS + sizes[0], sizes[-1])


def row_statistics(excess: Excess, covers: Mapping[int, Cover], sizes: Sequence[int]) -> Floats:
    """[channels, rows], from all `sizes`. One that is longer than a segment adds nothing there.

    A row is NaN where not even the smallest window covers it.
    """
    evidence = {size: _evidence(cover.means(excess[size])) for size, cover in covers.items()}
    finest, cover = evidence.pop(sizes[0]), covers[sizes[0]]
    total = cover.by_row(finest)
    steady = rolling_min(np.fmax(total, 0).T, LASTING_ROWS, LASTING_ROWS)
    lasting = rolling_max(steady, LASTING_ROWS, LASTING_ROWS).T
    for size, coarser in evidence.items():
        total += covers[size].by_row(np.fmax(coarser, 0))
    return total / np.float32(len(sizes)) + LASTING_MOST * lasting / (lasting + LASTING_HALF)


def _evidence(excess: Floats) -> Floats:
    """What lies past DEAD_BAND in [channels, views, ...], summed over the views and damped."""
    total = (np.maximum(excess - DEAD_BAND, 0) * VIEW_WEIGHTS[:, None]).sum(axis=1)
    return 2 * total / (1 + np.sqrt(1 + 2 * total / DAMPED_FROM))
