"""Which alarms belong together, the same whether rows come all at once or a few at a time.

A channel's neighbouring alarms make a burst, and bursts that overlap make an incident.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from wonted.arrays import Bools, Floats, Ints, runs

# A burst ends once its score has stayed under CALM for CALM_ROWS, so that a score which hovers
# about the threshold makes one incident and not many. It also ends after PATIENCE_ROWS with no
# alarm, however close the score stays.
CALM = 0.5
CALM_ROWS = 64
PATIENCE_ROWS = 256
# A burst that begins this long after an incident did is news, and gets an incident of its own.
# Otherwise one lasting fault would swallow every later one.
CHRONIC_ROWS = 512


class Addable(Protocol):
    def __add__(self, later: Self, /) -> Self: ...


Sums = TypeVar("Sums", bound=Addable)


@dataclass(eq=False)
class Group(Generic[Sums]):
    """The bursts of one incident."""

    start: int
    sums: dict[int, Sums] = field(default_factory=dict)
    """By channel: what was measured over its alarms."""
    ends: dict[int, float] = field(default_factory=dict)
    """By channel: the row at which its last burst ended. Infinite while that goes on."""

    @property
    def end(self) -> float:
        return max(self.ends.values())


class Grouper(Generic[Sums]):
    """Remembers just enough of the rows before to go on where it left off."""

    def __init__(self) -> None:
        self.open: list[Group[Sums]] = []
        self.rows_seen = 0
        self._bursts: dict[int, tuple[Group[Sums], Any]] = {}  # still going, with recent scores
        self._newest: Group[Sums] | None = None

    def feed(
        self, scores: Floats | Ints, starts: Ints, measure: Callable[[int, Ints], Sums]
    ) -> list[Group[Sums]]:
        """Take the next scores [rows, channels], and return the groups that they end.

        No burst runs into a segment that `starts` begins. `measure` is given a channel and the
        rows among these at which it alarms.
        """
        alarming = np.flatnonzero((scores >= 1).any(axis=0)).tolist()
        going, self._bursts = self._bursts, {}
        recent, bursts = {}, []
        for channel in sorted({*alarming, *going}):
            past = going[channel][1] if channel in going else scores[:0, channel]
            recent[channel] = np.concatenate([past, scores[:, channel]], dtype=np.float64)
            found = _bursts(recent[channel], len(past), starts)
            bursts += [(first, channel, rows, end) for first, rows, end in found]

        for first, channel, rows, end in sorted(bursts, key=lambda burst: burst[:2]):
            group = going[channel][0] if first < 0 else self._group_at(self.rows_seen + first)
            group.ends[channel] = self.rows_seen + end
            if len(rows):
                sums = measure(channel, rows)
                group.sums[channel] = group.sums[channel] + sums if channel in group.sums else sums
            if end == math.inf:
                self._bursts[channel] = group, recent[channel][-PATIENCE_ROWS:].copy()
        self.rows_seen += len(scores)
        ended = [group for group in self.open if group.end < math.inf]
        self.open = [group for group in self.open if group.end == math.inf]
        return ended

    def state(self) -> dict[str, Any]:
        """What `restore` takes in order to go on from here: lists, numbers, arrays and sums."""
        places = {group: place for place, group in enumerate(self.open)}
        return {
            "rows": self.rows_seen,
            "open": [(g.start, [*g.sums.items()], [*g.ends.items()]) for g in self.open],
            "bursts": [
                (c, places[group], scores)
                for c, (group, scores) in self._bursts.items()
                if group in places
            ],
            "newest is open": self._newest in places,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.rows_seen = state["rows"]
        self.open = [Group(start, dict(sums), dict(ends)) for start, sums, ends in state["open"]]
        self._bursts = {c: (self.open[place], scores) for c, place, scores in state["bursts"]}
        self._newest = self.open[-1] if state["newest is open"] else None

    def _group_at(self, row: int) -> Group[Sums]:
        """The group for a burst that begins at `row`."""
        newest = self._newest
        if newest is None or newest.end <= row or newest.start + CHRONIC_ROWS <= row:
            self._newest = newest = Group(row)
            self.open.append(newest)
        return newest


def _bursts(scores: Floats, past: int, starts: Ints) -> Iterator[tuple[int, Ints, float]]:
    """The first row, alarms and end of each burst after the `past` rows of one that is going.

    That one comes first, with -1 as its first row.
    """
    ending = _ending(scores)[past:]
    ending[starts] = True
    ends = np.append(np.flatnonzero(ending), math.inf)
    alarms = np.flatnonzero(scores[past:] >= 1)
    numbers, firsts = np.unique(np.searchsorted(ends, alarms, side="right"), return_index=True)
    bursts = dict(zip(numbers.tolist(), np.split(alarms, firsts[1:]), strict=False))
    if past:
        yield -1, bursts.pop(0, alarms[:0]), ends[0]
    for number, rows in bursts.items():
        yield int(rows[0]), rows, ends[number]


def _ending(scores: Floats) -> Bools:
    """The rows at which a burst would end. A row that was not judged counts as calm."""
    ending = np.zeros(len(scores), bool)
    for level, patience in ((CALM, CALM_ROWS), (1, PATIENCE_ROWS)):
        quiet = runs(~(scores >= level))
        ending[quiet[quiet[:, 1] - quiet[:, 0] >= patience, 0] + patience - 1] = True
    return ending
