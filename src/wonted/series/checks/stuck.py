"""A noisy sensor that freezes, even at a normal value, or a busy switch that stops."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from wonted.arrays import Floats, Ints, runs
from wonted.series.checks.protocol import Cause, Observed
from wonted.series.profile import ChannelKind, Profile

# Stuck is this many times the longest taught run of one value, and never under SHORTEST rows.
MARGIN = 4
SHORTEST = 16
# A measurement whose limit would pass this is not noisy enough to tell. A switch that cycles,
# spending this share of its time in each state, is meant to rest and is watched for longer. One
# that only pulses gives commands, which may well stop.
LONGEST = 256
LONGEST_SWITCH = 2048
LEAST_DUTY = 0.2
FEWEST_CHANGES = 8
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
        return int(self.limit.max()), min(int(self.limit.max()), LONGEST)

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
        on = np.concatenate([observed.signal for observed in first]).mean(axis=0)
        cycles = (profile.kind == ChannelKind.ON_OFF) & (np.minimum(on, 1 - on) > LEAST_DUTY)
        most = np.where(cycles, LONGEST_SWITCH, LONGEST)
        changes = sum((o.values[1:] != o.values[:-1]).sum(axis=0) for o in first)
        columns = np.flatnonzero((changes >= FEWEST_CHANGES) & (limit <= most))
        return cls(columns, limit[columns]) if len(columns) else None

    def __call__(self, observed: Observed) -> Floats:
        values = observed.values
        scores = np.zeros((len(values), len(self.columns)), np.float32)
        repeats = (values[1:] == values[:-1]).sum(axis=0)[self.columns]
        for index in np.flatnonzero(repeats + 1 >= self.limit / MARGIN):
            rests = _rests(values[:, self.columns[index]])
            limit = self.limit[index]
            for start, stop in rests[rests[:, 1] - rests[:, 0] > NOTICED * limit]:
                # No row looks further ahead than LONGEST, so that a stream need not wait for more.
                share = np.minimum(np.arange(stop - start) + LONGEST, stop - start) / limit
                scores[start:stop, index] = np.select([share >= 1, share > NOTICED], [SCORE, share])
        return scores


def _rests(values: Floats) -> Ints:
    """The half-open rows of each run of two or more equal values."""
    return runs(values[1:] == values[:-1]) + np.array([0, 1])
