"""What a check is: a frozen dataclass of arrays, learned from lessons and kept in the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Protocol, Self

import numpy as np

from wonted.arrays import Bools, Floats, Ints
from wonted.series.profile import Profile


class Cause(IntEnum):
    """What made a channel alarm."""

    PATTERN = 0
    NEW_VALUE = 1
    SWITCHING = 2
    STUCK = 3
    RELATION = 4
    TIME_OF_DAY = 5
    RANGE = 6
    """All that judges a stretch too short for the method."""


@dataclass(frozen=True)
class Observed:
    """An unbroken stretch, as the checks see it. Arrays are [rows, channels]."""

    values: Floats
    signal: Floats
    present: Bools
    clock: Ints | None
    """Each row's nanoseconds since 1970 on the local clock."""


class Check(Protocol):
    cause: ClassVar[Cause]

    @property
    def columns(self) -> Ints:
        """The channels that it watches."""

    @property
    def reach(self) -> tuple[int, int]:
        """The rows before and after a row that its score depends on."""

    @classmethod
    def learn(
        cls, profile: Profile, first: Sequence[Observed], later: Sequence[Observed]
    ) -> Self | None:
        """None where there is nothing for it to watch."""

    def __call__(self, observed: Observed) -> Floats:
        """Scores [rows, columns], where 1 is the threshold."""


def tempered(ratio: Floats) -> Floats:
    """A ratio to a limit, growing only slowly past 1.

    A limit drawn round a near-perfect rule can be passed a thousandfold by a harmless change,
    which should alarm but not outrank every other fault.
    """
    return np.where(ratio > 1, 1 + np.log10(np.maximum(ratio, 1)), ratio)


def trailing_mean(values: Floats, rows: int) -> Floats:
    """The mean of each row and those before it, with zeros before the first."""
    sums = np.cumsum(values, axis=0, dtype=np.float64)
    sums[rows:] = sums[rows:] - sums[:-rows]
    return sums / rows
