"""Which alarms belong together, the same whether rows come all at once or a few at a time."""

from dataclasses import dataclass, field

import numpy as np

from wonted.arrays import Bools, Floats, Ints, runs

# An incident ends once its score has stayed under CALM for CALM_ROWS, so that a score which hovers
# about the threshold makes one incident and not many. It also ends after PATIENCE_ROWS with no
# alarm, however close the score stays.
CALM = 0.5
CALM_ROWS = 32
PATIENCE_ROWS = 256


@dataclass(frozen=True)
class Burst:
    """The alarms of one incident that fall among the rows just given."""

    rows: Ints
    """May be empty, when the rows only close an incident that was open."""
    closed: bool


@dataclass
class Grouper:
    """Remembers just enough of the rows before to go on where it left off."""

    open: bool = False
    _tail: Floats = field(default_factory=lambda: np.empty(0))

    def feed(self, scores: Floats, fresh: Bools) -> list[Burst]:
        """Group the next scores. `fresh` rows begin a segment, and no incident runs into one.

        While an incident is `open`, the first burst belongs to it.
        """
        alarms = np.flatnonzero(scores >= 1)
        if not (len(alarms) or self.open):
            return []
        recent = np.concatenate([self._tail, scores])
        ends = np.flatnonzero(_ends(recent)[len(self._tail) :] | fresh)
        self._tail = recent[-PATIENCE_ROWS:].copy()

        ends_before = np.searchsorted(ends, alarms, side="right")
        numbers, firsts = np.unique(ends_before, return_index=True)
        groups = dict(zip(numbers.tolist(), np.split(alarms, firsts[1:]), strict=False))
        if self.open:
            groups = {0: alarms[:0]} | groups
        bursts = [Burst(rows, closed=number < len(ends)) for number, rows in groups.items()]
        self.open = not bursts[-1].closed
        return bursts


def _ends(scores: Floats) -> Bools:
    """The rows at which an open incident would end. A row that was not judged counts as calm."""
    ends = np.zeros(len(scores), bool)
    for level, patience in ((CALM, CALM_ROWS), (1, PATIENCE_ROWS)):
        quiet = runs(~(scores >= level))
        ends[quiet[quiet[:, 1] - quiet[:, 0] >= patience, 0] + patience - 1] = True
    return ends
