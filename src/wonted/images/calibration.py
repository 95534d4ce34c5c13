"""Limits from the held-out statistics of a few good photos, and what to tell the user of them.

Ten scores by themselves support no false-alarm rate under 1 in 11. So their logarithms are taken
to be normal, with a deviation that starts at what is usual among products and follows the data
more as it grows. The method's statistic gets nearly the whole budget of false alarms. The criteria
look for gross errors, and so can keep well clear of every good photo.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress

import numpy as np

from wonted.arrays import Bools, Floats
from wonted.images.baseline import GoodPhoto
from wonted.images.logical import CRITERIA
from wonted.images.statistics import SURFACE
from wonted.phrases import listed

type Peaks = Mapping[str, float]
type HeldOut = Sequence[Sequence[Peaks]]
"""For each photo, its peaks against the other photos, and then those of its retakes."""

# The standard deviation of log scores among good photos of one product, and how many photos that
# counts as.
USUAL_DEVIATION, USUAL_WEIGHT = 0.1, 10
# In standard deviations, by the number of photos. More photos set defects further apart from good
# parts, which is spent on fewer false alarms.
ALARM_AT = {10: 2.3, 30: 2.4}
# One or two rare looks among ten photos must not lift the limit over the defects, so scores count
# as no further than this from their median, or in proportion among more. But no more than so many
# may lie over the limit.
WINSORISED_AT, MOST_OVER = 2, 2
# In standard deviations.
STANDS_OUT_AT, STANDS_OUT_IN_A_SCAN = 3.5, 2.5
# Times the median score. A photo that stands out by less is as often a rare look of a good part.
FAR_TOO_ODD = 1.8
# A criterion's limit is this many times what this share of the good photos stay under, which
# leaves out one odd photo in ten. As large a share of the retakes pass.
CRITERION_MARGIN, MOST_PHOTOS = 2.5, 0.85
LIMIT_RANGES = {name: bounds for criterion in CRITERIA for name, bounds in criterion.limits.items()}
# This share of the retakes pass, if that raises the limit by no more than this factor. Each changes
# several things at once, and so is a severe test.
RETAKES_PASSING, MOST_FOR_RETAKES = 0.8, 1.25
# Another good part scores about this many times a retake of the same part.
ANOTHER_PART = 1.6
# Photos are of one part, untouched, if they score under this share of what any retake does.
NEARLY_IDENTICAL = 0.6
# Good parts rejected in 100, by 39 of 41 lessons of ten photos on nine real products.
REJECTS = "0 to 15"
# Of two photos, neither is an outlier.
FEWEST_TO_COMPARE = 3
ENOUGH_PHOTOS = 10
# The median absolute deviation of a normal distribution.
MAD = 0.6745
TINY = 1e-9


def limits(held_out: HeldOut, resolution: float, notes: list[str]) -> dict[str, float]:
    """For each statistic that holds for a product, the raw value that few good photos reach."""
    found = {SURFACE: max(_surface_limit(held_out, notes), resolution, TINY)}
    for name in LIMIT_RANGES.keys() & held_out[0][0].keys():
        plain = [shots[0][name] for shots in held_out]
        found |= _criterion_limit(
            name,
            np.quantile(plain, MOST_PHOTOS),
            [one[name] for shots in held_out for one in shots],
        )
    return dict(sorted(found.items()))


def scan_limits(found: Sequence[Peaks], resolution: float) -> dict[str, float]:
    """As `limits`, for photos of which some are defective."""
    scores = np.array([peaks[SURFACE] for peaks in found])
    limits = {
        SURFACE: max(outlier_limit(scores[~np.isnan(scores)], STANDS_OUT_IN_A_SCAN), resolution)
    }
    for name in LIMIT_RANGES.keys() & found[0].keys():
        limits |= _criterion_limit(name, 2 * np.median([peaks[name] for peaks in found]), [0])
    return limits


def threshold(held_out: Floats) -> float:
    """The score that a few in 100 new good photos reach."""
    logs = np.log(np.maximum(held_out, TINY))
    reach = WINSORISED_AT * USUAL_DEVIATION * max(1, len(logs) / ENOUGH_PHOTOS)
    logs = logs.clip(np.median(logs) - reach, np.median(logs) + reach)
    deviations = np.interp(len(logs), list(ALARM_AT), list(ALARM_AT.values()))
    margin = (
        deviations * _shrunk_deviation(logs.std(ddof=1), len(logs)) * np.sqrt(1 + 1 / len(logs))
    )
    return float(max(np.exp(logs.mean() + margin), np.sort(held_out)[-MOST_OVER - 1 :][0]))


def outlier_limit(scores: Floats, deviations: float = STANDS_OUT_AT) -> float:
    """The score past which a photo is an outlier, by the median and its absolute deviation."""
    logs = np.log(np.maximum(scores, TINY))
    middle = np.median(logs)
    deviation = np.median(np.abs(logs - middle)) / MAD
    return float(np.exp(middle + deviations * _shrunk_deviation(deviation, len(logs))))


def outliers(scores: Floats) -> Bools:
    """Which scores stand out. A NaN takes no part."""
    known = scores[~np.isnan(scores)]
    return scores > (outlier_limit(known) if len(known) >= FEWEST_TO_COMPARE else np.inf)


def screen(
    photos: Sequence[GoodPhoto], held_out: HeldOut, resolution: float, notes: list[str]
) -> Bools:
    """Name the odd photos, and say which to keep: all but the worst. A score under `resolution`
    passes any threshold, and so is no cause to leave a photo out."""
    scores = np.array([shots[0][SURFACE] for shots in held_out])
    odd = outliers(scores)
    far = max(FAR_TOO_ODD * float(np.nanmedian(scores)), resolution) if odd.any() else np.inf
    dropped = odd & (scores >= far)
    for name in LIMIT_RANGES.keys() & held_out[0][0].keys():
        values = np.array([shots[0][name] for shots in held_out])
        for limit in _criterion_limit(
            name, 3 * np.quantile(values, 0.7, method="lower"), [0]
        ).values():
            odd |= values > limit
            # A missing part would blind the task to it. A lone colour is as often a good variant.
            dropped |= (values > limit) & (name == "presence")
    if names := _names(compress(photos, dropped)):
        notes.append(
            f"Left out, as very unlike the other photos and perhaps defective: {names}."
            " If such a part is good, teach it again as a lesson of its own."
        )
    if names := _names(compress(photos, odd & ~dropped)):
        notes.append(
            f"Taught, but unlike the other photos and perhaps defective: {names}."
            " If so, teach again without such parts, with --replace."
        )
    return ~dropped


def _surface_limit(held_out: HeldOut, notes: list[str]) -> float:
    scores = np.array([shots[0][SURFACE] for shots in held_out])
    retaken = [one[SURFACE] for shots in held_out for one in shots[1:]]
    more = f"Teach more good parts, to {ENOUGH_PHOTOS} or over."
    if len(scores) == 1:
        notes.append(f"The threshold rests on one photo, and so is a guess. {more}")
        return ANOTHER_PART * float(np.median(retaken))
    if np.median(scores) < NEARLY_IDENTICAL * min(retaken):
        notes.append(
            "The photos are nearly identical, so any difference from them is an alarm."
            " If good parts vary, teach photos of several."
        )
    elif len(scores) < ENOUGH_PHOTOS:
        notes.append(f"The threshold rests on only {len(scores)} photos, and so is rough. {more}")
    else:
        notes.append(
            f"The threshold rests on {len(scores)} photos. Expect it to reject {REJECTS} good parts"
            " in 100. Teach those as normal, or move it with set --threshold."
        )
    limit = threshold(scores)
    return float(np.clip(np.quantile(retaken, RETAKES_PASSING), limit, MOST_FOR_RETAKES * limit))


def _criterion_limit(name: str, usual: float, values: Sequence[float]) -> dict[str, float]:
    """The limit by its name, or nothing if the product's photos do not agree in that statistic."""
    least, greatest = LIMIT_RANGES[name]
    limit = float(max(least, CRITERION_MARGIN * usual, np.quantile(values, MOST_PHOTOS)))
    return {name: limit} if limit <= greatest else {}


def _shrunk_deviation(deviation: float, count: int) -> float:
    """The standard deviation of `count` log scores, shrunk towards the usual one."""
    variances, weights = [deviation**2, USUAL_DEVIATION**2], [count - 1, USUAL_WEIGHT]
    return np.sqrt(np.average(variances, weights=weights))


def _names(photos: Iterable[GoodPhoto]) -> str:
    return listed(sorted(photo.name for photo in photos))
