"""The only map from a statistic to a score: the statistic over its limit from held-out rows.

The aim is under one false incident in 10,000 rows, over all channels and statistics together. A
lesson of 1,000 rows cannot show that, so the limit extends the tail that the lesson does show, as
in the peaks-over-threshold method (Pickands 1975).
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from wonted.arrays import Floats

# The chance that a healthy row begins a false incident. A task's statistics share it equally.
FALSE_ALARMS = 1e-4
# The share of the held-out values that make the tail, and the heaviest tail that is assumed, as
# the shape of a generalised Pareto distribution.
TAIL, HEAVIEST = 0.1, 0.35
# It takes about this many independent values to tell a heavy tail from a few chance bumps.
SHAPE_VALUES = 150
# Healthy rows often reach this share of a residual's limit.
USUAL = 0.75
# A limit that rests on this many independent values is twice as wide as one from very many.
DOUBLED_AT = 5
# Independent values are counted from the means of this many blocks of the lesson.
BLOCKS = 16


@dataclass(frozen=True)
class Calibration:
    """For each statistic and channel, the value that scores 0, and how far beyond it 1 lies."""

    zero: Floats
    limit: Floats
    """Infinite where a statistic has nothing to say of a channel."""

    @classmethod
    def of(cls, held_out: Floats, margin: ArrayLike, tests: int, wider: ArrayLike = 1) -> Self:
        """From statistics [..., rows] of normal rows that were held out, with NaN for none.

        The budget is shared among `tests`. Each limit [...] is the tail's, widened at least `wider`
        times, plus a `margin` within which values mean the same.
        """
        zero, limit = np.zeros(held_out.shape[:-1]), np.full(held_out.shape[:-1], np.inf)
        least = np.broadcast_to(np.asarray(wider, float), limit.shape)
        for index in np.ndindex(limit.shape):
            values = held_out[index][~np.isnan(held_out[index])].astype(np.float64)
            if len(values):
                zero[index] = max(values.min(), 0)
                limit[index] = _limit(values - zero[index], FALSE_ALARMS / tests, least[index])
        return cls(zero.astype(np.float32), (limit + np.asarray(margin)).astype(np.float32))

    def __call__(self, statistics: Floats, out: Floats | None = None) -> Floats:
        """Scores [..., rows], with the sign of their statistic."""
        beyond = np.subtract(statistics, self.zero[..., None], out)
        return np.divide(beyond, self.limit[..., None], beyond)


def unusual(scores: Floats) -> Floats:
    """A residual's scores, rising from 0 at USUAL to 1 at its limit, and unchanged beyond.

    A task has many residuals, and the highest would otherwise never be far under 1.
    """
    return np.clip((scores - USUAL) / (1 - USUAL), 0, scores)


def independent_values(values: Floats) -> float:
    """The effective sample size: all rows of white noise, and two or three of a slow drift."""
    size, variance = len(values) // BLOCKS, values.var() if len(values) else 0
    if not (size and variance):
        return len(values)
    means = values[: size * BLOCKS].reshape(BLOCKS, size).mean(axis=1) - values.mean()
    between = means @ means / BLOCKS + variance / len(values) ** 2
    correlation = np.clip(means[1:] @ means[:-1] / (BLOCKS * between), 0, 0.9)
    count = BLOCKS * variance / between * (1 - correlation) / (1 + correlation)
    return min(float(count), len(values))


def rarity(tests: int) -> float:
    """How much further out an exponential tail is for sharing the budget among `tests`."""
    return float(np.log(tests * TAIL / FALSE_ALARMS) / np.log(TAIL / FALSE_ALARMS))


def _limit(values: Floats, chance: float, wider: Any) -> float:
    count = max(int(TAIL * len(values)), 1)
    tail = np.sort(np.partition(np.abs(values), -count)[-count:])
    excess = tail - tail[0]
    # By probability-weighted moments (Hosking and Wallis 1987), and one standard error on the heavy
    # side. No tail is taken to be lighter than an exponential one.
    mean, weighted = excess.mean(), excess @ np.linspace(1, 0, count) / count
    independent = independent_values(values)
    heaviest = HEAVIEST * independent / (independent + SHAPE_VALUES)
    shape = np.clip(2 - mean / max(mean - 2 * weighted, 1e-30) + count**-0.5, 1e-6, heaviest)
    # Values that go together pass a limit together, and make one incident.
    chance = min(chance * np.sqrt(len(values) / independent), TAIL**2)
    extended = tail[0] + mean * (1 - shape) * np.expm1(shape * np.log(TAIL / chance)) / shape
    # Like Student's t, but finite however few the values are.
    return max(extended * max(1 + DOUBLED_AT / independent, wider), tail[-1], 1e-9)
