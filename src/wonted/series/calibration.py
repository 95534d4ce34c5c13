"""The only map from a statistic to a score: the statistic over its limit from held-out rows.

The aim is under one false incident in 10,000 rows, over all channels and statistics together. A
lesson of 1,000 rows cannot show that, so the limit extends the tail that the lesson does show, as
in the peaks-over-threshold method (Pickands 1975).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wonted.arrays import Floats

# The chance that a healthy row alarms. All of a task's statistics share it equally.
FALSE_ALARMS = 1e-4
# The share of the held-out values that make the tail.
TAIL = 0.1
# The heaviest tail that is assumed, as the shape of a generalised Pareto distribution.
HEAVIEST = 0.3
# A limit always lies this many times as far out as the highest held-out value.
CLEARANCE = 1.1
# Healthy rows often reach this share of a residual's limit.
USUAL = 0.75
# A limit that rests on this many independent values is twice as wide as one from very many.
DOUBLED_AT = 5.0
# Independent values are counted from the means of this many blocks of the lesson.
BLOCKS = 16


@dataclass(frozen=True)
class Calibration:
    """For each statistic and channel, the values that score 0 and 1."""

    zero: Floats
    limit: Floats
    """Infinite where a statistic has nothing to say of a channel."""

    @classmethod
    def of(cls, held_out: Floats, resolution: Floats, tests: int) -> Self:
        """From statistics [..., rows] of normal rows that were held out, with NaN for none.

        Values within `resolution` [...] mean the same. The budget is shared among `tests`.
        """
        zero, limit = np.zeros(held_out.shape[:-1]), np.full(held_out.shape[:-1], np.inf)
        for index in np.ndindex(limit.shape):
            values = held_out[index][~np.isnan(held_out[index])].astype(np.float64)
            if len(values):
                zero[index] = max(values.min(), 0)
                limit[index] = _limit(
                    values - zero[index], float(resolution[index]), FALSE_ALARMS / tests
                )
        return cls(zero.astype(np.float32), limit.astype(np.float32))

    def __call__(self, statistics: Floats) -> Floats:
        """Scores [..., rows], with the sign of their statistic."""
        return (statistics - self.zero[..., None]) / self.limit[..., None]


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
    return min(BLOCKS * variance / between * (1 - correlation) / (1 + correlation), len(values))


def widening(independent: float) -> float:
    """How much wider a limit is for resting on few values. It is like Student's t, but finite."""
    return 1 + DOUBLED_AT / independent


def _limit(values: Floats, resolution: float, chance: float) -> float:
    count = max(int(TAIL * len(values)), 1)
    tail = np.sort(np.partition(np.abs(values), -count)[-count:])
    excess = tail - tail[0]
    # Probability-weighted moments (Hosking and Wallis 1987). No tail is taken to be lighter than
    # an exponential one.
    mean, weighted = excess.mean(), excess @ np.linspace(1, 0, count) / count
    shape = np.clip(2 - mean / max(mean - 2 * weighted, 1e-30), 1e-6, HEAVIEST)
    extended = tail[0] + mean * (1 - shape) * np.expm1(shape * np.log(TAIL / chance)) / shape
    return (
        max(extended * widening(independent_values(values)), CLEARANCE * tail[-1], 1e-9)
        + resolution
    )
