"""From the held-out scores of normal rows to a threshold.

The aim is under one false incident in 10,000 rows, which a lesson of 1,000 rows cannot show. So
the threshold extends the tail that it does show. The constants were set on generated noise and
waves with 1 and 20 channels; `python -m benchmarks.quality --only generated` repeats that.
"""

import numpy as np

from wonted.arrays import Floats

# The threshold lies this many times as far above the median as this quantile does...
TAIL = 0.98
STRETCH = 3
# ...and always clear of the highest held-out score.
CLEARANCE = 1.1
# Each channel is one more chance of a false alarm, and tails fall about exponentially, so the
# margin grows by this share with each factor of e in their number.
GROWTH = 0.2
# Raw scores are float32, so closer than this share of their size they differ only by rounding.
ROUNDING = 1e-3


def threshold(held_out: Floats, channels: int, resolution: float) -> tuple[float, float]:
    """The raw scores that map to 0 and to 1, for one of a task's `channels`.

    They lie at least the method's `resolution` apart.
    """
    scores = held_out[~np.isnan(held_out)].astype(np.float64)
    floor, median, tail, top = np.quantile(scores, [0, 0.5, TAIL, 1])
    growth = 1 + GROWTH * np.log(channels)
    limit = median + max(growth * STRETCH * (tail - median), CLEARANCE * (top - median))
    return floor, max(limit, floor + growth * max(resolution, ROUNDING * abs(floor), 1e-9))
