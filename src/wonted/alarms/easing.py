"""Easing the score of a fault that lasts, so that what happens next can still stand out."""

import numpy as np

from wonted.alarms.checks.protocol import tempered
from wonted.arrays import Floats, lowest

LASTED_ROWS = 256
# In thresholds. No score is eased below this, so a lasting fault alarms throughout.
EASED_FROM = 2.5


def eased(scores: Floats) -> Floats:
    """Scores [rows, channels], with the level that each has held for LASTED_ROWS tempered."""
    high = np.flatnonzero(scores.max(axis=0) > EASED_FROM)
    if len(high) and len(scores) > LASTED_ROWS:
        held = np.maximum(lowest(scores[:, high], LASTED_ROWS, 0)[LASTED_ROWS:] / EASED_FROM, 1)
        scores[LASTED_ROWS:, high] *= tempered(held) / held
    return scores
