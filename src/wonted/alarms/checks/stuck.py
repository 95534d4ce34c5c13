"""A noisy sensor that freezes, even at a normal value, or a busy switch that stops."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from wonted.alarms.checks.protocol import Cause, Observed
from wonted.arrays import Floats, Ints, runs
from wonted.data.profile import ChannelKind, Profile

# Stuck is this many times the longest taught run of one value, and never under SHORTEST rows.
MARGIN = 4
SHORTEST = 16
# A channel that rests so long that its limit would pass this is not noisy enough to tell.
LONGEST = 256
# A rest scores its share of the limit from this share on, and only just alarms past it.
NOTICED = 0.3
SCORE = 1.05


@dataclass(frozen=True)
class Stuck:
    cause: ClassVar[Cause] = Cause.STUCK

    columns: Ints
    limit: Ints
    """The rows at one value from which each is stuck."""

    @property
    def reach(self) -> tuple[int, int]:
        return int(self.limit.max()), int(self.limit.max())

    @classmethod
    def learn(
        cls, profile: Profile, first: Sequence[Observed], later: Sequence[Observed]
    ) -> Self | None:
        longest = np.ones(len(profile.kind), int)
        for observed in (*first, *later):
            for channel, values in enumerate(observed.values.T):
                rests = _rests(values)
                longest[channel] = np.max(rests[:, 1] - rests[:, 0], initial=longest[channel])
        limit = np.maximum(MARGIN * longest, SHORTEST)
        columns = np.flatnonzero((profile.kind != ChannelKind.CONSTANT) & (limit <= LONGEST))
        return cls(columns, limit[columns]) if len(columns) else None

    def __call__(self, observed: Observed) -> Floats:
        values = observed.values
        scores = np.zeros((len(values), len(self.columns)), np.float32)
        repeats = (values[1:] == values[:-1]).sum(axis=0)[self.columns]
        for index in np.flatnonzero(repeats + 1 >= self.limit / MARGIN):
            rests = _rests(values[:, self.columns[index]])
            shares = (rests[:, 1] - rests[:, 0]) / self.limit[index]
            for (start, stop), share in zip(
                rests[shares > NOTICED], shares[shares > NOTICED], strict=True
            ):
                scores[start:stop, index] = SCORE if share >= 1 else share
        return scores


def _rests(values: Floats) -> Ints:
    """The half-open rows of each run of two or more equal values."""
    return runs(values[1:] == values[:-1]) + np.array([0, 1])
