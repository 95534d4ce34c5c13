"""From held-out scores of normal rows to a threshold."""

import numpy as np

from wonted.arrays import Floats

TAIL = 0.98
STRETCH = 2.4
PER_LOG2 = 0.15
PER_LOG = 0.2
TOP = 1.1


def threshold(held_out: Floats, channels: int, resolution: float) -> tuple[float, float]:
    """The raw scores that map to 0 and to 1 for one of a task's `channels`."""
    scores = held_out[~np.isnan(held_out)].astype(np.float64)
    floor, middle, tail, top = np.quantile(scores, [0, 0.5, TAIL, 1])
    least = max(resolution, 1e-3 * abs(floor), 1e-9) * (1 + PER_LOG * np.log(channels))
    stretch = STRETCH * (1 + PER_LOG2 * np.log(channels))
    limit = max(middle + stretch * (tail - middle), middle + TOP * (top - middle))
    return floor, max(limit, floor + least)
