"""Turning scored rows into incidents, for a whole file and a stream alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from wonted.alarms.checks.protocol import Cause
from wonted.alarms.evidence import Evidence, Scored
from wonted.alarms.grouping import Grouper
from wonted.alarms.incident import IncidentKind, SeriesIncident
from wonted.alarms.reasons import reason
from wonted.arrays import Bools, Floats, Ints
from wonted.data.profile import Profile

CHANNELS_IN_A_REASON = 3


class Addable(Protocol):
    def __add__(self, later: Self, /) -> Self: ...


Sums = TypeVar("Sums", bound=Addable)


@dataclass(frozen=True)
class Finding:
    """An incident, and where it lies among the rows in time order."""

    incident: SeriesIncident
    rows: slice


@dataclass(frozen=True)
class Extent:
    """Where an incident lies so far: in time order, in the input, and in time."""

    rows: slice
    start_row: int
    stop_row: int
    start: datetime | None
    end: datetime | None

    def __add__(self, later: "Extent") -> "Extent":
        return replace(
            self,
            rows=slice(self.rows.start, later.rows.stop),
            start_row=min(self.start_row, later.start_row),
            stop_row=max(self.stop_row, later.stop_row),
            end=later.end,
        )


class Episodes(Generic[Sums]):
    """Gathers each incident's extent, and whatever `measure` sums over its rows."""

    def __init__(self, measure: Callable[[Scored, Ints], Sums]) -> None:
        self._measure = measure
        self._grouper = Grouper()
        self._rows_seen = 0
        self.open: tuple[Extent, Sums] | None = None

    def feed(self, scored: Scored, scores: Floats, last: bool) -> list[tuple[Extent, Sums]]:
        """The incidents that these rows close. The `last` rows close all."""
        fresh = np.zeros(len(scores), bool)
        fresh[scored.series.starts] = True
        closed = []
        for burst in self._grouper.feed(scores, fresh):
            if len(burst.rows):
                extent, sums = self._extent(scored, burst.rows), self._measure(scored, burst.rows)
                if self.open:
                    extent, sums = self.open[0] + extent, self.open[1] + sums
                self.open = extent, sums
            if self.open and (burst.closed or last):
                closed.append(self.open)
                self.open = None
        self._rows_seen += len(scores)
        return closed

    def _extent(self, scored: Scored, rows: Ints) -> Extent:
        series, first, last = scored.series, int(rows[0]), int(rows[-1])
        positions = series.positions[rows]
        return Extent(
            slice(self._rows_seen + first, self._rows_seen + last + 1),
            int(positions.min()),
            int(positions.max()) + 1,
            series.time_at(first),
            series.time_at(last),
        )


class Tracker:
    """Follows one task's alarms and outages."""

    def __init__(
        self,
        task: str | None,
        channels: Sequence[str],
        profile: Profile,
        partners: Mapping[int, str],
    ) -> None:
        self._task, self._channels = task, channels
        self._profile, self._partners = profile, partners
        self._alarms = Episodes(Evidence.of)
        self._outages = Episodes(lambda scored, rows: scored.outage[rows].sum(axis=0))

    def feed(self, scored: Scored, scores: Floats, last: bool) -> list[Finding]:
        """The incidents that these rows close, by their first row."""
        out: Bools = scored.outage.any(axis=1)
        found = [self._alarm(*episode) for episode in self._alarms.feed(scored, scores, last)]
        found += [self._outage(*episode) for episode in self._outages.feed(scored, out * 1.0, last)]
        return sorted(found, key=lambda finding: finding.rows.start)

    def open(self) -> list[Finding]:
        """The incidents that have begun and not yet ended, as they stand."""
        alarm, outage = self._alarms.open, self._outages.open
        return ([self._alarm(*alarm)] if alarm else []) + (
            [self._outage(*outage)] if outage else []
        )

    def _alarm(self, extent: Extent, evidence: Evidence) -> Finding:
        blamed = evidence.blamed()
        reasons = [
            f"{self._channels[c]}: {reason(evidence, self._profile, c, self._partners.get(c))}"
            for c in blamed[:CHANNELS_IN_A_REASON]
        ]
        if more := len(blamed[CHANNELS_IN_A_REASON:]):
            reasons.append(f"and {more} more")
        kind: IncidentKind = "stuck" if evidence.cause(blamed[0]) is Cause.STUCK else "unusual"
        return self._finding(extent, kind, float(evidence.peak.max()), blamed, "; ".join(reasons))

    def _outage(self, extent: Extent, missing: Ints) -> Finding:
        blamed = [c for c in np.argsort(-missing, kind="stable").tolist() if missing[c]]
        names = ", ".join(self._channels[c] for c in blamed[:CHANNELS_IN_A_REASON])
        if more := len(blamed[CHANNELS_IN_A_REASON:]):
            names += f" and {more} more"
        why = f"{names}: no data for {missing.max():,} rows"
        return self._finding(extent, "no_data", math.nan, blamed, why)

    def _finding(
        self, extent: Extent, kind: IncidentKind, peak: float, blamed: list[int], why: str
    ) -> Finding:
        incident = SeriesIncident(
            task=self._task,
            kind=kind,
            peak=peak,
            reason=why,
            start_row=extent.start_row,
            stop_row=extent.stop_row,
            channels=tuple(self._channels[c] for c in blamed),
            start=extent.start,
            end=extent.end,
        )
        return Finding(incident, extent.rows)
