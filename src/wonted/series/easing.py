"""Easing the score of a fault that lasts, so that what happens next can still stand out."""

import numpy as np

from wonted.arrays import Floats, lowest

LASTED_ROWS = 128
# In thresholds. No score is eased below this, so a lasting fault alarms throughout.
EASED_FROM = 2.5
# From there, a level that has lasted grows as this power of what it would be.
EASED_POWER = 0.6


def eased(scores: Floats) -> Floats:
    """Scores [rows, channels], with the level that each has held for LASTED_ROWS eased."""
    high = np.flatnonzero(scores.max(axis=0) > EASED_FROM)
    if len(high) and len(scores) > LASTED_ROWS:
        held = np.maximum(lowest(scores[:, high], LASTED_ROWS, 0)[LASTED_ROWS:] / EASED_FROM, 1)
        scores[LASTED_ROWS:, high] *= held ** np.float32(EASED_POWER - 1)
    return scores
