"""Channels that each look normal but stop moving together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from wonted.alarms.calibration import threshold
from wonted.alarms.checks.protocol import Cause, Observed, tempered, trailing_mean
from wonted.arrays import Floats, Ints
from wonted.data.profile import Profile

# Taught rows are held out in this many long blocks, so that slow drift counts against a relation.
FOLDS = 4
# A channel is watched when the others explain this share of its variance in held-out rows.
EXPLAINED = 0.5
RIDGE = 1e-3
SMOOTHING = 16
# In taught spreads: how far even an exact relation may be off.
SLACK = 0.2
MARGIN = 1.5


@dataclass(frozen=True)
class Relations:
    """Each watched channel against its linear prediction from the other measurements."""

    cause: ClassVar[Cause] = Cause.RELATION
    reach: ClassVar[tuple[int, int]] = SMOOTHING, 0

    columns: Ints
    weights: Floats
    """[channels, columns]: signal times weights is each column less its prediction."""
    offset: Floats
    below: Floats
    above: Floats
    """How far under and over its prediction each may lie."""

    @classmethod
    def learn(
        cls, profile: Profile, first: Sequence[Observed], later: Sequence[Observed]
    ) -> Self | None:
        inputs = profile.measured
        if len(inputs) < 2:
            return None
        rows = np.concatenate([o.signal[:, inputs] for o in first], dtype=np.float64)
        folds = np.array_split(rows, FOLDS)
        moments = [(len(fold), fold.sum(axis=0), fold.T @ fold) for fold in folds]
        errors = []
        for index, fold in enumerate(folds):
            mean, weights = _regress(moments[:index] + moments[index + 1 :])
            errors.append((fold - mean) @ weights)
        held_out = np.concatenate(errors)
        related = held_out.var(axis=0) < (1 - EXPLAINED) * rows.var(axis=0)
        if not related.any():
            return None

        mean, own = _regress(moments)
        weights = np.zeros((len(profile.kind), related.sum()))
        weights[inputs] = own[:, related]
        sizes = np.abs(trailing_mean(held_out[:, related], SMOOTHING))
        limit = MARGIN * np.array(
            [threshold(size, len(profile.kind), SLACK)[1] for size in sizes.T]
        )
        check = cls(inputs[related], weights, mean @ own[:, related], limit, limit.copy())
        for observed in later:
            taught = 1.1 * check._errors(observed)
            np.maximum(check.below, -taught.min(axis=0), out=check.below)
            np.maximum(check.above, taught.max(axis=0), out=check.above)
        return check

    def __call__(self, observed: Observed) -> Floats:
        errors = self._errors(observed)
        return tempered(np.maximum(errors / self.above, -errors / self.below))

    def partner(self, channel: int) -> int:
        """The channel that counts most in predicting a watched one."""
        strength = np.abs(self.weights[:, self.columns.tolist().index(channel)])
        strength[channel] = 0
        return int(strength.argmax())

    def _errors(self, observed: Observed) -> Floats:
        errors = observed.signal @ self.weights - self.offset
        # Without one of its inputs, a prediction is off for no fault of the machine's.
        errors[:, np.abs(self.weights[np.isnan(observed.values[0])]).sum(axis=0) > SLACK / 4] = 0
        return trailing_mean(errors, SMOOTHING)


def _regress(moments: Sequence[tuple[int, Floats, Floats]]) -> tuple[Floats, Floats]:
    """The mean, and weights whose column c gives channel c less its prediction from the rest."""
    count, sums, products = (sum(part) for part in zip(*moments, strict=True))
    mean = sums / count
    covariance = products / count - np.outer(mean, mean)
    precision = np.linalg.inv(covariance + RIDGE * np.eye(len(mean)))
    return mean, precision / np.diag(precision)
