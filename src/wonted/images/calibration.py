"""A threshold from the held-out scores of a few good photos.

Ten scores by themselves support no false-alarm rate under 1 in 11. So their logarithms are taken
to be normal, with a spread that starts at what is usual among products and follows the data more
as it grows.
"""

import numpy as np

from wonted.arrays import Bools, Floats

# The spread of log scores among good photos of one product, and how many photos that counts as.
USUAL_SPREAD = 0.125
USUAL_WEIGHT = 10
# In spreads, by the number of photos. A normal distribution leaves 3% and 1% beyond these: more
# photos set defects further apart from good parts, which is spent on fewer false alarms.
ALARM_AT = {10: 1.9, 30: 2.3}
STANDS_OUT_AT = 3.5
# Among two, neither is the odd one.
FEWEST_TO_COMPARE = 3
DEVIATIONS_PER_SPREAD = 0.6745
TINY = 1e-9


def threshold(held_out: Floats) -> float:
    """The score that a few in 100 new good photos reach."""
    logs = np.log(np.maximum(held_out, TINY))
    spread = _tempered(logs.std(ddof=1), len(logs))
    spreads = np.interp(len(logs), list(ALARM_AT), list(ALARM_AT.values()))
    return float(np.exp(logs.mean() + spreads * spread * np.sqrt(1 + 1 / len(logs))))


def outlier_limit(scores: Floats, spreads: float = STANDS_OUT_AT) -> float:
    """The score past which one stands out from the rest, though several may."""
    logs = np.log(np.maximum(scores, TINY))
    middle = np.median(logs)
    deviation = np.median(np.abs(logs - middle))
    return float(np.exp(middle + spreads * _tempered(deviation / DEVIATIONS_PER_SPREAD, len(logs))))


def outliers(scores: Floats) -> Bools:
    """Which scores stand out. A NaN takes no part."""
    known = scores[~np.isnan(scores)]
    return scores > (outlier_limit(known) if len(known) >= FEWEST_TO_COMPARE else np.inf)


def _tempered(spread: float, count: int) -> float:
    return np.sqrt(np.average([spread**2, USUAL_SPREAD**2], weights=[count - 1, USUAL_WEIGHT]))
