"""Alarms and incidents set against labels."""

from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import ArrayLike

from wonted.arrays import Bools, Ints, runs
from wonted.evaluation.metrics.ranking import paired, share

EVENT_GAP = 64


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
    false_events: int = 0
    """Events that hold no faulty row."""

    def __add__(self, other: "AlarmCounts") -> "AlarmCounts":
        return AlarmCounts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def f1(self) -> float:
        flagged = self.faulty_rows_flagged + self.healthy_rows_flagged
        return share(2 * self.faulty_rows_flagged, flagged + self.faulty_rows)

    @property
    def recall(self) -> float:
        """The share of faults that were found."""
        return share(self.faults_found, self.faults)

    @property
    def event_f1(self) -> float:
        """The corrected event-wise F1 of Sehili and Zhang (2024).

        Precision is scaled by the share of healthy rows that are quiet, so always alarming gets 0.
        """
        if not self.faults_found:
            return 0 * self.recall * self.healthy_flagged
        precision = self.faults_found / (self.faults_found + self.false_events)
        precision *= 1 - self.healthy_flagged
        return 2 * precision * self.recall / (precision + self.recall)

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
        false_events=int((~any_within(faulty, events(flagged))).sum()),
    )


def events(alarms: Bools) -> Ints:
    """The half-open rows of each run of alarms, with runs under EVENT_GAP rows apart joined."""
    spans = runs(alarms)
    apart = spans[1:, 0] - spans[:-1, 1] >= EVENT_GAP
    first, last = (mask[: len(spans)] for mask in (np.r_[True, apart], np.r_[apart, True]))
    return np.column_stack([spans[first, 0], spans[last, 1]])


def any_within(mask: Bools, spans: Ints) -> Bools:
    """Whether each half-open span [spans, 2] holds a true row."""
    before = np.searchsorted(np.flatnonzero(mask), spans)
    return before[:, 1] > before[:, 0]
