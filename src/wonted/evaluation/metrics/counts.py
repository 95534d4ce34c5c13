"""Alarms and incidents set against labels."""

from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import ArrayLike

from wonted.arrays import Bools, Ints, runs
from wonted.evaluation.metrics.ranking import paired, share


@dataclass(frozen=True)
class AlarmCounts:
    """Alarms set against labels. Add them to pool files: `sum(counts, AlarmCounts())`."""

    faulty_rows: int = 0
    faulty_rows_flagged: int = 0
    healthy_rows: int = 0
    healthy_rows_flagged: int = 0
    faults: int = 0
    """Runs of faulty rows."""
    faults_found: int = 0
    """Faults with an alarm in any of their rows."""
    false_incidents: int = 0
    """Incidents that hold no faulty row."""

    def __add__(self, other: "AlarmCounts") -> "AlarmCounts":
        return AlarmCounts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def f1(self) -> float:
        flagged = self.faulty_rows_flagged + self.healthy_rows_flagged
        return share(2 * self.faulty_rows_flagged, flagged + self.faulty_rows)

    @property
    def healthy_flagged(self) -> float:
        """The share of healthy rows with an alarm."""
        return share(self.healthy_rows_flagged, self.healthy_rows)

    @property
    def faulty_missed(self) -> float:
        """The share of faulty rows without one."""
        return 1 - share(self.faulty_rows_flagged, self.faulty_rows)


def count_alarms(
    labels: ArrayLike, alarms: ArrayLike, incidents: ArrayLike | None = None
) -> AlarmCounts:
    """Count rows, faults and false incidents.

    `incidents` are half-open (start, stop) rows. Without them, each run of alarms is one.
    """
    faulty, ranked = paired(labels, alarms)
    flagged = ranked > 0
    spans = runs(flagged) if incidents is None else np.asarray(incidents, np.intp).reshape(-1, 2)
    faults = runs(faulty)
    return AlarmCounts(
        faulty_rows=int(faulty.sum()),
        faulty_rows_flagged=int((flagged & faulty).sum()),
        healthy_rows=int((~faulty).sum()),
        healthy_rows_flagged=int((flagged & ~faulty).sum()),
        faults=len(faults),
        faults_found=int(any_within(flagged, faults).sum()),
        false_incidents=int((~any_within(faulty, spans)).sum()),
    )


def any_within(mask: Bools, spans: Ints) -> Bools:
    """Whether each half-open span [spans, 2] holds a true row."""
    before = np.searchsorted(np.flatnonzero(mask), spans)
    return before[:, 1] > before[:, 0]
