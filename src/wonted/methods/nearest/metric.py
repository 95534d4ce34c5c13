"""The units in which one channel's windows of one size are compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from wonted.arrays import Floats
from wonted.methods.nearest.views import EXTREMES, FLAT, TEXTURE_FEATURES, Views

# A level feature that hardly varied counts as if it had this share of the liveliest one's spread.
LEVEL_FLOOR = 0.1
# Movement under this share of the taught mean is as good as none.
TEXTURE_FLOOR = 0.1
# The least variance of any mix of the texture's logarithms: about 4% either way.
TEXTURE_RIDGE = 0.002


@dataclass(frozen=True)
class Metric:
    gain: Floats
    """[level features]: what brings each to a common spread."""
    floor: Floats
    """[texture features]: added before the logarithm."""
    whitening: Floats
    """[texture features, texture features]. It also takes out what they share, the amplitude,
    which leaves how rough or smooth a window is."""

    @classmethod
    def learn(cls, references: Views, quantum: float) -> Self:
        spread = references.level.std(axis=0)
        # Every long window of a count may have the same maximum, and yet one more is no surprise.
        spread[EXTREMES] = np.maximum(spread[EXTREMES], quantum)
        gain = 1 / np.maximum(spread, LEVEL_FLOOR * spread.max() + FLAT)

        floor = TEXTURE_FLOOR * references.texture.mean(axis=0) + FLAT
        identity = np.eye(TEXTURE_FEATURES)
        centring = identity - 1 / TEXTURE_FEATURES
        covariance = np.cov((np.log(references.texture + floor) @ centring).T)
        whitening = np.linalg.cholesky(np.linalg.inv(covariance + TEXTURE_RIDGE * identity))
        return cls(gain, floor, (centring @ whitening).astype(np.float32))

    def __call__(self, views: Views) -> Views:
        texture = _product(np.log(views.texture + self.floor), self.whitening)
        return views._replace(level=views.level * self.gain, texture=texture)


@njit(cache=True, nogil=True)
def _product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, with the same bits for a row in any batch."""
    result = np.empty_like(rows)
    for row in range(len(rows)):
        for column in range(TEXTURE_FEATURES):
            total = np.float32(0)
            for k in range(TEXTURE_FEATURES):
                total += rows[row, k] * matrix[k, column]
            result[row, column] = total
    return result
