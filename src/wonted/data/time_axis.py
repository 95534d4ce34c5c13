"""The pace of a series, and where it breaks."""

import numpy as np
from numpy.typing import NDArray

from wonted.arrays import Bools

GAP_STEPS = 5


def breaks(times: NDArray[np.datetime64], step: float | None) -> Bools:
    """The rows that start a segment: the first, and each that follows a gap."""
    found = np.zeros(len(times), bool)
    found[:1] = True
    if step is not None:
        found[1:] = np.diff(times) / np.timedelta64(1, "s") > GAP_STEPS * step
    return found
