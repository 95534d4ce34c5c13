"""How well scores rank faulty rows above healthy ones."""

import math

import numpy as np
from numpy.typing import ArrayLike

from wonted.arrays import Bools, Floats, Ints
from wonted.errors import WontedError


def auroc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a faulty row outscores a healthy one, with a tie counting half."""
    faulty, ranked = paired(labels, scores)
    faults, healthy = np.sort(ranked[faulty]), np.sort(ranked[~faulty])
    beaten = np.searchsorted(healthy, faults, "left") + np.searchsorted(healthy, faults, "right")
    return share(beaten.sum() / 2, len(faults) * len(healthy))


def average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    """The mean, over faulty rows, of the precision at a threshold of that row's score."""
    faulty, ranked = paired(labels, scores)
    faults = np.sort(ranked[faulty])
    precision = at_least(faults, faults) / at_least(np.sort(ranked), faults)
    return share(precision.sum(), len(faults))


def paired(labels: ArrayLike, scores: ArrayLike) -> tuple[Bools, Floats]:
    """Whether each row is faulty, and its score with NaN as the lowest."""
    faulty, ranked = np.asarray(labels).astype(bool), np.asarray(scores, np.float64)
    if faulty.ndim != 1 or faulty.shape != ranked.shape:
        raise WontedError(
            f"The labels have shape {faulty.shape} and the scores {ranked.shape}."
            " Give one label and one score for each row."
        )
    return faulty, np.where(np.isnan(ranked), -np.inf, ranked)


def at_least(ascending: Floats, thresholds: Floats) -> Ints:
    """How many of the scores reach each threshold."""
    return len(ascending) - np.searchsorted(ascending, thresholds)


def share(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
