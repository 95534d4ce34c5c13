"""Channels that each look normal but stop moving together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from wonted.arrays import Floats, Ints
from wonted.series.calibration import threshold
from wonted.series.checks.protocol import Cause, Observed, tempered, trailing_mean
from wonted.series.profile import Profile

# Each half of the lesson is held out in turn. A channel is watched when the others explain this
# share of its variance there, with errors of at most STEADY times the fitted ones' variance: two
# cycles of nearly one period seem related for a while, and drift apart.
EXPLAINED = 0.5
STEADY = 3.0
# In taught spreads. A channel further out alarms by itself, and must not drag others with it
# through weights that are only chance.
FAR_OUT = 8
RIDGE = 1e-3
SMOOTHING = 16
# In taught spreads: how far even an exact relation may be off.
SLACK = 0.2
# On top of the calibrated limit, since a relation is one more chance of a false alarm.
MARGIN = 1.75
# How far beyond a later lesson's errors the limit moves.
ALLOWANCE = 1.1
# A channel's partners have at least this share of the greatest weight.
PARTNER = 0.05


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
        rows = np.concatenate([_bounded(o)[:, inputs] for o in first], dtype=np.float64)
        early, late = np.array_split(rows, 2)
        pairs = ((early, _regress(late)), (late, _regress(early)))
        held_out = np.concatenate([(half - mean) @ weights for half, (mean, weights) in pairs])
        mean, own = _regress(rows)
        smoothed = trailing_mean(held_out, SMOOTHING)
        fitted = trailing_mean((rows - mean) @ own, SMOOTHING)
        related = held_out.var(axis=0) < (1 - EXPLAINED) * rows.var(axis=0)
        related &= np.square(smoothed).mean(axis=0) < STEADY * fitted.var(axis=0) + (SLACK / 8) ** 2
        if not related.any():
            return None

        weights = np.zeros((len(profile.kind), related.sum()))
        weights[inputs] = own[:, related]
        sizes = np.abs(smoothed[:, related])
        limit = MARGIN * np.array(
            [threshold(size, len(profile.kind), SLACK)[1] for size in sizes.T]
        )
        check = cls(inputs[related], weights, mean @ own[:, related], limit, limit.copy())
        for observed in later:
            taught = ALLOWANCE * check._errors(observed)
            np.maximum(check.below, -taught.min(axis=0), out=check.below)
            np.maximum(check.above, taught.max(axis=0), out=check.above)
        return check

    def __call__(self, observed: Observed) -> Floats:
        errors = self._errors(observed)
        return tempered(np.maximum(errors / self.above, -errors / self.below))

    def partners(self, channel: int) -> list[int]:
        """The channels that count in predicting a watched one, the strongest first."""
        strength = np.abs(self.weights[:, self.columns.tolist().index(channel)])
        strength[channel] = 0
        return [int(c) for c in np.argsort(-strength) if strength[c] >= PARTNER * strength.max()]

    def _errors(self, observed: Observed) -> Floats:
        errors = _bounded(observed) @ self.weights - self.offset
        # Without one of its inputs, a prediction is off for no fault of the machine's.
        errors[:, np.abs(self.weights[np.isnan(observed.values[0])]).sum(axis=0) > SLACK / 4] = 0
        return trailing_mean(errors, SMOOTHING)


def _bounded(observed: Observed) -> Floats:
    return np.clip(observed.signal, -FAR_OUT, FAR_OUT)


def _regress(rows: Floats) -> tuple[Floats, Floats]:
    """The mean, and weights whose column c gives channel c less its prediction from the rest."""
    precision = np.linalg.inv(np.cov(rows.T) + RIDGE * np.eye(rows.shape[1]))
    return rows.mean(axis=0), precision / np.diag(precision)
